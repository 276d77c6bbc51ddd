"""Change rows: what they come to for each key, and which of a merge target's rows they remove.

The changes land in `<table>__changes`. The last one for each key goes to the table itself or to `<table>__deletes`.
A target loses the row of each key that changed and is not in the pipeline's output, for whatever reason.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.columns.types import TIMESTAMPTZ, VARCHAR, Column, header_key
from pz_pure.compile.manifest import KeyOrigin, Route
from pz_pure.problems import listed
from pz_pure.run.results import Captured, NodeError
from pz_pure.sqltext import fold, identifier, literal, staged

OP, POSITION, CHANGED_AT, DELETED_AT = "_pz_op", "_pz_lsn", "_pz_changed_at", "_pz_deleted_at"
HEADER = (Column(OP, VARCHAR), Column(POSITION, VARCHAR), Column(CHANGED_AT, TIMESTAMPTZ))
"""A change row starts with these. Positions sort as text, and the operation may also be `truncate`."""
_HEADER = ", ".join(column.name for column in HEADER)


def changes_table(name: str) -> str:
    return f"{name}__changes"


def deletes_table(name: str) -> str:
    return f"{name}__deletes"


def staged_key(key: Sequence[str], names: Sequence[str]) -> tuple[str, ...] | NodeError:
    """The source's key, as staging spells it."""
    spelled = {header_key(name): name for name in names}
    if absent := [name for name in key if header_key(name) not in spelled]:
        return NodeError(Code.BAD_DELETE_KEY, f"the contract lacks the key {listed(absent)}", "add it to `columns`")
    return tuple(spelled[header_key(name)] for name in key)


def counts_sql(name: str, key: Sequence[str]) -> str:
    """Inserts, updates, deletes, the position of the last truncation, and whether a change lacks its key."""
    counts = ", ".join(f"count(*) FILTER ({OP} = '{op}')" for op in ("insert", "update", "delete"))
    keyless = f"bool_or({OP} <> 'truncate' AND ({' OR '.join(f'{identifier(column)} IS NULL' for column in key)}))"
    return f"SELECT {counts}, max({POSITION}) FILTER ({OP} = 'truncate'), {keyless} FROM {staged(changes_table(name))}"


class Collapsed(NamedTuple):
    upserts: str
    deletes: str


def collapsed(name: str, key: Sequence[str], truncated_at: str | None) -> Collapsed:
    table, columns = staged(changes_table(name)), ", ".join(map(identifier, key))
    since = f"{POSITION} > {literal(truncated_at or '')}"
    last = f"SELECT arg_max(rowid, {POSITION}) FROM {table} WHERE {since} GROUP BY {columns}"
    upserts = f"SELECT * EXCLUDE ({_HEADER}) FROM {table} WHERE {OP} <> 'delete' AND rowid IN ({last})"
    deleted = f"SELECT {columns} FROM {table} WHERE {OP} = 'delete' AND {since}"
    return Collapsed(upserts, f"{deleted} EXCEPT SELECT {columns} FROM {staged(name)}")


def of_snapshot(name: str, key: Sequence[str]) -> Collapsed:
    """The rows as changes, and no deletes."""
    header = f"'insert' AS {OP}, '{'0' * 16}-{'0' * 9}' AS {POSITION}, NULL::TIMESTAMPTZ AS {CHANGED_AT}"
    table = staged(name)
    return Collapsed(
        f"SELECT {header}, * FROM {table}", f"SELECT {', '.join(map(identifier, key))} FROM {table} LIMIT 0"
    )


class Removals(NamedTuple):
    keys: str | None
    """None if the output is all that the target should hold."""
    strays: str
    """Returns a row if the output has a key that no changed row explains."""


def _mapped(origin: KeyOrigin) -> str:
    """NULL if the casts lose something, since two keys could then become one."""
    column = identifier(origin.column)
    cast = "::".join([column, *origin.casts])
    return f"TRY(CASE WHEN cast_to_type({cast}, {column}) = {column} THEN {cast} END)" if origin.casts else column


def removals(route: Route, captured: Captured, keys: Sequence[str], output: str) -> Removals | NodeError:
    """`keys` are the merge's, and `output` is SQL for the rows that it writes."""
    if {origin.column for origin in route.keys} != set(map(fold, captured.key)):
        origins = listed(origin.column for origin in route.keys)
        message = f"the merge keys come from {origins}, but the source's key is {listed(captured.key)}"
        return NodeError(Code.BAD_DELETE_KEY, message, "merge on the source's key, since a delete carries nothing else")
    values = map(_mapped, route.keys)
    mapped = ", ".join(f"{value} AS {identifier(key)}" for value, key in zip(values, keys, strict=True))
    kept = f"SELECT {', '.join(map(identifier, keys))} FROM ({output})"
    upserted, deleted = (f"SELECT {mapped} FROM {staged(name)}" for name in (route.source, deletes_table(route.source)))
    gone = f"({upserted} UNION ALL {deleted}) EXCEPT {kept}"
    return Removals(None if captured.whole else gone, f"SELECT 1 FROM ({kept} EXCEPT {upserted}) LIMIT 1")


KEYLESS = NodeError(
    Code.BAD_DELETE_KEY,
    "a change in the log has no key",
    "make the key the replica identity, then run with --full-refresh",
)
STRAY_KEYS = NodeError(
    Code.BAD_DELETE_KEY,
    "the pipeline returns merge keys that are not exactly those of the changed rows",
    "select the source's key columns by name, with no cast that changes their values",
)
