"""Which aggregates and joins give partial results when a run sees only the new rows. In doubt, none."""

import re
from collections.abc import Iterable, Sequence

from sqlglot import exp

from pz_pure.review.lineage.model import How, Partial
from pz_pure.review.lineage.scopes import Scope
from pz_pure.review.lineage.shapes import Shape, Trace, slices_of
from pz_pure.sqltext import fold

_Side = tuple[Shape, Sequence[Trace]]
"""Of a join, with what decides its rows."""

RANKS = (exp.RowNumber, exp.Rank, exp.DenseRank)
_PICKS = (exp.AnyValue, exp.ArgMax, exp.Grouping)
_IDEMPOTENT = (exp.Min, exp.Max, exp.Avg, exp.ArgMin, exp.First, exp.Last, exp.LogicalAnd, exp.LogicalOr)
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


def _mark(node: exp.Expr, sources: Iterable[str], name: str = "") -> Trace:
    name = name or node.sql("duckdb", comments=False).partition("(")[0].lower() + "()"
    return Trace(partials=frozenset([Partial(name, tuple(sources), _line(node), id(node))]))


def _arrive_whole(keys: Iterable[Trace], scope: Scope) -> bool:
    return not scope.joined.slices or any(_is_cursor(key, scope) for key in keys)


def combining(call: exp.Expr, order: exp.Expr | None, values: Trace, within: Sequence[Trace], scope: Scope) -> Trace:
    """The mark for an aggregate, or for a window function that is partitioned by `within`."""
    if _arrive_whole(within, scope) or _picks_latest(call, order, values, scope):
        return Trace()
    return _mark(call, scope.joined.slices)


def ranking(node: exp.Expr, order: Sequence[tuple[Trace, exp.Expr]], within: Sequence[Trace], scope: Scope) -> Trace:
    """The mark for a rank or a DISTINCT ON, unless it may be there to keep each key's newest row, or any one."""
    partition = {key.inputs for key in within if key.inputs}
    sorting = [(key, bool(each.args.get("desc"))) for key, each in order if key.inputs and key.inputs not in partition]
    key, descending = sorting[0] if sorting else (Trace(), True)
    if _arrive_whole(within, scope) or (descending and (partition or _is_cursor(key, scope))):
        return Trace()
    return _mark(node, scope.joined.slices, "" if isinstance(node, RANKS) else "DISTINCT ON")


def counts_repeats(call: exp.Expr) -> bool:
    return not isinstance(call, _IDEMPOTENT) and not isinstance(call.this, exp.Distinct)


def _names_a_row(table: str, column: str | None) -> bool:
    """Going by names: `id`, or `order_id` in `orders`."""
    stem = re.sub("_?(id|key)$", "", name := fold(column or ""))
    plural = f"{re.escape(stem)}(e?s)?|{re.escape(stem[:-1])}ies"
    return name == "id" or (stem != name and bool(re.search(f"(^|_)({plural})$", fold(table))))


def _is_row_key(trace: Trace) -> bool:
    return trace.how is How.COPIED and all(_names_a_row(each.node, each.column) for each in trace.inputs)


def excused(keys: Sequence[Trace], scope: Scope) -> set[Partial]:
    """The aggregates whose groups are complete in every run."""
    if _arrive_whole(keys, scope):
        return set(scope.aggregates)
    grouped = {key.inputs for key in keys}
    links = [
        (left, right) if left.sliced else (right, left)
        for left, right in scope.matched
        if left.sliced != right.sliced and {left.inputs, right.inputs} & grouped and left.inputs and right.inputs
    ]
    # The new rows only say which keys to aggregate again.
    listing = all(each.grain is not None and each.grain <= {new.copy_of for new, _ in links} for each in scope.sliced)
    # Each new row looks up one row of a whole table, so a group has as many rows as arrived for it.
    lookup = all(_is_row_key(whole) for _, whole in links)
    # A group for each new row, made of the rows that a whole table has for it.
    own = any(new.copy_of and _names_a_row(*new.copy_of) and not _is_row_key(whole) for new, whole in links)

    def is_complete(values: Trace, repeats: bool) -> bool:
        if values.sliced:
            return own and not (repeats and values.copy_of)
        return own or listing or (bool(values.inputs) and not (lookup and repeats))

    return {partial for partial, aggregate in scope.aggregates.items() if links and is_complete(*aggregate)}


def narrowed(node: exp.Expr, keys: Sequence[Trace], scope: Scope) -> Trace:
    """The mark for aggregating a whole table's rows that new ones chose, in groups that the choice cuts through."""
    grouped = {each for key in keys for each in key.inputs}
    equal = (left.inputs | right.inputs for left, right in scope.matched)
    grouped = grouped.union(*(pair for pair in equal if pair & grouped))
    whole_rows = {each.node for each in grouped if _names_a_row(each.node, each.column)}
    cuts = (not any(each in grouped or each.node in whole_rows for each in t.inputs) for t in scope.narrowing)
    if scope.joined.slices or not any(cuts):
        return Trace()
    return _mark(node, sorted(set(scope.consulted))[:2], "GROUP BY" if keys else "an aggregate")


def as_bound(condition: Trace) -> Trace:
    """For a filter on whole tables, which the range of the new rows may bound."""
    return condition._replace(partials=frozenset(p for p in condition.partials if p.function not in ("min()", "max()")))


def padding(join: exp.Join, left: _Side, right: _Side) -> frozenset[Partial]:
    """The mark for a join that takes a row with no new match for one with no match."""
    kept = {"LEFT": [(left, right)], "RIGHT": [(right, left)], "FULL": [(left, right), (right, left)]}
    for (whole, rows), (new, _) in kept.get("LEFT" if join.kind == "ANTI" else join.side, ()):
        if new.slices and not whole.slices and not any(each.sliced for each in rows):
            return _mark(join, new.slices, f"{join.side or join.kind} JOIN").partials
    return frozenset()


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
    same |= sum(shape.grain is None for shape in scope.sliced) < 2
    return meeting((select.args.get("joins") or [select])[0], scope.sliced, same)
