""".pz/rejects/<run>/<node>.parquet: the rows that a node set aside in a run. pz never deletes one."""

import glob
import json
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from pz_connectors.abi import Sql, SqlError
from pz_connectors.durable import sync
from pz_pure.run.rejects import COLUMNS
from pz_pure.sqltext import identifier, literal, rejects_table, staged

_REDACTED = "pz_redacted"
_CONTENT = f"count(*), sum(hash({', '.join(identifier(column.name) for column in COLUMNS[3:])}))"


class Batch(NamedTuple):
    run_id: str
    node: str
    path: Path

    @property
    def literal(self) -> str:
        """DuckDB takes every path for a glob."""
        return literal(glob.escape(str(self.path)))

    @property
    def sql(self) -> str:
        return f"FROM read_parquet({self.literal}, hive_partitioning = false)"

    def redacted(self, sql: Sql) -> tuple[str, ...]:
        """The columns that were hidden when it was stored."""
        marks = f"SELECT decode(value) FROM parquet_kv_metadata({self.literal}) WHERE decode(key) = '{_REDACTED}'"
        return tuple(name for (text,) in sql.rows(marks) for name in json.loads(text))


def batches(folder: Path) -> Iterator[Batch]:
    """The newest run first."""
    for run in sorted(folder.iterdir(), reverse=True) if folder.is_dir() else ():
        for path in sorted(run.glob("*.parquet")):
            yield Batch(run.name, path.stem, path)


def holder(folder: Path, sql: Sql, node: str) -> str | None:
    """The last run that stored rejects of the node, if they are just those now in staging."""
    last = next((batch for batch in batches(folder) if batch.node == node), None)
    try:
        now = sql.rows(f"SELECT {_CONTENT} FROM {staged(rejects_table(node))}")
        return last.run_id if last and sql.rows(f"SELECT {_CONTENT} {last.sql}") == now else None
    except SqlError:
        return None


def store(
    folder: Path, sql: Sql, run_id: str, node: str, redacted: Collection[str], mask: Callable[[str], str]
) -> None:
    """Whole or not at all, and on the disk when this returns. A file's name may hold a value from the environment."""
    table, target = staged(rejects_table(node)), folder / run_id / f"{node}.parquet"
    names = [name for (name,) in sql.rows(f"SELECT DISTINCT file FROM {table}") if name and mask(name) != name]
    arms = "".join(f"WHEN file = {literal(name)} THEN {literal(mask(name))} " for name in names)
    rows = f"SELECT * REPLACE (CASE {arms}ELSE file END AS file) FROM {table}" if arms else f"FROM {table}"
    marks = f"KV_METADATA {{{_REDACTED}: {literal(json.dumps(sorted(set(redacted))))}}}"
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_suffix(".tmp")
    try:
        sql.rows(f"COPY ({rows}) TO {literal(str(temporary))} (FORMAT parquet, USE_TMP_FILE false, {marks})")
        sync(temporary)
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
    for path in (target.parent, folder, folder.parent):
        sync(path)
