"""Subqueries in expressions."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from pz_pure.columns.types import BOOLEAN, VARCHAR
from pz_pure.spark.coercion import mismatch
from pz_pure.spark.conditions import comparable
from pz_pure.spark.refusals import Refused
from pz_pure.spark.scopes import Query, Scope
from pz_pure.spark.types import quoted
from pz_pure.spark.values import OPEN, SELECT, Value


def _inner(node: exp.Expr, scope: Scope, width: int | None = None) -> Query:
    query = scope.statement.query(node, Scope(scope.statement, scope.ctes, replace(scope, gathered=None)))
    if width and not query.open and len(query.columns) != width:
        raise Refused(f"a subquery of {len(query.columns)} columns here", f"select {width}")
    return query


def exists(node: exp.Expr, scope: Scope) -> Value:
    return Value(f"EXISTS ({_inner(node, scope).sql})", BOOLEAN)


def single(node: exp.Expr, scope: Scope) -> Value:
    query = _inner(node, scope, 1)
    return Value(f"({query.sql})", OPEN if query.open else query.columns[0].type)


def _only_filters(node: exp.Expr, *through: type[exp.Expr]) -> bool:
    """Whether NULL and false do the same there."""
    parent = node.parent
    if isinstance(parent, (exp.Paren, exp.And, *through)):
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
    unknown = f"({SELECT}count(1) {source}) > IF({sought} IS NULL, 0, ({SELECT}count({found}) {source}))"
    return Value(f"CASE WHEN {test} THEN TRUE WHEN {unknown} THEN NULL ELSE FALSE END", BOOLEAN)
