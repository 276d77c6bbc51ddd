"""The output columns of the nodes that a change touches. Binding is slow, so it ends where the change does."""

import re
from collections.abc import Callable, Mapping
from typing import TypeAlias

from pz_pure.artifacts.outline import Columns, Entry, Outline
from pz_pure.compile.graph import reachable
from pz_pure.plan.needs import of_plain_copy
from pz_pure.review.diff.changes import Version, classify, inputs
from pz_pure.run.rehearsal import columns_depend_on_data
from pz_pure.sqltext import named_tables, tokens

Bind: TypeAlias = Callable[[str, Mapping[str, Columns]], Columns | str]
"""A query's columns, given those of the staging tables that it names. Text says why it does not bind."""
_Found: TypeAlias = Columns | str | None


def with_outputs(base: Outline, head: Outline, bind: Bind) -> tuple[Version, Version]:
    bound: dict[object, _Found] = {}
    old, new = _Side(base, bind, bound), _Side(head, bind, bound)
    differing: set[str] = set()
    for name, change in classify(base, head).items():
        shows = change != "downstream" or not differing.isdisjoint(head[name].parents)
        if shows and _listed(old.of(name)) != _listed(new.of(name)):
            differing.add(name)
    return old.version(), new.version()


def _listed(found: _Found) -> object:
    return list(found.items()) if isinstance(found, Mapping) else found


class _Side:
    def __init__(self, outline: Outline, bind: Bind, bound: dict[object, _Found]) -> None:
        self._outline, self._bind, self._bound = outline, bind, bound
        self._rank = {name: rank for rank, name in enumerate(outline)}
        self._tables = {name.lower(): name for name in outline}
        self._found: dict[str, _Found] = {}

    def version(self) -> Version:
        columns = {name: found for name, found in self._found.items() if isinstance(found, Mapping)}
        errors = {name: found for name, found in self._found.items() if isinstance(found, str)}
        return Version(self._outline, columns, errors)

    def of(self, name: str) -> _Found:
        if name in self._outline and name not in self._found:
            missing = reachable([name], lambda each: (p for p in self._outline[each].parents if p not in self._found))
            for each in sorted(missing, key=self._rank.__getitem__):
                self._found[each] = self._columns(self._outline[each])
        return self._found.get(name)

    def _known(self, name: str) -> Columns | None:
        return found if isinstance(found := self._found.get(name), Mapping) else None

    def _columns(self, entry: Entry) -> _Found:
        if entry.kind in ("source_load", "check") or entry.options is None:
            return entry.contract
        if entry.sql is None or (len(entry.parents) == 1 and of_plain_copy(entry.sql)):
            return next(map(self._known, inputs(entry, self._outline)), None)
        if columns_depend_on_data(entry.sql):
            return None
        read = {name: self._known(self._tables.get(name, name)) for name in sorted(named_tables(entry.sql))}
        typed = {name: columns for name, columns in read.items() if columns and all(columns.values())}
        key = (entry.sql, *((name, *columns.items()) for name, columns in typed.items()))
        if key not in self._bound:
            self._bound[key] = _bound(entry.sql, typed, self._bind) if len(typed) == len(read) else _names(entry.sql)
        return self._bound[key]


def _bound(sql: str, tables: Mapping[str, Columns], bind: Bind) -> _Found:
    """An outline has `${NAME}` for a value from the environment. Only what holds for a number and a text is known."""
    if (number := _standing_in(sql, "1")) == sql:
        found = bind(sql, tables)
        return _names(sql) if isinstance(found, str) and "${" in found else found
    first, second = bind(number, tables), bind(_standing_in(sql, "'1'"), tables)
    if isinstance(first, str) or isinstance(second, str) or list(first) != list(second):
        return _names(sql)
    return {name: kind if kind == second[name] else None for name, kind in first.items()}


def _standing_in(sql: str, value: str) -> str:
    """`sql` with `value` for each `${NAME}` outside quotes."""
    if "${" not in sql:
        return sql
    bare = {token.start for token in tokens(sql) if token.text == "$"}
    return re.sub(r"\$\{\w+\}", lambda found: value if found.start() in bare else found[0], sql)


def _names(sql: str) -> Columns | None:
    """What a query returns whatever it reads, if it writes out each column's name."""
    from sqlglot import exp

    from pz_pure.plan.analysis import parse

    tree = parse(_standing_in(sql, "1"))
    while isinstance(tree, exp.SetOperation) and not tree.args.get("by_name"):
        tree = tree.this
    if not isinstance(tree, exp.Select):
        return None
    for item in tree.expressions:
        if (
            not isinstance(item, exp.Alias | exp.Column)
            or item.is_star
            or item.find(exp.Columns, exp.Explode, exp.Unnest)
        ):
            return None
    return dict.fromkeys(item.alias_or_name for item in tree.expressions)
