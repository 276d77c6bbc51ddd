"""Which sinks may write while their source is still landing, and the query that gives them the rows so far."""

from collections.abc import Callable
from typing import NamedTuple

from pz_pure.compile.manifest import Manifest, Pipeline, SinkWrite, SourceLoad
from pz_pure.plan.needs import Analysis
from pz_pure.spec import Capability
from pz_pure.sqltext import fold, identifier, staged, subquery, tokens


class Following(NamedTuple):
    source: str
    pipelines: tuple[tuple[str, str], ...]
    """From the top: each one's name, and its SQL with its input named bare."""

    def sql(self, test: str) -> str:
        """What the last pipeline makes of the source's rows that pass the test."""
        steps = [(self.source, f"FROM {staged(self.source)} WHERE {test}"), *self.pipelines]
        named = ", ".join(f"{identifier(name)} AS {subquery(sql)}" for name, sql in steps)
        return f"WITH {named} FROM {identifier(steps[-1][0])}"


def following(
    sink: SinkWrite, manifest: Manifest, streams: Callable[[str], bool], analysis_of: Callable[[str], Analysis]
) -> Following | None:
    """Row-wise pipelines give the same rows piece by piece. A merge needs all its rows to pick the winners, as
    `evolve` does to pick the types, and an incremental read or a quarantine drops some after they have landed."""
    spec, engine, write = manifest.connections[sink.connection].spec, manifest.engine, sink.write
    if engine.always_stage or engine.node_timeout_ms or not spec.can(Capability.EARLY_WRITE):
        return None
    if write.strategy == "merge" or write.schema_policy == "evolve":
        return None
    chain, node = [], manifest.nodes[sink.pipeline]
    while isinstance(node.work, Pipeline) and len(node.parents) == 1 and not node.quarantines:
        chain.append((node.name, node.work.sql, node.parents[0]))
        node = manifest.nodes[node.parents[0]]
    if not isinstance(node.work, SourceLoad) or node.work.read.sync or node.quarantines or not streams(node.name):
        return None
    pipelines = []
    for name, sql, parent in reversed(chain):
        if analysis_of(name).row_wise is None or (bare := _unqualified(sql, parent)) is None:
            return None
        pipelines.append((name, bare))
    return Following(node.name, tuple(pipelines))


def _unqualified(sql: str, table: str) -> str | None:
    """None unless the SQL names the staging table just once."""
    words = list(tokens(sql))
    found = [
        (schema.start, name.start)
        for schema, dot, name in zip(words, words[1:], words[2:], strict=False)
        if [fold(word.text.strip('"')) for word in (schema, dot, name)] == ["staging", ".", fold(table)]
    ]
    return sql[: found[0][0]] + sql[found[0][1] :] if len(found) == 1 else None
