"""One SELECT, in up to three layers: the groups, the expressions, and what must wait for the window functions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from pz_pure.columns.types import Column
from pz_pure.spark.aggregates import ORDER_MATTERS
from pz_pure.spark.conditions import condition, group_key, sort_key
from pz_pure.spark.expressions import expression
from pz_pure.spark.grouping import Groups, grouped, groups, over_groups, plain_groups
from pz_pure.spark.naming import distinct_names
from pz_pure.spark.ordering import Key, key
from pz_pure.spark.parsing import bare, whole_number
from pz_pure.spark.refusals import Refused, located, only, shown
from pz_pure.spark.relations import from_clause
from pz_pure.spark.scopes import Gathered, Query, Scope, reads
from pz_pure.spark.select_list import SelectList, select_list
from pz_pure.spark.types import quoted
from pz_pure.spark.values import OPEN, RANGES, SELECT, Value
from pz_pure.sqltext import fold

_CLAUSES = ("expressions", "distinct", "from_", "joins", "where", "group", "having", "qualify", "windows")
TAIL = ("order", "limit", "offset")


def _positional(node: exp.Expr, selected: SelectList) -> Value | None:
    if (place := whole_number(node)) is None:
        return None
    if selected.open:
        return Value(str(place), OPEN)
    if not 0 < place <= len(selected.items):
        raise Refused(f"the position {place}", f"use 1 to {len(selected.items)}")
    return selected.items[place - 1].value


def _output_first(node: exp.Expr, selected: SelectList, scope: Scope) -> Value:
    """In ORDER BY and DISTINCT ON, a bare name is first that of a selected column."""
    if isinstance(column := bare(node), exp.Column) and not column.table:
        named = [item for item in selected.items if fold(item.name) == fold(column.name)]
        if chosen := [item for item in named if item.aliased][-1:] or named:
            return chosen[0].value
    return _positional(node, selected) or expression(node, scope)


def order_keys(node: exp.Expr, selected: SelectList, scope: Scope) -> list[Key]:
    if not (order := node.args.get("order")):
        return []
    only(order, "expressions")
    first = order.expressions[0]
    if isinstance(first.this, exp.Var) and first.this.name.upper() == "ALL":
        return [key(first, item.value) for item in selected.items] or [key(first, Value("ALL", OPEN))]
    return [key(each, _output_first(each.this, selected, scope)) for each in order.expressions]


def limits(node: exp.Expr) -> str:
    sql = ""
    for word in ("limit", "offset"):
        if clause := node.args.get(word):
            only(clause, "expression")
            count = whole_number(clause.expression)
            if count is None or count not in RANGES["INTEGER"]:
                raise Refused(shown(clause), "write a whole number below 2147483648")
            sql += f"\n{word.upper()} {count}"
    return sql


def _groups(select: exp.Expr, selected: SelectList, scope: Scope, gathered: Gathered) -> Groups:
    group = select.args.get("group")
    if not group:
        return plain_groups([])
    if group.args.get("all"):
        values = [item.value for item in selected.items if f"{gathered.alias}.a" not in item.value.sql]
        return plain_groups([each for each in values if reads(each.sql, scope.fields) or each.type == OPEN])
    with located(group):
        return groups(group, lambda node: _positional(node, selected) or expression(node, scope))


def _test(select: exp.Expr, clause: str, scope: Scope) -> str | None:
    return condition(expression(select.args[clause].this, scope)) if select.args.get(clause) else None


def _where(test: str | None) -> str:
    return f"\nWHERE {test}" if test else ""


def select(node: exp.Expr, outside: Scope) -> Query:
    only(node, *_CLAUSES, *TAIL, "with_")
    relation, gathered = from_clause(node, outside), Gathered(outside.statement.alias("grouped"))
    windows = {fold(each.name): each for each in node.args.get("windows") or ()}
    selected = select_list(node, replace(relation.seen_from(outside), windows=windows, gathered=gathered))
    rows = replace(relation.seen_from(outside), aliases=selected.aliases)
    scope = replace(rows, windows=windows, gathered=gathered)
    where, by = _test(node, "where", rows), _groups(node, selected, rows, gathered)
    # In HAVING an alias hides a column, unless that column is a key.
    keyed = {fold(each.name) for each in rows.fields if each.value.sql in by.keys}
    having = _test(node, "having", replace(scope, aliases_first=frozenset(selected.aliases) - keyed))
    qualify, order = _test(node, "qualify", scope), order_keys(node, selected, scope)
    if (first_of := _first_of_each(node, selected, scope, order)) and qualify:
        raise Refused("DISTINCT ON with QUALIFY", "move one of them into a CTE")

    source = f"\nFROM {relation.sql}" if relation.sql else ""
    is_grouped = bool(by.clause or gathered.aggregates or having)
    if gathered.unnested:
        if is_grouped or gathered.windows or len(gathered.unnested) > 1 or gathered.unnested.keys() & {where}:
            raise Refused("unnest() beside another, a group or a window", "unnest in a CTE first")
        [(items, alias)] = gathered.unnested.items()
        source = f"{source or f'{chr(10)}FROM (SELECT 1)'}\nLATERAL VIEW explode({items}) {alias} AS `item`"
    source += _where(where)
    if not is_grouped:
        return _layered(node, selected, source, qualify or first_of, order, str, outside)
    rewrite = over_groups(by, gathered, () if outside.statement.provisional else rows.fields)
    source = grouped(source, by, gathered) + _where(having and rewrite(having))
    return _layered(node, selected, source, qualify or first_of, order, rewrite, outside)


def _first_of_each(node: exp.Expr, selected: SelectList, scope: Scope, order: Sequence[Key]) -> str | None:
    """DISTINCT ON, as a test."""
    distinct = node.args.get("distinct")
    if not (distinct and (on := distinct.args.get("on"))):
        return None
    if not order:
        raise Refused("DISTINCT ON without an order", ORDER_MATTERS)
    keys = ", ".join(group_key(_output_first(each, selected, scope)) for each in on.expressions or [on.this])
    sorting = ", ".join(f"{sort_key(each.value)} {each.direction}" for each in order)
    if " OVER (" in keys + sorting:
        raise Refused("DISTINCT ON by a window function", "compute the window function in a CTE first")
    return f"(row_number() OVER (PARTITION BY {keys} ORDER BY {sorting}) = 1)"


def _layered(
    node: exp.Expr,
    selected: SelectList,
    source: str,
    test: str | None,
    order: Sequence[Key],
    rewrite: Callable[[str], str],
    scope: Scope,
) -> Query:
    values = [item.value for item in selected.items]
    names = distinct_names(item.name for item in selected.items)
    distinct = "DISTINCT " if node.args.get("distinct") and not node.args["distinct"].args.get("on") else ""
    shown_sql = [group_key(each) if distinct else each.sql for each in values]
    hidden = [each.value for each in order if each.value.sql not in shown_sql or each.value.type.children]
    if distinct and not scope.statement.provisional and any(each.sql not in shown_sql for each in hidden):
        raise Refused("SELECT DISTINCT ordered by what it does not select", "select that too")
    if distinct and any(each.type.children for each in hidden):
        raise Refused("SELECT DISTINCT ordered by a list or struct", "move the DISTINCT into a CTE")
    if test or (hidden and not scope.statement.provisional):
        inner = list(dict.fromkeys([*shown_sql, *(each.sql for each in hidden), *([test] if test else [])]))
        alias = scope.statement.alias("computed")
        listed = [*selected.open, *(f"{rewrite(sql)} AS c{at}" for at, sql in enumerate(inner, 1))]
        source = f"\nFROM ({SELECT}{', '.join(listed)}{source}) AS {alias}"

        def rewrite(sql: str) -> str:
            return f"{alias}.c{inner.index(sql) + 1}"

        source += _where(test and rewrite(test))
    sorting = [
        f"{sort_key(Value(rewrite(each.value.sql), each.value.type))} {each.direction}"
        if each.value in hidden
        else f"{shown_sql.index(each.value.sql) + 1} {each.direction}"
        for each in order
    ]
    listed = [
        *selected.open,
        *(f"{rewrite(sql)} AS {quoted(name)}" for sql, name in zip(shown_sql, names, strict=True)),
    ]
    sql = SELECT + distinct + ",\n".join(listed) + source + (f"\nORDER BY {', '.join(sorting)}" if sorting else "")
    columns = tuple(Column(name, each.type) for name, each in zip(names, values, strict=True))
    return Query(sql + limits(node), columns, bool(selected.open))
