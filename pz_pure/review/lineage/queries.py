"""From a query to its shape. What is not on the allow-lists here is unknown.

sqlglot only parses. Its `qualify` misses columns without saying so, and needs every table's columns.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from pz_pure.plan.analysis import flatten, parse
from pz_pure.review.lineage import slices
from pz_pure.review.lineage.expressions import is_aggregate, require, value
from pz_pure.review.lineage.model import OTHERS, How
from pz_pure.review.lineage.relations import read_from
from pz_pure.review.lineage.scopes import Scope, Surroundings
from pz_pure.review.lineage.select_list import fields_of
from pz_pure.review.lineage.shapes import (
    BY_POSITION,
    Field,
    Opaque,
    Shape,
    Trace,
    mixed,
    settled,
    slices_of,
    stacked,
)
from pz_pure.sqltext import COMMENT, DOLLAR_STRING, fold

_ENDINGS = {"with_", "order", "limit", "offset"}
_CLAUSES = {"expressions", "from_", "joins", "where", "group", "having", "qualify", "distinct", "windows", "sample"}
_VARIABLE = re.compile(rf"""{COMMENT}|'[^']*'|"[^"]*"|{DOLLAR_STRING}|(?P<bare>\w*(?:\$\{{\w+\}}\w*)+)""", re.DOTALL)
_ROUNDS = 50


def shape_of(around: Surroundings) -> Shape:
    """The SQL is as artifacts show it, so that no value from the environment can reach the result."""
    if "${" in around.sql:
        quoted = _VARIABLE.sub(lambda found: f'"{found[0]}"' if found["bare"] else found[0], around.sql)
        around = around._replace(sql=quoted)
    if (tree := parse(around.sql)) is None:
        return _opaque(around, "pz cannot parse the SQL")
    try:
        return _query(tree, Scope(around, _query, {}))
    except RecursionError:
        return _opaque(around, "the SQL is nested too deeply")


def _opaque(around: Surroundings, why: str) -> Shape:
    return Shape((Field(OTHERS, around.unknown(why)),), around.unknown(why))


def _query(node: exp.Expr, outer: Scope) -> Shape:
    scope = outer.inner()
    try:
        _define(node.args.get("with_"), scope)
        match node:
            case exp.Select():
                return _select(node, scope)
            case exp.SetOperation():
                return _ordered(node, _combined(node, scope), scope)
            case exp.Subquery() if not node.args.get("pivots") and not node.args.get("joins"):
                return _ordered(node, _query(node.this, scope), scope)
            case exp.Values():
                rows = [Shape(_row(row, scope)) for row in node.expressions]
                return _ordered(node, Shape(stacked(rows, by_name=False)), scope)
            case exp.Pivot():
                raise Opaque("PIVOT and UNPIVOT are not traced")
        raise Opaque(f"{node.key.upper()} is not traced")
    except Opaque as reason:
        return _opaque(scope.around, str(reason))


def _row(row: exp.Expr, scope: Scope) -> tuple[Field, ...]:
    cells = row.expressions if isinstance(row, exp.Tuple) else [row]
    return tuple(Field(f"col{at}", value(cell, scope)) for at, cell in enumerate(cells))


def _define(clause: exp.With | None, scope: Scope) -> None:
    if clause is None:
        return
    scope.ctes = ctes = dict(scope.ctes)
    for cte in clause.expressions:
        name, body = fold(cte.alias), cte.this
        try:
            if cte.args.get("key_expressions"):
                raise Opaque("USING KEY is not traced")
            if not (clause.recursive and isinstance(body.unnest(), exp.Union)):
                ctes[name] = _query(body, scope).renamed(cte.alias_column_names)
                continue
            # Each round follows the columns through one more step, until nothing is added.
            ctes[name] = _query(body.unnest().this, scope).renamed(cte.alias_column_names)
            for _ in range(_ROUNDS):
                before, ctes[name] = ctes[name], _query(body, scope).renamed(cte.alias_column_names)
                if before == ctes[name]:
                    break
            else:
                raise Opaque("a recursive query does not settle")
        except Opaque as reason:
            ctes[name] = _opaque(scope.around, str(reason))


def _combined(node: exp.SetOperation, scope: Scope) -> Shape:
    def manner(each: exp.Expr) -> object:
        return type(each), bool(each.args.get("by_name")), bool(each.args.get("distinct"))

    arms, left = [node.expression], node.this
    while manner(left) == manner(node) and not any(left.args.get(key) for key in _ENDINGS):
        arms.append(left.expression)
        left = left.this
    shapes = [_query(arm, scope) for arm in (left, *reversed(arms))]
    rows, distinct = [shape.rows for shape in shapes], bool(node.args.get("distinct"))
    if distinct or not isinstance(node, exp.Union):
        rows += (shape.everything() for shape in shapes)
    if not isinstance(node, exp.Union):
        rows.append(slices.meeting(node.expression, shapes, same_rows=True))
    kept = shapes[:1] if isinstance(node, exp.Except) else shapes
    fields = stacked(kept, bool(node.args.get("by_name")))
    return Shape(fields, mixed(rows), slices_of(kept), _grain(each.used for each in fields) if distinct else None)


def _ordered(node: exp.Expr, shape: Shape, scope: Scope) -> Shape:
    scope.joined = shape
    _endings(node, shape, scope)
    return replace(shape, rows=mixed([shape.rows, *scope.rows]))


