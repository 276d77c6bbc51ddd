"""A compiled pipeline, taken apart into the ephemeral pipelines that were inlined in it and its own query."""

from collections.abc import Iterator
from typing import NamedTuple

from pz_pure.compile.calls import cte_name
from pz_pure.compile.manifest import Node, Pipeline
from pz_pure.hidden import show
from pz_pure.project.model import PipelineFile
from pz_pure.sqltext import named_tables, rejects_table, tokens


class Piece(NamedTuple):
    origin: PipelineFile
    sql: str
    """As artifacts show it."""
    parents: tuple[str, ...]


def pieces(node: Node, pipeline: Pipeline) -> Iterator[Piece]:
    """The pipeline itself comes last."""
    sql, parents = str(show(pipeline.sql)), node.parents
    theirs: set[str] = set()
    for ephemeral in pipeline.inlined:
        body, sql = _first_cte(sql, cte_name(ephemeral.name))
        named = _nodes_named(body)
        theirs |= named
        yield Piece(ephemeral, body, tuple(parent for parent in parents if parent.lower() in named))
    if pipeline.inlined:
        theirs -= _nodes_named(sql)
        own = [parent for parent in parents if parent.lower() not in theirs]
        parents = tuple(sorted([*own, *(ephemeral.name for ephemeral in pipeline.inlined)]))
    yield Piece(pipeline.origin, sql, parents)


def _nodes_named(sql: str) -> set[str]:
    return {table.removeprefix(rejects_table("")) for table in named_tables(sql)}


def _first_cte(sql: str, name: str) -> tuple[str, str]:
    """Its body, and the query without it. This undoes `inline`."""
    opening = f" {name} AS (\n"
    start = sql.index(opening)
    rest, depth = sql[start + len(opening) :], 1
    for word in tokens(rest):
        depth += (word.text == "(") - (word.text == ")")
        if not depth:
            body, after = rest[: word.start].strip(), rest[word.end :]
            return body, sql[:start] + after[1:] if after.startswith(",") else after.lstrip()
    return rest, sql
