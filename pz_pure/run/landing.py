"""What lands in staging, and as what. A source's query applies its contract, its bounds and what was pushed down."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pz_pure.codes import Code
from pz_pure.columns.conform import conform, failing
from pz_pure.columns.types import JSON, MOMENTS, NUMBERS, VARCHAR, Column, header_key
from pz_pure.compile.manifest import Pipeline
from pz_pure.plan.plan import Step
from pz_pure.plan.predicate import columns_of, to_sql
from pz_pure.plan.pushdown import Pushdown
from pz_pure.problems import listed, suggest
from pz_pure.run.results import FileIdentity, NodeError
from pz_pure.sqltext import fold, identifier, literal, subquery
from pz_pure.state.marks import cursor_type_of, is_time
from pz_pure.state.slices import Bounds

Placement = Literal["table", "view", "deferred"]
LARGE_BYTES = 32 * 2**20
_ROW_GROUP = 122_880


class Landing(NamedTuple):
    sql: str
    as_planned: bool
    """False if the pushed predicate had to be left out."""
    guarded: bool
    """Whether running it checks values, so that it costs more than a plain read and can fail."""
    pruned: bool


def pipeline_placement(pipeline: Pipeline, may_defer: bool) -> Placement:
    return "deferred" if may_defer else "view" if pipeline.origin.sidecar.materialization == "view" else "table"


def placement(step: Step, may_defer: bool, files: Sequence[FileIdentity], query: Landing) -> Placement:
    """Large files stay where they are if reading them again is cheap, or if only one node will read them, once."""
    if not step.in_place or sum(file.size for file in files) < LARGE_BYTES:
        return "table"
    if not query.guarded:
        return "view"
    return "deferred" if may_defer and query.as_planned else "table"


def piece_rows(landed: int) -> int:
    """Whole row groups, which DuckDB writes only once. They grow, so that a huge source takes few statements."""
    return _ROW_GROUP * (1 + landed // (16 * _ROW_GROUP))


def missing_columns(wanted: Sequence[str], present: Sequence[str], where: str) -> NodeError | None:
    keys = set(map(header_key, present))
    absent = [name for name in wanted if header_key(name) not in keys]
    if not absent:
        return None
    unclaimed = [name for name in present if header_key(name) not in set(map(header_key, wanted))]
    hint = suggest(absent[0], unclaimed, "add the column to the data, or remove it from `columns`")
    return NodeError(
        Code.SCHEMA_MISMATCH, f"{where} has no column {listed(map(repr, absent))}; it has: {listed(present)}", hint
    )


def contract_mismatch(contract: Sequence[Column], live: Sequence[Column]) -> NodeError | None:
    """What can be told from types alone. Text may turn into anything, and anything into text."""

    def family(column: Column) -> object:
        name = column.type.name
        return (
            NUMBERS
            if name in NUMBERS | {"BOOLEAN"}
            else MOMENTS
            if name in MOMENTS
            else bool(column.type.children) or name
        )

    if error := missing_columns([column.name for column in contract], [column.name for column in live], "the source"):
        return error
    by_key = {header_key(column.name): column for column in live}
    for declared in contract:
        actual = by_key[header_key(declared.name)]
        if family(actual) != family(declared) and not {actual.type, declared.type} & {VARCHAR, JSON}:
            message = f"column '{declared.name}' is {actual.type}, but the contract says {declared.type}"
            return NodeError(Code.SCHEMA_MISMATCH, message, "correct `columns`")
    return None


def landing(
    sql: str,
    present: Sequence[Column],
    contract: Sequence[Column] | None,
    pushdown: Pushdown,
    guarded: bool,
    bounds: Bounds | None = None,
) -> Landing | NodeError:
    """`sql` returns the columns `present`, and is `guarded` if computing them can fail on a bad value."""
    targets = {column.name: column for column in contract or present}
    wanted = [targets[name] for name in pushdown.needed(list(targets))]
    if error := missing_columns([column.name for column in wanted], [column.name for column in present], "the source"):
        return error
    sources = {header_key(column.name): column for column in present} | {column.name: column for column in present}
    pairs = [(sources.get(column.name) or sources[header_key(column.name)], column) for column in wanted]
    guarded = guarded or any(source.type != target.type for source, target in pairs)
    if wanted != list(present):
        items = (f"{conform(identifier(s.name), s.type, t.type, failing(t))} AS {identifier(t.name)}" for s, t in pairs)
        sql = f"SELECT {', '.join(items)} FROM {subquery(sql)}"
    predicate = pushdown.predicate
    pushed = predicate is not None and set(columns_of(predicate)) <= {fold(column.name) for column in wanted}
    tests = [to_sql(predicate)] if predicate and pushed else []
    if bounds:
        if isinstance(within := _within(bounds, wanted), NodeError):
            return within
        tests.append(within)
    if tests:
        test = " AND ".join(tests)
        if guarded:
            # Rejected rows are converted too: a bad value must fail, or widen its column, with or without the filter.
            every = ", ".join(identifier(column.name) for column in wanted)
            test = f"CASE WHEN {test} THEN true ELSE hash({every}) IS NULL END"
        sql = f"SELECT * FROM {subquery(sql)} WHERE {test}"
    if pushdown.limit:
        sql = f"SELECT * FROM {subquery(sql)} LIMIT {pushdown.limit}"
    return Landing(sql, pushed or predicate is None, guarded, pushdown.prunes(targets))


def _within(bounds: Bounds, columns: Sequence[Column]) -> str | NodeError:
    """The test that enforces the bounds, whatever the connector did with them."""
    column = next((column for column in columns if fold(column.name) == fold(bounds.cursor)), None)
    if column is None:
        hint = suggest(bounds.cursor, (column.name for column in columns))
        return NodeError(Code.CURSOR_MISMATCH, f"the source has no column '{bounds.cursor}' for a cursor", hint)
    kind = cursor_type_of(column.type)
    edges = [edge.mark for edge in (bounds.lower, bounds.upper) if edge]
    if kind and all(mark.is_time == is_time(kind) for mark in edges):
        return bounds.sql(is_time(kind))
    # A file with no rows shows no types, so only a value is at fault.
    cause = f"cannot be compared with {edges[0].text}" if kind else "cannot be a cursor"
    message = f"{Code.CURSOR_MISMATCH} column '{column.name}' is {column.type}, which {cause}"
    return f"CASE WHEN {identifier(column.name)} IS NULL THEN {bounds.nulls} ELSE error({literal(message)}) END"
