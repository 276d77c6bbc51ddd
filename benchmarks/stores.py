"""The databases that the jobs move rows between. The servers start when first needed, with their default settings."""

import atexit
import csv
import shutil
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.jobs import ORDERS
from benchmarks.projects import rows
from tests import databases, servers

_TABLE = (
    "(id bigint PRIMARY KEY, customer_id bigint, status varchar(20), amount double precision, quantity bigint,"
    " discount double precision, created_at {moment}, gift boolean, note text)"
)
DIGEST = (
    "count(*), sum(id), sum(customer_id * quantity), sum(round(amount * 100)), sum(round(discount * 1000)),"
    " sum(length(note) + length(status)), sum(ascii(substr(note, 20, 1))), count(DISTINCT created_at),"
    " count(DISTINCT gift)"
)
"""The same in every database, whichever types a tool chose."""


@cache
def server(kind: str) -> Any:
    running = servers.postgres(quick=False) if kind == "postgres" else servers.mariadb(quick=False)
    options = next(running)
    atexit.register(running.close)
    client = databases.Postgres if kind == "postgres" else databases.MySql
    # The peers fail on the tests' awkward password.
    plain = "ALTER USER pz PASSWORD 'bench'" if kind == "postgres" else "SET PASSWORD = PASSWORD('bench')"
    client(options)("CREATE DATABASE bench", plain)
    return client({**options, "database": "bench", "password": "bench"})


def url(kind: str) -> str:
    options = server(kind).options
    scheme = "postgresql" if kind == "postgres" else "mysql"
    return f"{scheme}://pz:bench@127.0.0.1:{options['port']}/bench"


def orders_file(work: Path, count: int, first: int = 0) -> Path:
    file = work / f"orders-{first}-{count}.csv"
    if not file.exists():
        work.mkdir(parents=True, exist_ok=True)
        values = ", ".join(
            f"({sql})::{kind}{'::int' * (kind == 'boolean')} AS {n}" for n, (kind, sql) in ORDERS.items()
        )
        rows(f"COPY (SELECT {values} FROM range({first}, {first + count}) t(i)) TO '{file}'")
    return file


@cache
def filled(kind: str, table: str, file: Path) -> Any:
    database = server(kind)
    database(f"CREATE TABLE {table} {_TABLE.format(moment='timestamp' if kind == 'postgres' else 'datetime(6)')}")
    copy = shutil.copy(file, database.home / "load.csv")
    if kind == "mysql":
        database(f"LOAD DATA INFILE '{copy}' INTO TABLE {table} FIELDS TERMINATED BY ',' IGNORE 1 LINES")
    else:
        database(f"COPY {table} FROM '{copy}' (FORMAT csv, HEADER)", f"VACUUM ANALYZE {table}")
    return database


def sqlite_file(file: Path) -> Path:
    if not (database := file.with_suffix(".db")).exists():
        with closing(sqlite3.connect(database)) as connection, connection, file.open() as lines:
            connection.execute(f"CREATE TABLE orders {_TABLE.format(moment='timestamp').replace('bigint', 'integer')}")
            next(lines)
            connection.executemany(f"INSERT INTO orders VALUES ({', '.join('?' * len(ORDERS))})", csv.reader(lines))
    return database
