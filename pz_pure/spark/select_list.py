"""The SELECT list, with its stars expanded."""

from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from pz_pure.spark.casts import cast
from pz_pure.spark.expressions import column_parts, expression
from pz_pure.spark.naming import default_name
from pz_pure.spark.parsing import bare
from pz_pure.spark.refusals import Refused, located, only, shown
from pz_pure.spark.scopes import Field, Scope
from pz_pure.spark.values import OPEN, Value
from pz_pure.sqltext import fold

_EACH = "COLUMNS(*)"


class Item(NamedTuple):
    name: str
    value: Value
    aliased: bool = False


class SelectList(NamedTuple):
    items: list[Item]
    open: list[str]
    """The stars whose columns are not known yet."""
    aliases: dict[str, Value]


def _is_named(each: Field, column: exp.Expr) -> bool:
    return fold(each.name) == fold(column.name) and fold(column.text("table")) in ("", each.table)


def _star(star: exp.Expr, table: str, scope: Scope) -> list[Item]:
    only(star, "except_", "replace", "rename")
    fields = [each for each in scope.fields if (each.table == table if table else not each.merged)]
    excluded, replaced, renamed = (star.args.get(key) or [] for key in ("except_", "replace", "rename"))
    if not all(isinstance(each, exp.Alias) for each in (*replaced, *renamed)):
        raise Refused(shown(star), "write each as `... AS name`")
    wanted = [*excluded, *(each.args["alias"] for each in replaced), *(each.this for each in renamed)]
    if not scope.open and not (fields and all(any(_is_named(f, column) for f in fields) for column in wanted)):
        raise Refused(shown(star), "name only tables and columns of the FROM clause, without a table if USING has them")
    values = {fold(each.alias): Item(each.alias, expression(each.this, scope)) for each in replaced}
    items = []
    for each in fields:
        if not any(_is_named(each, column) for column in excluded):
            name = next((new.alias for new in renamed if _is_named(each, new.this)), each.name)
            items.append(values.get(fold(each.name)) or Item(name, each.value))
    if values and sum(item in values.values() for item in items) > len(values):
        raise Refused("REPLACE of a column that two tables have", "select the columns by name")
    return items


def _columns_star(node: exp.Expr) -> exp.Expr | None:
    calls = (
        each for each in node.walk(prune=lambda part: isinstance(part, exp.Query)) if isinstance(each, exp.Columns)
    )
    return next((each for each in calls if isinstance(each.this, exp.Star)), None)


def _for_each_column(node: exp.Expr, scope: Scope) -> list[Item]:
    """An expression with COLUMNS(*) in it."""
    copy = exp.paren(node)
    marker = _columns_star(copy)
    assert marker
    marker.replace(exp.column(_EACH))
    items = _star(marker.this, "", scope) + [Item("*", Value("*", OPEN))] * bool(scope.open)
    scopes = (replace(scope, fields=[*scope.fields, Field("", _EACH, item.value)]) for item in items)
    return [Item(item.name, expression(copy, each)) for item, each in zip(items, scopes, strict=True)]


def _name(node: exp.Expr, scope: Scope) -> str:
    if isinstance(column := bare(node), exp.Column):
        table, name, fields = column_parts(column, scope)
        found = scope.find(table, name)
        if found and not fields:
            return found.name
        return column.name
    if spelled := default_name(node):
        return spelled
    stand_in = f"unnamed column {len(scope.statement.unnamed) + 1}"
    scope.statement.unnamed[stand_in] = node
    return stand_in


def select_list(select: exp.Expr, scope: Scope) -> SelectList:
    """An item may use the aliases before it."""
    items: list[Item] = []
    stars: list[str] = []
    aliases: dict[str, Value] = {}
    for node in select.expressions:
        seen = replace(scope, aliases=dict(aliases))
        with located(node):
            if isinstance(node, exp.Star) or (isinstance(node, exp.Column) and node.is_star):
                table = fold(node.text("table"))
                items += _star(node if isinstance(node, exp.Star) else node.this, table, seen)
                stars += [f"{alias}.*" for name, alias in scope.open.items() if table in ("", name)]
            elif isinstance(node, exp.Alias) and node.alias:
                value = expression(node.this, seen)
                items.append(Item(node.alias, value, aliased=True))
                aliases[fold(node.alias)] = value
            elif _columns_star(node):
                expanded = _for_each_column(node, seen)
                stars += [expanded.pop().value.sql] if scope.open else []
                items += expanded
            else:
                value = expression(node, seen)
                items.append(Item(_name(node, seen), value))
    return SelectList([item._replace(value=cast(item.value, item.value.type)) for item in items], stars, aliases)
