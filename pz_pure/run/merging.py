"""Gives a merge one row per key, or says why it cannot.

    census_sql -> (the engine counts) -> winners -> (if keys repeat, the engine looks for a contested one)

Identical rows collapse. Rows that differ are ordered by `order_by`, else by the source's cursor if the output has it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.compile.manifest import Manifest, SinkWrite
from pz_pure.plan.selection import with_ancestors
from pz_pure.problems import listed, suggest
from pz_pure.project.model import Incremental, Write
from pz_pure.run.checks import cell
from pz_pure.run.results import NodeError
from pz_pure.sqltext import fold, identifier


class Merge(NamedTuple):
    """Its names are spelled as in the output."""

    write: Write
    order: tuple[str, ...]


class Winners(NamedTuple):
    sql: str
    contested_sql: str | None
    """Returns a key that has no single winner, if there is one."""


def cursors_above(manifest: Manifest, sink: SinkWrite) -> set[str]:
    loads = manifest.sources(with_ancestors(manifest, [sink.pipeline])).values()
    return {fold(load.read.sync.cursor) for load in loads if isinstance(load.read.sync, Incremental)}


def merge_of(write: Write, names: Sequence[str], cursors: set[str]) -> Merge | NodeError:
    spelled = {fold(name): name for name in names}
    for code, wanted in ((Code.MERGE_WITHOUT_KEYS, write.keys), (Code.NO_LATEST_ROW, write.order_by)):
        if absent := next((name for name in wanted if fold(name) not in spelled), None):
            return NodeError(code, f"the pipeline returns no column '{absent}'", suggest(absent, names))
    keys, order_by = (tuple(dict.fromkeys(spelled[fold(n)] for n in each)) for each in (write.keys, write.order_by))
    present = tuple(spelled[cursor] for cursor in cursors if cursor in spelled)
    return Merge(write._replace(keys=keys, order_by=order_by), order_by or (present if len(present) == 1 else ()))


def _list(names: Sequence[str]) -> str:
    return ", ".join(map(identifier, names))


def census_sql(merge: Merge, table: str) -> str:
    """The rows, the distinct keys, those that repeat, and each key column's NULLs."""
    keys = merge.write.keys
    nulls = (f"coalesce(sum(n) FILTER ({identifier(f'k{at}')} IS NULL), 0)" for at in range(len(keys)))
    items = ", ".join(f"{identifier(key)} AS k{at}" for at, key in enumerate(keys))
    groups = ", ".join(str(at + 1) for at in range(len(keys)))
    counted = f"SELECT {items}, count(*) AS n FROM {table} GROUP BY {groups}"
    return f"SELECT coalesce(sum(n), 0), count(*), count(*) FILTER (n > 1), {', '.join(nulls)} FROM ({counted})"


def winners(merge: Merge, table: str, census: Sequence[int]) -> Winners | NodeError:
    (rows, distinct, _, *nulls), keys = census, merge.write.keys
    for key, count in zip(keys, nulls, strict=True):
        if count:
            hint = "filter those rows out, or choose other keys; nothing was written"
            return NodeError(Code.NULL_KEY, f"the merge key '{key}' is NULL in {count} row(s)", hint)
    sql = f"FROM {table}"
    if rows == distinct:
        return Winners(sql, None)
    if merge.write.duplicates != "fail":
        order = ", ".join(f"{identifier(name)} DESC NULLS LAST" for name in merge.order)
        latest = f" QUALIFY rank() OVER (PARTITION BY {_list(keys)} ORDER BY {order}) = 1" if order else ""
        sql = f"SELECT DISTINCT * FROM {table}{latest}"
    repeated = f"SELECT {_list(keys)} FROM ({sql}) GROUP BY ALL HAVING count(*) > 1 ORDER BY ALL LIMIT 1"
    return Winners(sql, f"SELECT COLUMNS(*)::VARCHAR FROM ({repeated})")


def contested(merge: Merge, key: Sequence[object], withheld: Sequence[str]) -> NodeError:
    write = merge.write
    shown = ", ".join(cell(name, value, withheld) for name, value in zip(write.keys, key, strict=True))
    if write.duplicates == "fail":
        return NodeError(
            Code.REPEATED_KEY, f"several rows have the key {shown}", "make the pipeline return one per key"
        )
    tie = f" and the same {listed(merge.order)}" if merge.order else ""
    message = f"rows that differ have the key {shown}{tie}"
    if write.order_by:
        return NodeError(Code.NO_LATEST_ROW, message, "add a column to `order_by` that tells them apart")
    return NodeError(Code.REPEATED_KEY, message, "name in `order_by` the columns whose highest value wins")
