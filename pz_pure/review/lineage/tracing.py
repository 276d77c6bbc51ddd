"""The part of a project's lineage that lies above and below a node, or a column."""

from collections.abc import Iterable, Iterator

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Check, Manifest
from pz_pure.problems import Problem, Problems, suggest
from pz_pure.review.lineage.model import OTHERS, Input, Lineage, Table
from pz_pure.review.lineage.project import lineage_of
from pz_pure.sqltext import fold

Key = tuple[str, str]
"""A node, and the folded name of one of its columns."""


def trace(manifest: Manifest, node: str | None = None, column: str | None = None) -> Result[Lineage, Problems]:
    """A source also answers to `connection.entity`, and a check stands for its pipeline."""
    names = {load.key: name for name, load in manifest.sources(manifest.nodes).items()}
    names |= {name: n.work.pipeline if isinstance(n.work, Check) else name for name, n in manifest.nodes.items()}
    start = node and names.get(node, node)
    whole = lineage_of(manifest, (start, column) if start and column else None)
    if start is not None and start not in whole:
        hint = suggest(start, [*whole, *names], "see `pz ls`")
        return Failure((Problem(Code.NO_MATCH, f"no node is named '{node}'", None, hint),))
    if column is None:
        return Success(whole if start is None else _around_node(whole, start))
    tables = list(whole.values()) if start is None else [whole[start]]
    if keys := [(table.name, fold(column)) for table in tables if column and fold(column) in table.columns]:
        return Success(_around_columns(whole, keys))
    known = (each.name for table in tables for each in table.columns.values() if each.name != OTHERS)
    message = f"{start} has no column '{column}'" if start else f"no node is known to have a column '{column}'"
    return Failure((Problem(Code.NO_SUCH_COLUMN, message, whole[start].at if start else None, suggest(column, known)),))


def _around_node(whole: Lineage, start: str) -> Lineage:
    children: dict[str, list[str]] = {name: [] for name in whole}
    for table in whole.values():
        for parent in table.parents:
            children[parent].append(table.name)
    kept = reachable([start], lambda name: whole[name].parents) | reachable([start], children.__getitem__)
    return {name: table for name, table in whole.items() if name in kept}


def above(whole: Lineage, start: Iterable[Key]) -> set[Key]:
    """These columns, and those that their values come from."""
    found = set(start)
    pending = list(found)
    while pending:
        node, column = pending.pop()
        fresh = set(keys_of(whole, whole[node].columns[column].inputs)) - found
        found |= fresh
        pending += fresh
    return found


def keys_of(whole: Lineage, inputs: Iterable[Input]) -> Iterator[Key]:
    named = ((each.node, fold(each.column)) for each in inputs if each.column is not None)
    return (key for key in named if key[1] in whole[key[0]].columns)


def _around_columns(whole: Lineage, start: list[Key]) -> Lineage:
    upstream, downstream = above(whole, start), set(start)
    touched = {node for node, _ in start}

    def uses(each: Input) -> bool:
        return each.node in touched if each.column is None else (each.node, fold(each.column)) in downstream

    kept: dict[str, Table] = {}
    for name, table in whole.items():
        if reached := [(name, key) for key, column in table.columns.items() if any(map(uses, column.inputs))]:
            downstream.update(reached)
            touched.add(name)
        columns = {k: column for k, column in table.columns.items() if (name, k) in upstream or (name, k) in downstream}
        rows = table.rows if any((name, key) in upstream for key in columns) else tuple(filter(uses, table.rows))
        if columns or rows:
            kept[name] = table._replace(columns=columns, rows=rows)
    return kept
