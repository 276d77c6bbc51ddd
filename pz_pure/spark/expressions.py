"""One rule for each kind of expression that translates."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from sqlglot import exp

from pz_pure.columns.types import BOOLEAN, DataType, parse_type
from pz_pure.problems import Refusal, suggest
from pz_pure.spark import subqueries
from pz_pure.spark.calls import function, packed
from pz_pure.spark.casts import cast
from pz_pure.spark.conditions import among, between, choose, compare, condition
from pz_pure.spark.functions import scalar
from pz_pure.spark.intervals import counted, spelled_out
from pz_pure.spark.nested import field
from pz_pure.spark.parsing import bare, spelled_number
from pz_pure.spark.refusals import Refused, located, only, shown
from pz_pure.spark.scopes import Scope
from pz_pure.spark.values import NOTHING, Value, number, text, truth
from pz_pure.sqltext import fold

_OPERANDS = ("this", "expression")
_CALLS: dict[type[exp.Expr], tuple[str, tuple[str, ...]]] = {
    exp.Add: ("+", _OPERANDS),
    exp.Sub: ("-", _OPERANDS),
    exp.Mul: ("*", _OPERANDS),
    exp.Div: ("/", _OPERANDS),
    exp.IntDiv: ("//", _OPERANDS),
    exp.Mod: ("%", _OPERANDS),
    exp.Pow: ("pow", _OPERANDS),
    exp.BitwiseAnd: ("&", _OPERANDS),
    exp.BitwiseOr: ("|", _OPERANDS),
    exp.DPipe: ("||", _OPERANDS),
    exp.RegexpLike: ("regexp_matches", _OPERANDS),
    exp.RegexpFullMatch: ("regexp_full_match", _OPERANDS),
    exp.StartsWith: ("starts_with", _OPERANDS),
    exp.StrPosition: ("strpos", ("this", "substr")),
    exp.Substring: ("substring", ("this", "start", "length")),
    exp.AtTimeZone: ("timezone", ("zone", "this")),
    exp.CurrentDate: ("today", ()),
    exp.CurrentTimestamp: ("now", ()),
}
_COMPARISONS: dict[type[exp.Expr], str] = {exp.EQ: "=", exp.NEQ: "<>"}
_COMPARISONS |= {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_MATCHES = (exp.Like, exp.ILike, exp.RegexpLike, exp.RegexpFullMatch, exp.StartsWith)
_TESTS = (*_COMPARISONS, *_MATCHES, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Between, exp.Is)
_LOOSE = (exp.DPipe, exp.BitwiseAnd, exp.BitwiseOr, exp.JSONExtractScalar)


def expression(node: exp.Expr, scope: Scope) -> Value:
    with located(node):
        if type(node) not in _RULES:
            raise Refused(shown(node))
        _check_grouping(node)
        return _RULES[type(node)](node, scope)


def _check_grouping(node: exp.Expr) -> None:
    """sqlglot ranks some operators otherwise than DuckDB does."""
    if not isinstance(node, (exp.Binary, exp.Neg, exp.AtTimeZone, *_TESTS)) or isinstance(
        node, exp.And | exp.Or | exp.Escape
    ):
        return
    for operand in (node.args.get(key) for key in (*_OPERANDS, "low", "high")):
        mixed = isinstance(node, _LOOSE) and isinstance(operand, _LOOSE) and type(operand) is not type(node)
        if mixed or isinstance(operand, (exp.Not, exp.Escape, *_TESTS)):
            raise Refused(f"the chain of operators in {shown(node)}", "add parentheses")


def _each(node: exp.Expr, scope: Scope, *keys: str) -> list[Value]:
    return [expression(node.args[key], scope) for key in keys if node.args.get(key) is not None]


def _call(node: exp.Expr, scope: Scope) -> Value:
    name, keys = _CALLS[type(node)]
    only(node, *keys, "safe")
    return scalar(name, *_each(node, scope, *keys))


def column_parts(node: exp.Column, scope: Scope) -> tuple[str, str, list[str]]:
    """Its table, its name, and the fields within it."""
    parts = [part.name for part in node.parts]
    parts = parts[1:] if parts[2:] and fold(parts[0]) == "staging" and scope.has_table(parts[1]) else parts
    table = parts.pop(0) if parts[1:] and scope.has_table(parts[0]) else ""
    return table, parts[0], parts[1:]


def _column(node: exp.Column, scope: Scope) -> Value:
    only(node, "this", "table", "db", "catalog")
    table, name, fields = column_parts(node, scope)
    if node.is_star or not (found := scope.find(table, name)):
        names = [each.name for each in scope.fields]
        raise Refused(f"the name {shown(node)}, which is not a column", suggest(name, names, "name a column"))
    return reduce(field, fields, found.value)


def _negative(node: exp.Neg, scope: Scope) -> Value:
    signs, inner = 1, bare(node.this)
    while isinstance(inner, exp.Neg):
        signs, inner = signs + 1, bare(inner.this)
    if isinstance(inner, exp.Literal) and not inner.is_string:
        return number("-" * (signs % 2) + spelled_number(inner))
    return scalar("-", expression(node.this, scope))


def _type(node: exp.Expr) -> DataType:
    try:
        return parse_type(node.sql("duckdb", comments=False))
    except Refusal:
        raise Refused(f"the type {shown(node)}") from None


def _cast(node: exp.Cast, scope: Scope) -> Value:
    only(node, "this", "to", "safe", "requires_string")
    value = expression(node.this, scope)
    if node.to.is_type("interval") and isinstance(value.constant, str):
        return spelled_out(value.constant)
    if node.to.is_type("float") and node.to.expressions:
        raise Refused("FLOAT with a precision", "write FLOAT or DOUBLE")
    return cast(value, _type(node.to), isinstance(node, exp.TryCast))


def _interval(node: exp.Interval, scope: Scope) -> Value:
    only(node, "this", "unit", "fraction_in_string")
    count, unit = expression(node.this, scope), node.args.get("unit")
    if unit is None and isinstance(count.constant, str):
        return spelled_out(count.constant)
    if not isinstance(unit, exp.Var):
        raise Refused(shown(node))
    return counted(unit.name, count)


def _logic(node: exp.And | exp.Or, scope: Scope) -> Value:
    operands = [condition(expression(each, scope)) for each in node.flatten(unnest=False)]
    return Value(f"({f' {node.key.upper()} '.join(operands)})", BOOLEAN)


def _negation(value: Value) -> Value:
    return Value(f"(NOT {condition(value)})", BOOLEAN)


def _is(node: exp.Is, scope: Scope) -> Value:
    only(node, *_OPERANDS)
    value = expression(node.this, scope)
    if isinstance(node.expression, exp.Null):
        return Value(f"({cast(value, value.type).sql} IS NULL)", BOOLEAN)
    if not isinstance(node.expression, exp.Boolean):
        raise Refused(shown(node))
    return Value(f"({condition(value)} <=> {truth(node.expression.this).sql})", BOOLEAN)


def _in(node: exp.In, scope: Scope) -> Value:
    only(node, "this", "expressions", "query")
    if query := node.args.get("query"):
        sought = node.this.expressions if isinstance(node.this, exp.Tuple) else [node.this]
        return subqueries.member(node, [expression(each, scope) for each in sought], query, scope)
    if not node.expressions:
        raise Refused("an empty IN list", "write false")
    return among(expression(node.this, scope), [expression(each, scope) for each in node.expressions])


def _between(node: exp.Between, scope: Scope) -> Value:
    only(node, "this", "low", "high")
    return between(*_each(node, scope, "this", "low", "high"))


def _like(node: exp.Expr, scope: Scope) -> Value:
    test, escape = (node.this, _each(node, scope, "expression")) if isinstance(node, exp.Escape) else (node, [])
    if not isinstance(test, exp.Like | exp.ILike):
        raise Refused(shown(node))
    only(test, *_OPERANDS, "negate")
    _check_grouping(test)
    value = scalar(test.key, *_each(test, scope, *_OPERANDS), *escape)
    return _negation(value) if test.args.get("negate") else value


def _case(node: exp.Case | exp.If, scope: Scope) -> Value:
    subject = _each(node, scope, "this") if isinstance(node, exp.Case) else []
    branches = [_each(each, scope, "this", "true") for each in node.args.get("ifs") or [node]]
    tested = [(compare("=", subject[0], test) if subject else test, result) for test, result in branches]
    return choose(tested, [*_each(node, scope, "default", "false"), NOTHING][0])


def _trim(node: exp.Trim, scope: Scope) -> Value:
    only(node, *_OPERANDS, "position")
    name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(str(node.args.get("position")).upper(), "trim")
    return scalar(name, *_each(node, scope, *_OPERANDS))


def _bracket(node: exp.Bracket, scope: Scope) -> Value:
    only(node, "this", "expressions", "source_offset")
    if len(node.expressions) == 1 and isinstance(span := node.expressions[0], exp.Slice):
        only(span, *_OPERANDS)
        ends = (
            [*_each(span, scope, key), number(default)][0] for key, default in (("this", "1"), ("expression", "-1"))
        )
        return scalar("array_slice", expression(node.this, scope), *ends)
    return scalar("array_extract", *(expression(each, scope) for each in (node.this, *node.expressions)))


def _json_text(node: exp.Expr, scope: Scope) -> Value:
    """document -> 'a' ->> 'b'"""
    document, paths = bare(node.this), [node.expression]
    while isinstance(document, exp.JSONExtract):
        document, paths = bare(document.this), [document.expression, *paths]
    return scalar("->>", *(expression(each, scope) for each in (document, *paths)))


def _dot(node: exp.Dot, scope: Scope) -> Value:
    if not isinstance(node.expression, exp.Identifier):
        raise Refused(shown(node), "call a function as f(x), not as x.f()")
    return field(expression(node.this, scope), node.expression.name)


def _comparison(node: exp.Expr, scope: Scope) -> Value:
    value = compare(_COMPARISONS.get(type(node), "<=>"), *_each(node, scope, *_OPERANDS))
    return _negation(value) if isinstance(node, exp.NullSafeNEQ) else value


_RULES: dict[type[exp.Expr], Callable[[Any, Scope], Value]] = {
    **dict.fromkeys(_CALLS, _call),
    **dict.fromkeys((*_COMPARISONS, exp.NullSafeEQ, exp.NullSafeNEQ), _comparison),
    **dict.fromkeys(
        (exp.Anonymous, exp.Window, exp.Filter, exp.IgnoreNulls, exp.RespectNulls),
        lambda node, scope: function(node, scope, expression),
    ),
    **dict.fromkeys((exp.Like, exp.ILike, exp.Escape), _like),
    **dict.fromkeys((exp.Cast, exp.TryCast), _cast),
    **dict.fromkeys((exp.And, exp.Or), _logic),
    **dict.fromkeys((exp.Case, exp.If), _case),
    exp.Column: _column,
    exp.Literal: lambda node, _: text(node.name) if node.is_string else number(spelled_number(node)),
    exp.RawString: lambda node, _: text(node.name),
    exp.Boolean: lambda node, _: truth(node.this),
    exp.Null: lambda *_: NOTHING,
    exp.Paren: lambda node, scope: expression(node.this, scope),
    exp.Neg: _negative,
    exp.Not: lambda node, scope: _negation(expression(node.this, scope)),
    exp.Is: _is,
    exp.In: _in,
    exp.Between: _between,
    exp.Interval: _interval,
    exp.Extract: lambda node, scope: scalar("date_part", text(node.this.name), expression(node.expression, scope)),
    exp.Trim: _trim,
    exp.Array: lambda node, scope: scalar("list_value", *(expression(each, scope) for each in node.expressions)),
    exp.Struct: lambda node, scope: packed(node.expressions, scope, expression),
    exp.Bracket: _bracket,
    exp.Dot: _dot,
    exp.JSONExtractScalar: _json_text,
    exp.Subquery: subqueries.single,
    exp.Exists: lambda node, scope: subqueries.exists(node.this, scope),
}
