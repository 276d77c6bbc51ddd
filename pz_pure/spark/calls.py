"""Function calls, with their DISTINCT, ORDER BY, FILTER and OVER."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from pz_pure.columns.types import BIGINT, DATE
from pz_pure.spark.aggregates import AGGREGATES, Use, aggregate
from pz_pure.spark.casts import cast
from pz_pure.spark.conditions import condition
from pz_pure.spark.functions import check_known, scalar
from pz_pure.spark.nested import item_type, struct
from pz_pure.spark.ordering import keys
from pz_pure.spark.parsing import bare
from pz_pure.spark.refusals import Refused, only, shown
from pz_pure.spark.scopes import Gathered, Scope, reads
from pz_pure.spark.values import Value
from pz_pure.spark.windows import ANALYTICS, analytic, window
from pz_pure.sqltext import fold

Translate = Callable[[exp.Expr, Scope], Value]


class _Call(NamedTuple):
    name: str
    arguments: list[exp.Expr]
    modifiers: dict[type[exp.Expr], exp.Expr]


def _unwrapped(node: exp.Expr) -> _Call:
    modifiers: dict[type[exp.Expr], exp.Expr] = {}

    def peeled(part: exp.Expr, *kinds: type[exp.Expr]) -> exp.Expr:
        while isinstance(part, kinds):
            modifiers[type(part)], part = part, part.this
        return part

    node = peeled(node, exp.Window, exp.Filter, exp.IgnoreNulls, exp.RespectNulls)
    if not isinstance(node, exp.Anonymous):
        raise Refused(shown(node))
    only(node, "this", "expressions")
    arguments = [peeled(each, exp.Order, exp.IgnoreNulls, exp.RespectNulls) for each in node.expressions]
    if None in arguments:
        raise Refused(f"{node.name}() without an argument", "give it one")
    if arguments and isinstance(arguments[0], exp.Distinct):
        only(arguments[0], "expressions")
        modifiers[exp.Distinct], arguments = arguments[0], [*arguments[0].expressions, *arguments[1:]]
    if fold(node.name) == "count" and len(arguments) == 1 and isinstance(arguments[0], exp.Star):
        only(arguments.pop())
    return _Call(fold(node.name), arguments, modifiers)


def _allow(call: _Call, *kinds: type[exp.Expr]) -> None:
    if other := next((kind for kind in call.modifiers if kind not in kinds), None):
        raise Refused(f"{call.name}() with {shown(call.modifiers[other])}")


def _gathered(call: _Call, scope: Scope) -> Gathered:
    if scope.gathered is None:
        raise Refused(f"{call.name}() in this place", "compute it in a CTE first")
    return scope.gathered


def function(node: exp.Expr, scope: Scope, translate: Translate) -> Value:
    call = _unwrapped(node)
    if call.name in AGGREGATES or call.name in ANALYTICS:
        return _over_rows(call, scope, translate)
    if call.name not in ("unnest", "grouping", "grouping_id", "date", "struct_pack"):
        check_known(call.name)
    _allow(call)
    if call.name == "struct_pack":
        return packed(call.arguments, scope, translate)
    values = [translate(each, scope) for each in call.arguments]
    match call.name, values:
        case "date", [value]:
            return cast(value, DATE)
        case "grouping" | "grouping_id", [_, *_]:
            flags = (_gathered(call, scope).aggregate(f"grouping({each.sql})") for each in reversed(values))
            return Value(f"({' + '.join(f'{flag} * {2**at}L' for at, flag in enumerate(flags))})", BIGINT)
        case "unnest", [items] if item_type(items).name != "STRUCT":
            unnested = _gathered(call, scope).unnested
            if items.sql not in unnested:
                unnested[items.sql] = scope.statement.alias("unnested")
            return Value(f"{unnested[items.sql]}.`item`", item_type(items))
    return scalar(call.name, *values)


def packed(members: list[exp.Expr], scope: Scope, translate: Translate) -> Value:
    if not members or not all(isinstance(each, exp.PropertyEQ) for each in members):
        raise Refused("a struct without field names", "write it as {'name': value}")
    return struct([(each.this.name, translate(each.expression, scope)) for each in members])


def _over_rows(call: _Call, scope: Scope, translate: Translate) -> Value:
    gathered, over = _gathered(call, scope), call.modifiers.get(exp.Window)
    inner = scope if over else replace(scope, gathered=None, aliases_first=frozenset())
    windows = gathered.windows

    def value(node: exp.Expr) -> Value:
        return translate(node, inner)

    def argument(node: exp.Expr) -> Value:
        if call.name == "count" and isinstance(row := bare(node), exp.Tuple):
            return struct([(f"c{at}", value(each)) for at, each in enumerate(row.expressions)])
        return value(node)

    arguments = list(map(argument, call.arguments))
    rows = window(over, scope.windows, value) if over else None
    if gathered.windows > windows:
        raise Refused("a window function inside another", "compute the inner one in a CTE first")
    gathered.windows += bool(over)
    if rows and call.name in ANALYTICS:
        _allow(call, exp.Window, exp.IgnoreNulls, exp.RespectNulls)
        return analytic(call.name, arguments, rows, exp.IgnoreNulls in call.modifiers)
    if call.name not in AGGREGATES:
        raise Refused(f"{call.name}() without OVER", "add an OVER clause")
    _allow(call, exp.Window, exp.Filter, exp.Distinct, exp.Order)
    test = call.modifiers.get(exp.Filter)
    only_where = f" FILTER (WHERE {condition(value(test.expression.this))})" if test else ""

    def place(sql: str) -> str:
        if reads(sql + only_where, scope.outer_fields):
            raise Refused(f"{call.name}() of an outer query's column", "join the tables, and group the result")
        return f"{sql}{only_where} {rows.over}" if rows else gathered.aggregate(sql + only_where)

    order = keys(call.modifiers.get(exp.Order), value)
    return aggregate(call.name, arguments, Use(place, exp.Distinct in call.modifiers, order, bool(rows)))