def _endings(node: exp.Expr, output: Shape, scope: Scope) -> None:
    scope.late = True
    for key in node.args["order"].expressions if node.args.get("order") else ():
        scope.rows.append(_sort_key(key.this, output, scope))
    scope.rows += [value(node.args[key], scope) for key in ("limit", "offset") if node.args.get(key)]


def _sort_key(key: exp.Expr, output: Shape, scope: Scope) -> Trace:
    if isinstance(key, exp.Var | exp.Star):
        return output.everything()
    if isinstance(key, exp.Column) and not key.table and fold(key.name) in output.named:
        return output.named[fold(key.name)].trace
    return _key(key, output, scope)


def _key(key: exp.Expr, output: Shape, scope: Scope) -> Trace:
    while isinstance(key, exp.Paren):
        key = key.this
    if not (isinstance(key, exp.Literal) and key.is_int):
        return value(key, scope)
    if output.others or not 0 < int(key.name) <= len(output.fields):
        return output.everything().doubted(BY_POSITION)
    return output.fields[int(key.name) - 1].trace


def _select(select: exp.Select, scope: Scope) -> Shape:
    clauses = {key: clause for key, clause in select.args.items() if clause}
    if strange := sorted(clauses.keys() - _CLAUSES - _ENDINGS):
        raise Opaque(f"{strange[0].upper()} is not traced")
    if "from_" in clauses:
        scope.joined = read_from(clauses["from_"].this, clauses.get("joins", []), scope)
    scope.windows = {fold(window.name): window for window in clauses.get("windows", ())}
    items = [(item, fields_of(item, scope)) for item in select.expressions]
    output = Shape(tuple(field for _, fields in items for field in fields))
    if "where" in clauses:
        _filter(clauses["where"].this, scope)
    keys = _group(clauses["group"], items, output, scope) if "group" in clauses else []
    _endings(select, output, scope)
    scope.rows += [value(clauses[key].this, scope) for key in ("having", "qualify") if key in clauses]
    excused, aggregates = slices.excused(keys, scope), any(_aggregates(item) for item, _ in items)
    if aggregates:
        scope.rows.append(slices.narrowed(clauses.get("group", select), keys, scope))
    if "distinct" in clauses:
        keys = _distinct(select, output, scope)

    def judged(trace: Trace) -> Trace:
        return trace._replace(partials=trace.partials - excused) if trace.partials else trace

    fields = settled(field._replace(trace=judged(field.trace)) for field in output.fields)
    rows = judged(mixed([*scope.rows, slices.joining(select, scope), Trace(partials=frozenset(scope.padded))]))
    inherited = scope.sliced[0].grain if len(scope.sliced) == len(scope.relations) == 1 else None
    grain = _grain(keys) if keys or aggregates else inherited
    return Shape(fields, rows._replace(how=How.GENERATED), scope.joined.slices, grain)


def _grain(keys: Iterable[Trace]) -> frozenset[tuple[str, str] | None]:
    return frozenset(key.copy_of for key in keys if key.inputs)


def _filter(condition: exp.Expr, scope: Scope) -> None:
    for part in flatten(condition, exp.And):
        read, consulted = len(scope.rows), len(scope.consulted)
        require(part, scope)
        if (trace := mixed(scope.rows[read:])).sliced and not isinstance(part, exp.Is):
            scope.padded.clear()  # It may drop the rows with no match.
        if scope.consulted[consulted:] and not scope.joined.slices:
            scope.narrowing.append(trace)
            scope.rows[read:] = [slices.as_bound(trace)]


def _distinct(select: exp.Select, output: Shape, scope: Scope) -> list[Trace]:
    """The columns that it keeps one row for."""
    if not (on := select.args["distinct"].args.get("on")):
        scope.rows.append(output.everything())
        return [each.used for each in output.fields]
    keys = [_sort_key(key, output, scope) for key in on.expressions or [on]]
    order = select.args["order"].expressions if select.args.get("order") else ()
    scope.rows += (*keys, slices.ranking(on, [(_sort_key(k.this, output, scope), k) for k in order], keys, scope))
    return keys


def _aggregates(item: exp.Expr) -> bool:
    apart = (exp.Query, exp.Window)
    return any(map(is_aggregate, item.walk(prune=lambda node: isinstance(node, apart))))


def _group(
    group: exp.Group, items: Sequence[tuple[exp.Expr, Sequence[Field]]], output: Shape, scope: Scope
) -> list[Trace]:
    """The keys that every group has."""
    keys: list[Trace] = []
    if group.args.get("all"):
        keys += (field.used for item, fields in items if not _aggregates(item) for field in fields)
        # DuckDB also groups by a column that stands beside an aggregate, as in `k + sum(v)`.
        for item in (item for item, _ in items if _aggregates(item)):
            parts = item.walk(prune=lambda node: is_aggregate(node) or isinstance(node, exp.Filter | exp.Query))
            scope.rows += [value(part, scope) for part in parts if isinstance(part, exp.Column)]
    pending = [(key, True) for key in group.iter_expressions()]
    while pending:
        key, always = pending.pop()
        if isinstance(key, exp.Tuple | exp.Rollup | exp.Cube | exp.GroupingSets):
            pending += ((each, always and isinstance(key, exp.Tuple)) for each in key.expressions)
        else:
            (keys if always else scope.rows).append(_key(key, output, scope))
    scope.rows += keys
    return keys
