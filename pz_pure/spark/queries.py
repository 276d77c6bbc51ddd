"""Whole queries: WITH, VALUES and set operations."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from pz_pure.columns.types import VARCHAR, Column, DataType
from pz_pure.spark.aggregates import ORDER_MATTERS
from pz_pure.spark.casts import cast
from pz_pure.spark.coercion import common_type, mismatch, unified
from pz_pure.spark.conditions import group_key, sort_key
from pz_pure.spark.expressions import expression
from pz_pure.spark.refusals import Refused, located, only, shown
from pz_pure.spark.relations import renamed
from pz_pure.spark.scopes import Field, Query, Scope
from pz_pure.spark.select_list import Item, SelectList
from pz_pure.spark.selects import TAIL, limits, order_keys, select
from pz_pure.spark.types import quoted
from pz_pure.spark.values import FLOAT, NOTHING, NULL, OPEN, SELECT, Value
from pz_pure.sqltext import fold


def query(node: exp.Expr, scope: Scope) -> Query:
    with located(node):
        prefix, scope = _with(node.args["with_"], scope) if node.args.get("with_") else ("", scope)
        if isinstance(node, exp.Select):
            _check_limit(node)
            body = select(node, scope)
        else:
            body = _ordered(node, _compound(node, scope), scope)
        return body._replace(sql=f"{prefix}({body.sql})" if prefix and body.sql[:4] == "WITH" else prefix + body.sql)


def _check_limit(node: exp.Expr) -> None:
    inner = node.args["from_"].this if node.args.get("from_") else node
    ordered_below = isinstance(inner, exp.Subquery) and inner.this.args.get("order")
    if ordered_below and not node.args.get("order") and (node.args.get("limit") or node.args.get("offset")):
        raise Refused("LIMIT that relies on a subquery's order", ORDER_MATTERS)


def _with(node: exp.Expr, scope: Scope) -> tuple[str, Scope]:
    if node.args.get("recursive"):
        raise Refused("WITH RECURSIVE", "join once for each level, or run this project on DuckDB")
    only(node, "expressions")
    parts = []
    for cte in node.expressions:
        only(cte, "this", "alias", "materialized")
        # Its name must not hide a table that a later query reads.
        body, name = query(cte.this, scope), scope.statement.alias(f"with_{cte.alias}")
        columns = renamed(body.columns, cte.args["alias"])
        names = "" if columns == body.columns or body.open else f"({', '.join(quoted(each.name) for each in columns)})"
        parts.append(f"{name}{names} AS ({body.sql})")
        scope = replace(scope, ctes={**scope.ctes, fold(cte.alias): Query(name, columns, body.open)})
    return "WITH " + ",\n".join(parts) + "\n", scope


def _compound(node: exp.Expr, scope: Scope) -> Query:
    if isinstance(node, exp.Subquery):
        only(node, "this", "alias", "with_", *TAIL)
        return query(node.this, scope)
    if isinstance(node, exp.Values):
        return _values(node, scope)
    if isinstance(node, exp.SetOperation):
        return _set_operation(node, scope)
    raise Refused(shown(node))


def _values(node: exp.Values, scope: Scope) -> Query:
    only(node, "expressions", "alias", *TAIL)
    rows = [[expression(each, scope) for each in row.expressions] for row in node.expressions]
    if len(set(map(len, rows))) != 1 or not rows[0]:
        raise Refused("VALUES with rows of different lengths", "give each row the same number of values")
    rows[0] = [each._replace(literal=False) if each.type == VARCHAR else each for each in rows[0]]
    same = [unified(column) for column in zip(*rows, strict=True)]
    columns = tuple(Column(f"col{at}", each[0].type) for at, each in enumerate(same))
    structs = (
        f"struct({', '.join(f'{value.sql} AS col{at}' for at, value in enumerate(row))})"
        for row in zip(*same, strict=True)
    )
    # Spark's own VALUES takes only what its planner can evaluate.
    return Query(f"{SELECT}inline(array({', '.join(structs)}))", columns)


def _values_of(side: Query, alias: str) -> list[Value]:
    return [Value(f"{alias}.{quoted(each.name)}", each.type) for each in side.columns]


def _union_type(one: Value, other: Value) -> DataType:
    flat = not one.type.children and not other.type.children and OPEN not in (one.type, other.type)
    return VARCHAR if flat and VARCHAR in (one.type, other.type) else common_type([one, other])


def _set_operation(node: exp.SetOperation, scope: Scope) -> Query:
    only(node, "this", "expression", "distinct", "by_name", "with_", *TAIL)
    left, right = query(node.this, scope), query(node.expression, scope)
    word = node.key.upper() + ("" if node.args.get("distinct") else " ALL")
    if left.open or right.open:
        return Query(f"({left.sql})\n{word}\n({right.sql})", (), open=True)
    aliases = scope.statement.alias("first"), scope.statement.alias("second")
    names, ones, others = [each.name for each in left.columns], *map(_values_of, (left, right), aliases)
    if node.args.get("by_name"):
        theirs = {fold(each.name): value for each, value in zip(right.columns, others, strict=True)}
        names += [each.name for each in right.columns if fold(each.name) not in map(fold, names)]
        ones, others = ones + [NOTHING] * (len(names) - len(ones)), [theirs.get(fold(n), NOTHING) for n in names]
    if len(ones) != len(others):
        raise Refused(f"{word} of {len(ones)} and {len(others)} columns", "select as many on each side")
    columns = tuple(map(Column, names, map(_union_type, ones, others)))
    if word != "UNION ALL":
        for each in columns:
            group_key(Value("", each.type))

    for part, values in ((node.this, ones), (node.expression, others)):
        # DuckDB may convert a whole chain at once, where this would convert twice.
        for old, new in zip(values, columns, strict=True) if isinstance(part.unnest(), exp.SetOperation) else ():
            if old.type not in (new.type, NULL) and (new.type == VARCHAR or old.type == FLOAT):
                raise mismatch(old.type, new.type)

    def converted(side: Query, values: Sequence[Value], alias: str) -> str:
        listed = [cast(value, each.type).sql for value, each in zip(values, columns, strict=True)]
        if listed == [each.sql for each in _values_of(side, alias)]:
            # Brackets around each link of a long chain would overflow Spark's parser.
            chained = side is left and isinstance(node.this, exp.Union) and isinstance(node, exp.Union)
            return side.sql if chained and not node.this.args.get("with_") else f"({side.sql})"
        named = (f"{sql} AS {quoted(name)}" for sql, name in zip(listed, names, strict=True))
        return f"({SELECT}{', '.join(named)}\nFROM ({side.sql}) AS {alias})"

    return Query(f"\n{word}\n".join(map(converted, (left, right), (ones, others), aliases)), columns)


def _ordered(node: exp.Expr, body: Query, scope: Scope) -> Query:
    if not any(node.args.get(key) for key in TAIL):
        return body
    if isinstance(node, exp.Subquery) and node.this.args.get("order") and not node.args.get("order"):
        raise Refused("LIMIT that relies on a subquery's order", ORDER_MATTERS)
    alias = scope.statement.alias("combined")
    fields = [Field("", each.name, value) for each, value in zip(body.columns, _values_of(body, alias), strict=True)]
    selected = SelectList([Item(each.name, each.value) for each in fields], ["*"] * body.open, {})
    order = order_keys(node, selected, replace(scope, fields=fields, open={alias: alias} if body.open else {}))
    sorting = ", ".join(f"{sort_key(each.value)} {each.direction}" for each in order)
    sql = f"{SELECT}*\nFROM ({body.sql}) AS {alias}" + (f"\nORDER BY {sorting}" if order else "")
    return body._replace(sql=sql + limits(node))
