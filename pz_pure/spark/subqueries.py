"""Subqueries in expressions."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from pz_pure.columns.types import BOOLEAN, VARCHAR
from pz_pure.spark.coercion import mismatch
from pz_pure.spark.conditions import comparable
from pz_pure.spark.parsing import whole_number
from pz_pure.spark.refusals import Refused, shown
from pz_pure.spark.scopes import Query, Scope, reads
from pz_pure.spark.types import quoted
from pz_pure.spark.values import OPEN, SELECT, Value

_AS_JOIN = "write it as a join; first(x ORDER BY y) or QUALIFY picks one row"
_UNSAFE = (exp.Limit, exp.Offset, exp.Window, exp.SetOperation, exp.Rollup, exp.Cube, exp.GroupingSets, exp.With)


def check_correlation(node: exp.Expr, sql: str, scope: Scope) -> None:
    """Spark turns a correlated subquery into a join, and is not always right beyond filters and groups."""
    if not reads(sql, scope.fields):
        return
    for part in node.walk():
        if isinstance(part, _UNSAFE) or (isinstance(part, exp.Distinct) and part.args.get("on")):
            raise Refused(f"{shown(part)} in a correlated subquery", _AS_JOIN)


def _inner(node: exp.Expr, scope: Scope, width: int | None = None) -> Query:
    query = scope.statement.query(node, Scope(scope.statement, scope.ctes, replace(scope, gathered=None)))
    check_correlation(node, query.sql, scope)
    if far := reads(query.sql, scope.outer_fields):
        raise Refused(f"the column '{far.name}' of a query two levels out", _AS_JOIN)
    if width and not query.open and len(query.columns) != width:
        raise Refused(f"a subquery of {len(query.columns)} columns here", f"select {width}")
    return query


def exists(node: exp.Expr, scope: Scope) -> Value:
    if (limit := node.args.get("limit")) and whole_number(limit.expression or limit) and not node.args.get("offset"):
        node = node.copy()
        node.set("limit", None)
    return Value(f"EXISTS ({_inner(node, scope).sql})", BOOLEAN)


def single(node: exp.Expr, scope: Scope) -> Value:
    query = _inner(node, scope, 1)
    return Value(f"({query.sql})", OPEN if query.open else query.columns[0].type)


def _only_filters(node: exp.Expr, *through: type[exp.Expr]) -> bool:
    """Whether NULL and false do the same there."""
    parent = node.parent
    if parent and isinstance(parent, (exp.Paren, exp.And, *through)):
        return _only_filters(parent, *through)
    return isinstance(parent, exp.Where | exp.Having) and isinstance(parent.parent, exp.Select)


def member(node: exp.Expr, values: Sequence[Value], subquery: exp.Expr, scope: Scope) -> Value:
    """IN. Spark's gives false for NULL, unless it is a condition of its own."""
    query, alias = _inner(subquery, scope, len(values)), scope.statement.alias("found")
    if query.open:
        return Value(f"(({', '.join(each.sql for each in values)}) IN ({query.sql}))", BOOLEAN)
    theirs = [Value(f"{alias}.{quoted(each.name)}", each.type) for each in query.columns]
    pairs = [comparable(pair) for pair in zip(values, theirs, strict=True)]
    for (own, _), value, other in zip(pairs, values, theirs, strict=True):
        if value.literal and value.type == VARCHAR and own.type not in (VARCHAR, OPEN):
            raise mismatch(value.type, other.type)
    sought, found = (", ".join(side.sql for side in sides) for sides in zip(*pairs, strict=True))
    source = f"FROM ({query.sql}) AS {alias}"
    rows = (
        query.sql if [pair[1].sql for pair in pairs] == [each.sql for each in theirs] else f"{SELECT}{found} {source}"
    )
    test = f"({f'({sought})' if values[1:] else sought} IN ({rows}))"
    if _only_filters(node, exp.Or):
        return Value(test, BOOLEAN)
    if values[1:]:
        raise Refused("several columns with IN, other than as a plain condition", "use EXISTS or NOT EXISTS")
    if isinstance(node.parent, exp.Not) and _only_filters(node.parent):
        return Value(test, BOOLEAN)
    if reads(query.sql, scope.fields):
        raise Refused("a correlated IN, other than as a plain condition", "use EXISTS or NOT EXISTS")
    unknown = f"({SELECT}count(1) {source}) > IF({sought} IS NULL, 0, ({SELECT}count({found}) {source}))"
    return Value(f"CASE WHEN {test} THEN TRUE WHEN {unknown} THEN NULL ELSE FALSE END", BOOLEAN)
