"""GROUP BY. The groups are a subquery, whose columns then stand for the keys and aggregates in the other clauses."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlglot import exp

from pz_pure.spark.conditions import group_key
from pz_pure.spark.parsing import bare
from pz_pure.spark.refusals import Refused, only, shown
from pz_pure.spark.scopes import Field, Gathered, occurrences, reads
from pz_pure.spark.values import SELECT, Value

_SETS: dict[type[exp.Expr], str] = {exp.Rollup: "ROLLUP", exp.Cube: "CUBE", exp.GroupingSets: "GROUPING SETS"}


class Groups(NamedTuple):
    keys: list[str]
    clause: str
    total: bool = False
    """Whether one of several grouping sets is empty."""


def plain_groups(values: Sequence[Value]) -> Groups:
    # Spark would take an integer for a position.
    keys = list(dict.fromkeys(group_key(each) if "`" in each.sql else "TRUE" for each in values))
    return Groups([each for each in keys if each != "TRUE"], ", ".join(keys))


def groups(group: exp.Expr, key: Callable[[exp.Expr], Value]) -> Groups:
    only(group, "expressions")
    if not any(type(each) in _SETS or isinstance(each, exp.Tuple) for each in group.expressions):
        return plain_groups([key(each) for each in group.expressions])
    keys: list[str] = []

    def spelled(node: exp.Expr, bracketed: bool = False) -> str:
        if type(node) in _SETS or isinstance(node, exp.Tuple):
            if isinstance(node, exp.Tuple) and any(type(e) in (*_SETS, exp.Tuple) for e in node.expressions):
                raise Refused(f"the nested grouping {shown(node)}", "list the sets in GROUPING SETS")
            parts = (spelled(each, isinstance(node, exp.GroupingSets)) for each in node.expressions)
            return f"{_SETS.get(type(node), '')}({', '.join(parts)})"
        if "`" not in (sql := group_key(key(node))):
            raise Refused(f"the constant {shown(node)} in grouping sets", "leave it out")
        keys.append(sql)
        return f"({sql})" if bracketed else sql

    def can_be_empty(node: exp.Expr) -> int:
        if isinstance(node, exp.GroupingSets):
            return sum(map(can_be_empty, node.expressions))
        return int(type(node) in _SETS or (isinstance(node, exp.Tuple) and not node.expressions))

    parts = [f"GROUPING SETS({spelled(e)})" if isinstance(e, exp.Tuple) else spelled(e) for e in group.expressions]
    empties = [can_be_empty(bare(each)) for each in group.expressions]
    if not keys or max(empties) > 1:
        raise Refused(shown(group), "have at most one empty grouping set, beside others")
    return Groups(list(dict.fromkeys(keys)), ", ".join(parts), all(empties))


def grouped(source: str, groups: Groups, gathered: Gathered) -> str:
    """The FROM clause that has one row for each group."""
    named = [f"{sql} AS k{at}" for at, sql in enumerate(groups.keys, 1)]
    named += [f"{sql} AS {name}" for sql, name in gathered.aggregates.items()]
    sql = f"{SELECT}{', '.join(named) or 'count(1)'}{source}" + (f"\nGROUP BY {groups.clause}" if groups.clause else "")
    if groups.total:
        # Over no rows, Spark leaves out the grand total.
        totals = ("1Y" if each.startswith("grouping(") else each for each in gathered.aggregates)
        row = ", ".join([*["NULL"] * len(groups.keys), *totals])
        sql += f"\nUNION ALL\n{SELECT}{row}{source}\nHAVING count(1) = 0"
    return f"\nFROM ({sql}) AS {gathered.alias}"


def over_groups(groups: Groups, gathered: Gathered, fields: Sequence[Field]) -> Callable[[str], str]:
    """Rewrites an expression to read the groups."""
    keys = occurrences(groups.keys)

    def rewritten(sql: str) -> str:
        sql = keys.sub(lambda found: f"{gathered.alias}.k{groups.keys.index(found[0]) + 1}", sql)
        if loose := reads(sql, fields):
            raise Refused(f"the column '{loose.name}' outside GROUP BY", "group by it, or aggregate it")
        return sql

    return rewritten
