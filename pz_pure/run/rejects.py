"""Rejected rows: their table in staging, how a read's get there, and when there are too many."""

from collections.abc import Sequence
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.columns.types import BIGINT, VARCHAR, Column, DataType, select_nulls
from pz_pure.project.model import CheckRule
from pz_pure.run.results import NodeError
from pz_pure.sqltext import identifier, literal, rejects_table, staged, subquery
from pz_pure.state.marks import Mark, cursor_type_of, is_time
from pz_pure.state.slices import Bounds

COLUMNS = (
    Column("run_id", VARCHAR),
    Column("node", VARCHAR),
    Column("file", VARCHAR),
    Column("line", BIGINT),
    Column("page", BIGINT),
    Column("reason", VARCHAR),
    Column("record", VARCHAR),
)
OFFERED = (*COLUMNS[2:], Column("cursor", VARCHAR))
"""What a connector tells of each. `cursor` is NULL unless the read has one and the row shows it."""
NO_REJECTS, NONE_OFFERED = (f"{select_nulls(columns)} LIMIT 0" for columns in (COLUMNS, OFFERED))
SEEN = identifier("pz:seen")
"""A temporary table of all that a read has rejected, in this run or an earlier one, each row with a digest."""
_AS_IS = ("VARCHAR", "BOOLEAN", "JSON", "TINYINT", "SMALLINT", "INTEGER", "BIGINT")


class Reject(NamedTuple):
    run_id: str
    node: str
    file: str | None
    line: int | None
    page: int | None
    reason: str
    record: str

    @property
    def place(self) -> str:
        file = self.file and self.file + (f":{self.line}" if self.line else "")
        return ", ".join(filter(None, (file, f"page {self.page}" if self.page else None)))

    @property
    def summary(self) -> str:
        return f"{self.place}: {self.reason}" if self.place else self.reason


def record_sql(columns: Sequence[Column], table: str) -> str:
    """A typed row as a JSON object. A value is text where JSON could change it."""
    pairs = (
        f"{literal(name)}, {table}.{identifier(name)}{'' if kind.name in _AS_IS else '::VARCHAR'}"
        for name, kind in columns
    )
    return f"json_object({', '.join(pairs)})::VARCHAR"


def misfit_reason(column: Column) -> str:
    return f"column '{column.name}' is not exactly a {column.type}"


def concerns_sql(bounds: Bounds | None, kind: DataType | None) -> str:
    """Whether a rejected row belongs to the read, from its text `cursor`. It does unless its cursor rules that out."""
    if bounds is None or kind is None or (family := cursor_type_of(kind)) is None:
        return "true"
    if any(edge.mark.is_time != is_time(family) for edge in (bounds.lower, bounds.upper) if edge):
        return "true"
    within = bounds._replace(cursor="own", nulls=True).sql(is_time(family))
    return f"list_transform([cursor::{kind}], lambda own: {within})[1]"


def seen_sql(offered: str) -> str:
    """A digest leaves out the line and the page, which shift. Identical rows get different ones."""
    repeat = "row_number() OVER (PARTITION BY file, record ORDER BY page, line)"
    digest = f"left(md5(json_array(file, record, {repeat})::VARCHAR), 16)"
    return f"CREATE OR REPLACE TEMP TABLE {SEEN} AS SELECT *, {digest} AS digest FROM {subquery(offered)}"


def fresh_sql(run_id: str, node: str, known: Sequence[str]) -> str:
    """Those of SEEN that no earlier run has dealt with."""
    items = ", ".join(f"{identifier(name)}::{kind} AS {identifier(name)}" for name, kind in COLUMNS[2:])
    earlier = f"SELECT unnest(string_split({literal(' '.join(known))}, ' '))"
    return (
        f"SELECT {literal(run_id)} AS run_id, {literal(node)} AS node, {items} FROM {SEEN}"
        f" WHERE digest NOT IN ({earlier}) ORDER BY file, page, line, digest"
    )


def recurring_sql(kind: DataType, mark: Mark | None) -> str:
    """The digests of the rows that the watermark does not pass, so that the next run meets them again."""
    where = f" WHERE coalesce(cursor::{kind} >= {mark.sql}, true)" if mark else ""
    return f"SELECT digest FROM {SEEN}{where} ORDER BY digest"


def top_sql(kind: DataType, horizon: Mark) -> str:
    """The greatest ordered cursor among the rejected rows, as text."""
    where = f" WHERE cursor::{kind} <= {horizon.sql}" if is_time(cursor_type_of(kind) or "") else ""
    return f"SELECT max(cursor::{kind})::VARCHAR FROM {SEEN}{where}"


def first_sql(node: str, rows: int) -> str:
    """For a message, so with none of their values. A reason quotes none, but an API's `file` is an item."""
    bare = "'' AS record, CASE WHEN page IS NULL THEN file END AS file"
    return f"SELECT * REPLACE ({bare}) FROM {staged(rejects_table(node))} LIMIT {rows}"


def refusal(passed: int, rejected: int, most: int, whole: bool, examples: Sequence[Reject]) -> NodeError | None:
    """If no row of a `whole` input passes, the fault is not in its rows, and a replace would empty its target."""
    detail = "".join(f"\n{reject.summary}" for reject in examples)
    if rejected > most:
        return too_many(most, detail)
    if whole and rejected and not passed:
        hint = "correct the data, or the contract or check that it breaks"
        return NodeError(Code.TOO_MANY_REJECTS, f"all {rejected} row(s) are rejected{detail}", hint)
    return None


def check_refusal(check: CheckRule, passed: int, violations: int, sliced: bool) -> NodeError | None:
    """Of a check that quarantines. `sliced` says that its pipeline has only the new rows of some source."""
    return refusal(passed, violations, check.max_rejects or 0, not sliced, ())


def too_many(most: int | None, detail: str) -> NodeError:
    limit = "max_rejects" if most is None else f"max_rejects ({most})"
    hint = "correct the data, or raise `max_rejects`, then run `pz retry`"
    return NodeError(Code.TOO_MANY_REJECTS, f"more rows are rejected than {limit} allows{detail}", hint)
