"""Which aggregates and joins give partial results when a run sees only the new rows. In doubt, none."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from pz_pure.review.lineage.model import Partial
from pz_pure.review.lineage.scopes import Scope
from pz_pure.review.lineage.shapes import Shape, Trace, slices_of

_PICKS = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.AnyValue, exp.ArgMax, exp.Grouping)
_FIRST, _LAST = (exp.First, exp.FirstValue), (exp.Last, exp.LastValue)


def _line(node: exp.Expr) -> int:
    return next((int(each.meta["line"]) for each in node.dfs() if "line" in each.meta), 1)


def _is_cursor(trace: Trace, scope: Scope) -> bool:
    cursor = scope.around.cursors.get(trace.copy_of[0]) if trace.copy_of else None
    return bool(cursor and trace.copy_of == (*scope.joined.slices, cursor.column))


def keeps_groups(node: exp.Expr, operand: Trace, scope: Scope) -> bool:
    """Whether it only respells a cursor, so that grouping by it is grouping by the cursor."""
    if not operand.copy_of or not _is_cursor(operand, scope):
        return False
    is_date = scope.around.cursors[operand.copy_of[0]].is_date
    if isinstance(node, exp.Cast):
        return node.to.is_type(*exp.DataType.TEXT_TYPES) or (is_date and node.to.is_type(*exp.DataType.TEMPORAL_TYPES))
    return is_date and node.text("unit").lower() == "day"


def _picks_latest(call: exp.Expr, order: exp.Expr | None, values: Trace, scope: Scope) -> bool:
    """Whether it is the kind of function that reduces a key's versions to the newest."""
    if isinstance(call, _FIRST + _LAST):
        return order is None or bool(order.expressions[0].args.get("desc")) == isinstance(call, _FIRST)
    return isinstance(call, _PICKS) or (isinstance(call, exp.Max) and _is_cursor(values, scope))


def combining(call: exp.Expr, order: exp.Expr | None, values: Trace, within: Sequence[Trace], scope: Scope) -> Trace:
    """The mark for an aggregate, or for a window function that is partitioned by `within`."""
    if not scope.joined.slices or _picks_latest(call, order, values, scope):
        return Trace()
    if any(_is_cursor(key, scope) for key in within):
        return Trace()
    name = call.sql("duckdb", comments=False).partition("(")[0].lower()
    return Trace(partials=frozenset([Partial(name, scope.joined.slices, _line(call), id(call))]))


def reads_whole_tables(values: Trace, scope: Scope) -> bool:
    """`count(*)` does if the new rows only say which keys to count again."""
    return not values.sliced if values.inputs else all(shape.collapsed for shape in scope.sliced)


def excused(keys: Sequence[Trace], scope: Scope) -> set[Partial]:
    """The aggregates whose groups are complete in every run."""
    if any(_is_cursor(key, scope) for key in keys):
        return set(scope.aggregates)
    grouped = {key.inputs for key in keys}
    links = [
        side
        for left, right in scope.matched
        if left.sliced != right.sliced and {left.inputs, right.inputs} & grouped and left.inputs and right.inputs
        for side in (left, right)
    ]
    # A group for each new row, made of the rows that a whole table has for it.
    own_key = any(side.copy_of and side.copy_of[1] == "id" for side in links)
    return {partial for partial, whole in scope.aggregates.items() if own_key or (whole and links)}


def meeting(node: exp.Expr, shapes: Iterable[Shape], same_rows: bool) -> Trace:
    """The mark for rows of these relations being matched. With `same_rows`, those of one source meet themselves."""
    sliced = [shape for shape in shapes if shape.slices]
    sources = slices_of(sliced)
    if len(sliced) < 2 or (len(sources) == 1 and same_rows):
        return Trace()
    return Trace(partials=frozenset([Partial(None, sources, _line(node))]))


def joining(select: exp.Expr, scope: Scope) -> Trace:
    """Two views of one slice may be joined on the same column of it. A summary has its own mark, if it needs one."""
    same = any(left.copy_of and left.copy_of == right.copy_of for left, right in scope.matched)
    same |= sum(not shape.collapsed for shape in scope.sliced) < 2
    return meeting((select.args.get("joins") or [select])[0], scope.sliced, same)
