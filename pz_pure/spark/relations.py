"""The FROM clause."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from sqlglot import exp

from pz_pure.columns.types import Column
from pz_pure.problems import suggest
from pz_pure.spark.conditions import compare, condition
from pz_pure.spark.expressions import expression
from pz_pure.spark.functions import scalar
from pz_pure.spark.naming import distinct_names
from pz_pure.spark.nested import item_type
from pz_pure.spark.parsing import bare
from pz_pure.spark.refusals import Refused, located, only, shown
from pz_pure.spark.scopes import Field, Query, Scope, reads
from pz_pure.spark.subqueries import check_correlation
from pz_pure.spark.types import quoted
from pz_pure.spark.values import SELECT, Value
from pz_pure.sqltext import fold


class Relation(NamedTuple):
    sql: str
    fields: Sequence[Field]
    open: Mapping[str, str]
    lateral: bool = False

    def seen_from(self, scope: Scope) -> Scope:
        return replace(scope, fields=self.fields, open=self.open)


_EMPTY = Relation("", (), {})


def renamed(columns: Sequence[Column], alias: exp.Expr | None) -> tuple[Column, ...]:
    """By the list in `AS t(a, b)`."""
    given = [each.name for each in alias.args.get("columns") or ()] if alias else []
    names = distinct_names([*given, *(each.name for each in columns[len(given) :])])
    return tuple(Column(name, each.type) for name, each in zip(names, columns, strict=False))


def _table(node: exp.Table, scope: Scope) -> Query:
    only(node, "this", "db", "alias")
    if not isinstance(node.this, exp.Identifier):
        raise Refused(f"the table function {shown(node.this)}", "read it as a source")
    statement, name = scope.statement, fold(node.name)
    if not node.db and name in scope.ctes:
        return scope.ctes[name]
    spelled = next((each for each in statement.tables if fold(each) == name), None)
    if spelled is None or fold(node.db) not in ("", "staging"):
        hint = suggest(node.name, statement.tables, "read it through source() or ref()")
        raise Refused(f"the table {shown(node)}", hint)
    columns = statement.tables[spelled]
    statement.provisional |= columns is None
    return Query(statement.spell(spelled), tuple(columns or ()), columns is None)


def _listed(source: exp.Expr) -> exp.Expr | None:
    """The list whose elements are the rows of a table function."""
    if isinstance(source, exp.Unnest) and len(source.expressions) == 1:
        only(source, "expressions", "alias")
        return bare(source.expressions[0])
    call = source.args.get("this")
    if (
        isinstance(source, exp.Table)
        and isinstance(call, exp.Anonymous)
        and fold(call.name) in ("range", "generate_series")
    ):
        only(source, "this", "alias")
        return call
    return None


def _item(node: exp.Expr, scope: Scope, earlier: Relation) -> Relation:
    if isinstance(node, exp.Lateral):
        only(node, "this", "alias")
    alias, source = node.args.get("alias"), node.this if isinstance(node, exp.Lateral) else node
    alias = alias or source.args.get("alias")
    beside = earlier.seen_from(scope)
    if listed := _listed(source):
        items = expression(listed, beside)
        column = alias.name if alias else "unnest" if isinstance(source, exp.Unnest) else fold(listed.name)
        query = Query(f"({SELECT}explode({items.sql}) AS {quoted(column)})", (Column(column, item_type(items)),))
    elif isinstance(source, exp.Table):
        query = _table(source, scope)
    else:
        query = scope.statement.query(source, Scope(scope.statement, scope.ctes, beside))
        check_correlation(source, query.sql, beside)
        query = query._replace(sql=f"({query.sql})")
    name = alias.name if alias else source.name if isinstance(source, exp.Table) else "unnamed_subquery"
    spark = scope.statement.alias(name)
    fields = [
        Field(fold(name), new.name, Value(f"{spark}.{quoted(old.name)}", old.type))
        for old, new in zip(query.columns, renamed(query.columns, alias), strict=True)
    ]
    lateral = bool(reads(query.sql, earlier.fields) or (listed and earlier.open))
    sql = f"{'LATERAL ' * (lateral and bool(earlier.sql))}{query.sql} AS {spark}"
    return Relation(sql, fields, {fold(name): spark} if query.open else {}, lateral)


def _shared(join: exp.Join, left: Relation, right: Relation) -> list[str]:
    if not join.method:
        return [each.name for each in join.args.get("using") or ()]
    theirs = {fold(each.name) for each in right.fields}
    return [each.name for each in left.fields if not each.merged and fold(each.name) in theirs]


def _join(left: Relation, join: exp.Join, scope: Scope, earlier: Relation) -> Relation:
    only(join, "this", "on", "using", "side", "kind", "method")
    if join.method not in ("", "NATURAL") or join.kind not in ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI"):
        raise Refused(f"{join.method or join.kind} JOIN", "use a plain join, with QUALIFY to pick one match")
    right = _item(join.this, scope, _beside(earlier, left))
    filtering = join.kind in ("SEMI", "ANTI")
    if (filtering and join.side) or (right.lateral and (filtering or join.side in ("RIGHT", "FULL"))):
        raise Refused(shown(join))
    both = _beside(left, right)
    tests = [condition(expression(on, both.seen_from(scope)))] if (on := join.args.get("on")) else []
    fields = list(both.fields)
    for name in _shared(join, left, right):
        one, other = (replace(side.seen_from(scope), outer=None).find("", name) for side in (left, right))
        if not (one and other):
            raise Refused(f"USING ({name})", "name a column that both sides have")
        tests.append(compare("=", one.value, other.value).sql)
        kept = other if join.side == "RIGHT" else one
        value = scalar("coalesce", one.value, other.value) if join.side == "FULL" else kept.value
        place = fields.index(one) if one in fields else 0
        fields = [each._replace(merged=True) if each in (one, other) else each for each in fields]
        fields.insert(place, Field("", kept.name, value))
    if not tests and join.kind != "CROSS" and not both.open and not _is_comma(join):
        raise Refused("a join without a condition", "add ON or USING")
    words = f"LEFT {join.kind}" if filtering else join.side or ("INNER" if tests else "CROSS")
    sql = f"{left.sql}\n{words} JOIN {right.sql}" + (f" ON {' AND '.join(tests)}" if tests else "")
    return left._replace(sql=sql) if filtering else Relation(sql, fields, both.open)


def _is_comma(join: exp.Join) -> bool:
    return not any(join.args.get(key) for key in ("on", "using", "side", "kind", "method"))


def _beside(left: Relation, right: Relation) -> Relation:
    return Relation(f"{left.sql},{right.sql}".strip(","), [*left.fields, *right.fields], {**left.open, **right.open})


def from_clause(select: exp.Expr, scope: Scope) -> Relation:
    """A comma binds more loosely than JOIN."""
    if not select.args.get("from_"):
        return _EMPTY
    chains: list[list[exp.Join]] = [[exp.Join(this=select.args["from_"].this.copy())]]
    for join in select.args.get("joins") or ():
        chains.append([join]) if _is_comma(join) else chains[-1].append(join)

    def chained(earlier: Relation, chain: list[exp.Join]) -> Relation:
        with located(chain[0]):
            only(chain[0], "this")
            joined = first = _item(chain[0].this, scope, earlier)
        for join in chain[1:]:
            with located(join):
                if first.lateral and earlier.sql and join.side in ("RIGHT", "FULL"):
                    raise Refused(f"{join.side} JOIN after a lateral item", "move the lateral item into a CTE")
                joined = _join(joined, join, scope, earlier)
        # Without a RIGHT or FULL join, the brackets make no difference, and would hide tables from a lateral item.
        grouped = any(join.side in ("RIGHT", "FULL") for join in chain)
        sql = f"{earlier.sql}\nCROSS JOIN {f'({joined.sql})' if grouped else joined.sql}"
        return _beside(earlier, joined)._replace(sql=sql) if earlier.sql else joined

    return reduce(chained, chains, _EMPTY)
