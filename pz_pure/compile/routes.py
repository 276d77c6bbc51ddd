"""Whether a change-captured source's deletes can follow the pipelines down to a merge, and how its keys get there.

They can if each output row depends on one source row, and each merge key is a source column, renamed or cast.
"""

from collections.abc import Mapping
from typing import NamedTuple

from sqlglot import exp

from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import KeyOrigin, Node, Pipeline
from pz_pure.plan.analysis import keeps_rows, parse
from pz_pure.sqltext import fold

_MIXING = {"group": "groups rows", "having": "groups rows", "qualify": "ranks rows", "distinct": "has DISTINCT"}
_MIXING |= {"limit": "has a LIMIT", "offset": "has an OFFSET", "sample": "samples rows", "pivots": "pivots rows"}


class Untraceable(Exception):
    """Its text says why. It never leaves the core."""


class Mixing(Untraceable):
    """The output would be wrong even without deletes."""


def trace(nodes: Mapping[str, Node], source: str, pipeline: str, key: str) -> KeyOrigin:
    """Raises Untraceable."""
    fed = {fold(name): name for name in reachable([pipeline], lambda each: nodes[each].parents)}
    fed = {folded: name for folded, name in fed.items() if source in reachable([name], lambda n: nodes[n].parents)}
    origin = KeyOrigin(fold(key), ())
    while pipeline != source:
        work = nodes[pipeline].work
        tree = parse(work.sql) if isinstance(work, Pipeline) else None
        try:
            if tree is None:
                raise Untraceable("is SQL that pz cannot analyse")
            table, origin = _Query(fed, {}).follow(tree, origin)
        except Untraceable as error:
            raise type(error)(f"pipeline '{pipeline}' {error}") from None
        pipeline = fed[table]
    return origin


class _Query(NamedTuple):
    fed: Mapping[str, str]
    """The staging tables that hold the source's changes, by folded name."""
    ctes: "Mapping[str, tuple[_Query, exp.Expr]]"

    def _readers(self, node: exp.Expr) -> list[exp.Table]:
        return [table for table in node.find_all(exp.Table) if self._is_fed(table)]

    def _is_fed(self, table: exp.Table) -> bool:
        if not table.db and (cte := self.ctes.get(fold(table.name))):
            return bool(cte[0]._readers(cte[1]))
        return fold(table.db) == "staging" and fold(table.name) in self.fed

    def _inside(self, select: exp.Select) -> "_Query":
        scope = self
        for cte in select.ctes:
            if cte.alias_column_names:
                raise Untraceable(f"renames the columns of '{cte.alias}' by position")
            scope = scope._replace(ctes={**scope.ctes, fold(cte.alias): (scope, cte.this)})
        return scope

    def follow(self, tree: exp.Expr, origin: KeyOrigin) -> tuple[str, KeyOrigin]:
        """The staging table that the column comes from, and what it is there."""
        select = tree.unnest()
        if not isinstance(select, exp.Select):
            raise Untraceable("combines queries with UNION, EXCEPT or the like")
        scope, parts = self._inside(select), [p for p in select.iter_expressions() if not isinstance(p, exp.With)]
        own = (node for part in parts for node in part.walk(prune=lambda each: isinstance(each, exp.Query)))
        reasons = [reason for clause, reason in _MIXING.items() if select.args.get(clause)]
        reasons += ["has an aggregate or a window"] * any(isinstance(node, exp.AggFunc | exp.Window) for node in own)
        if reasons:
            raise Mixing(f"{reasons[0]}, so one row's output depends on others")
        relations = [part.this for part in parts if isinstance(part, exp.From | exp.Join)]
        reading = [relation for relation in relations if scope._readers(relation)]
        if len(reading) != 1 or sum(len(scope._readers(part)) for part in parts) != len(scope._readers(reading[0])):
            raise Untraceable("does not read the changes exactly once, in its FROM clause")
        (relation,) = reading
        if not keeps_rows(relation, select) or any(
            join.side in ("RIGHT", "FULL") for join in select.args.get("joins") or ()
        ):
            raise Untraceable("has a join that keeps rows which the changes do not match")
        if relation.alias_column_names or relation.args.get("sample") or relation.args.get("pivots"):
            raise Untraceable("samples, pivots or renames its input by position")
        origin = _selected(select, fold(relation.alias_or_name), relation is relations[0], origin)
        if not isinstance(relation, exp.Table):
            return scope.follow(relation, origin)
        if not relation.db:
            outer, body = scope.ctes[fold(relation.name)]
            return outer.follow(body, origin)
        return fold(relation.name), origin


def _selected(select: exp.Select, relation: str, is_first: bool, origin: KeyOrigin) -> KeyOrigin:
    name = origin.column
    stars = [
        item.this if isinstance(item, exp.Column) else item
        for item in select.expressions
        if item.is_star and fold(getattr(item, "table", "")) in ("", relation)
    ]
    changed = [item for star in stars for key in ("replace", "rename") for item in star.args.get(key) or ()]
    item = next((item for item in (*select.expressions, *changed) if fold(item.output_name) == name), None)
    if item is None:
        # Of two columns with one name, the first keeps it.
        leading = next((item for item in select.expressions if item.is_star), None)
        if stars and (fold(leading.table) == relation if isinstance(leading, exp.Column) else is_first):
            return origin
        if stars:
            raise Untraceable(f"has a * that may take '{name}' from another table")
        raise Untraceable(f"returns no column '{name}' of the changes")
    value, casts = item.unalias().unnest(), origin.casts
    while type(value) is exp.Cast:
        value, casts = value.this.unnest(), (value.to.sql("duckdb"), *casts)
    if not isinstance(value, exp.Column) or fold(value.table) not in ("", relation):
        raise Untraceable(f"does not take '{name}' straight from a column of the changes")
    return KeyOrigin(fold(value.name), casts)
