"""An empty database of each kind, with a client that is not the one pz reads with."""

import json
import sqlite3
import uuid
from contextlib import closing

import duckdb
import psycopg
import pymysql

from pz_connectors.registry import Registry
from pz_shell.api.conformance import trial


class Database:
    value = "v"
    """How the witness selects a value."""

    def __init__(self, options):
        self.options = {key: value for key, value in options.items() if key != "home"}
        self.home = options.get("home")

    def __call__(self, *statements):
        """Runs the statements, and returns the rows of the last. Names may be in double quotes."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def yaml(self, name="db", **more):
        return f"{name}: {json.dumps({'connector': self.kind, **self.options, **more})}\n"

    def witness(self, entity):
        return [value for (value,) in self(f"SELECT {self.value} FROM {entity} ORDER BY id")]

    def trial(self, folder):
        return trial(Registry().plugin(self.kind), folder, self.options, native=False, witness=self.witness)


class Postgres(Database):
    kind, drop = "postgres", "DROP DATABASE {} WITH (FORCE)"
    value = "CASE pg_typeof(v)::text WHEN 'json' THEN v::text ELSE to_json(v) #>> '{}' END"

    def connect(self):
        options = {"dbname" if key == "database" else key: value for key, value in self.options.items()}
        return psycopg.connect(
            **options, autocommit=True, options="-c DateStyle=ISO -c TimeZone=UTC -c extra_float_digits=1"
        )

    def witness(self, entity):
        def plain(text):
            if text.startswith("\\x"):
                return bytes.fromhex(text[2:])
            return (
                text[:10] + " (BC)" + text[10:-3].replace("T", " ")
                if text.endswith(" BC")
                else text.replace(" +", " ")
                if " days " in text
                else text
            )

        return [text and plain(text) for text in super().witness(entity)]


class MySql(Database):
    kind, drop = "mysql", "DROP DATABASE {}"

    def connect(self):
        settings = "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES', time_zone = '+00:00'"
        return pymysql.connect(**self.options, autocommit=True, init_command=settings, ssl_disabled=True)

    def witness(self, entity):
        ((_, kind, *_),) = self(f"SHOW COLUMNS FROM {entity} LIKE 'v'")
        self.value = "CAST(v AS double)" if kind == "float" else "v"
        return super().witness(entity)


class SqlServer(Database):
    kind, drop = "sqlserver", "ALTER DATABASE {0} SET SINGLE_USER WITH ROLLBACK IMMEDIATE; DROP DATABASE {0}"

    def connect(self):
        import mssql_python

        from pz_connectors.sqlserver.statements import connection_keywords
        from pz_pure.options import Options

        return mssql_python.connect(
            autocommit=True, **connection_keywords(Options({"port": 1433, "encrypt": True, **self.options}))
        )


class InFile(Database):
    def __init__(self, path):
        super().__init__({"path": str(path)})
        self.path = path


class Sqlite(InFile):
    kind = "sqlite"

    def connect(self):
        return sqlite3.connect(self.path, isolation_level=None)


class DuckDb(InFile):
    kind = "duckdb"
    value = "CASE WHEN regexp_matches(typeof(v), '[])]$') AND typeof(v) NOT LIKE 'DECIMAL%' THEN to_json(v)::VARCHAR ELSE v::VARCHAR END"

    def connect(self):
        return duckdb.connect(self.path)


def on_server(kind, options):
    name, server = f"pz_test_{uuid.uuid4().hex[:12]}", kind(options)
    server(f"CREATE DATABASE {name}")
    if kind is SqlServer:  # Or a reader would wait for an open write.
        server(f"ALTER DATABASE {name} SET READ_COMMITTED_SNAPSHOT ON")
    yield kind({**options, "database": name})
    server(kind.drop.format(name))
