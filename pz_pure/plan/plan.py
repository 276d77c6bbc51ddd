"""The planner: Manifest -> Plan. A plan depends on no data, no state and no machine."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.endpoints import location
from pz_pure.compile.manifest import Check, Manifest, Node, Pipeline, SinkWrite, SourceLoad
from pz_pure.hidden import Hidden
from pz_pure.plan.budget import Budget, budget_for
from pz_pure.plan.following import Following, following
from pz_pure.plan.needs import Analysis, of_plain_copy
from pz_pure.plan.ordering import awaited_sinks
from pz_pure.plan.pushdown import Pushdown, pushdown_for
from pz_pure.problems import Problem, Problems, in_order, listed
from pz_pure.project.model import Capture, Feed, Incremental
from pz_pure.spec import Capability
from pz_pure.sqltext import fold

Strategy: TypeAlias = Literal[
    "native_scan", "native_copy", "arrow_stream", "duck_sql", "spark_scan", "spark_copy", "spark_sql"
]
DEEPEST_VIEW = 16


class Step(NamedTuple):
    node: Node
    strategy: Strategy
    reason: str
    pushdown: Pushdown = Pushdown()
    in_place: bool = False
    """A source whose files, if large, may be read where they are."""
    fuses: bool = False
    """Its only child reads all of it once and has as many rows, so it may stay a view and take the child's count."""
    partitions: int = 1
    follows: Following | None = None
    """A sink that may write, though not commit, while its source is still landing."""
    after: tuple[str, ...] = ()
    """The sinks that write what this source reads. It waits for those that are in the run."""

    @property
    def native(self) -> bool:
        """Whether its connector deals in SQL rather than in Arrow batches."""
        return self.strategy != "arrow_stream"


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    steps: Mapping[str, Step]
    budget: Budget


def _analyser(manifest: Manifest) -> Callable[[str], Analysis]:
    @cache
    def analysis_of(name: str) -> Analysis:
        work = manifest.nodes[name].work
        if not isinstance(work, Pipeline) or isinstance(work.sql, Hidden):
            return Analysis({}, None)
        if copy := of_plain_copy(work.sql):
            return copy
        from pz_pure.plan.analysis import analyse  # sqlglot takes a third of start-up, and some runs never need it.

        return analyse(work.sql)

    return analysis_of


def _written(manifest: Manifest) -> set[str]:
    sinks = [node.work for node in manifest.nodes.values() if isinstance(node.work, SinkWrite)]
    return {place.path for sink in sinks if (place := location(sink, manifest.connections[sink.connection]))}


def endpoint_steps(manifest: Manifest, names: Iterable[str]) -> Iterator[Step]:
    """The strategy and pushdown of just these sources and sinks, which takes far less analysis than a whole plan."""
    analysis_of, written = _analyser(manifest), _written(manifest)
    for node in (manifest.nodes[name] for name in names):
        if isinstance(node.work, SourceLoad):
            yield _source(node, node.work, manifest, analysis_of, written, [])
        elif isinstance(node.work, SinkWrite):
            yield _sink(node, node.work, manifest, [])


def plan(manifest: Manifest) -> Result[Plan, Problems]:
    found: list[Problem] = []
    analysis_of, written = _analyser(manifest), _written(manifest)
    steps: dict[str, Step] = {}
    views: dict[str, int] = {}
    awaited = awaited_sinks(manifest)
    for name, node in manifest.nodes.items():
        match node.work:
            case SourceLoad():
                step, after = _source(node, node.work, manifest, analysis_of, written, found), awaited.get(name, ())
                steps[name] = step._replace(reason=step.reason + f"; after {listed(after)}" * bool(after), after=after)
            case Pipeline(_, origin):
                depth = 1 + max((views.get(parent, 0) for parent in node.parents), default=0)
                free = origin.sidecar.materialization is None and not manifest.engine.always_stage
                fuses = free and depth <= DEEPEST_VIEW and len(node.parents) == 1
                row_wise = analysis_of(name).row_wise if fuses and len(manifest.children[name]) == 1 else None
                fuses = row_wise is not None and _child_reads_all(node, row_wise.returns, manifest, analysis_of)
                views[name] = depth if fuses or origin.sidecar.materialization == "view" else 0
                how = "table, or a view if its input is large" if fuses else origin.sidecar.materialization or "table"
                steps[name] = Step(node, "duck_sql", how, fuses=fuses)
            case Check(_, check):
                effects = {"block": "blocks the sinks below", "alarm": "fails the run", "warn": "only warns"}
                effects["quarantine"] = f"quarantines up to {check.max_rejects} rows"
                steps[name] = Step(node, "duck_sql", f"{check.type}; a failure {effects[check.on_fail]}")
            case SinkWrite():
                step = _sink(node, node.work, manifest, found)
                follows = following(node.work, manifest, lambda of: steps[of].strategy == "arrow_stream", analysis_of)
                reason = step.reason + "; may start while a large source lands" * bool(follows)
                steps[name] = step._replace(reason=reason, follows=follows)
    return Failure(in_order(found)) if found else Success(Plan(manifest, steps, budget_for(manifest)))


def _tier(
    work: SourceLoad | SinkWrite, native: Capability, arrow: Capability, manifest: Manifest, found: list[Problem]
) -> tuple[bool, str]:
    spec = manifest.connections[work.connection].spec
    if not spec.can(native):
        return False, f"{spec.name} streams Arrow batches"
    if not manifest.engine.force_universal:
        verb, errand = ("reads", "fetches") if isinstance(work, SourceLoad) else ("writes", "sends")
        what = f"{spec.name} itself" if spec.can(Capability.IN_PLACE) else f"what {spec.name} {errand}"
        return True, f"DuckDB {verb} {what}"
    if not spec.can(arrow):
        message = f"connector {spec.name} cannot stream Arrow batches"
        found.append(Problem(Code.NATIVE_ONLY, message, work.at, "remove engine.force_universal"))
    return False, "engine.force_universal is set"


def _sink(node: Node, sink: SinkWrite, manifest: Manifest, found: list[Problem]) -> Step:
    native, why = _tier(sink, Capability.NATIVE_COPY, Capability.ARROW_WRITE, manifest, found)
    return Step(node, "native_copy" if native else "arrow_stream", f"{why}; write={sink.write.strategy}")


def _source(
    node: Node,
    load: SourceLoad,
    manifest: Manifest,
    analysis_of: Callable[[str], Analysis],
    written: set[str],
    found: list[Problem],
) -> Step:
    connection, engine = manifest.connections[load.connection], manifest.engine
    native, why = _tier(load, Capability.NATIVE_SCAN, Capability.ARROW_READ, manifest, found)
    pushed = pushdown_for(node, manifest, analysis_of) if engine.pushdown else Pushdown()
    if not (native or connection.spec.can(Capability.COLUMN_PRUNING)):
        pushed = pushed._replace(columns=None)
    if not (native or connection.spec.can(Capability.PREDICATE_PUSHDOWN)):
        pushed = pushed._replace(predicate=None, whole_filter=False)
    sync, watched = load.read.sync, engine.watches_drift(load.read)
    # Drift is judged on all the columns. A feed's must be known on a day when it delivers nothing.
    # A change that leaves a filter must still arrive, and only the source knows its key. Which rows are rejected must
    # not depend on who reads them.
    if isinstance(sync, Capture) or node.quarantines:
        pushed = Pushdown()
    elif watched or (isinstance(sync, Feed) and load.read.contract is None):
        pushed = pushed._replace(columns=None)
    elif isinstance(sync, Incremental) and pushed.columns is not None:
        pushed = pushed._replace(columns=tuple(sorted({*pushed.columns, fold(sync.cursor)})))
    place = location(load, connection)
    in_place = (
        native
        and connection.spec.can(Capability.IN_PLACE)
        and not (engine.always_stage or sync or watched or node.quarantines)
        # The file is then read by other nodes, which the connection's cap does not count.
        and connection.max_concurrency is None
        and not any(isinstance(value, Hidden) for value in load.read.options.values.values())
        and not (place and any(_overlap(place.path, target) for target in written))
    )
    fuses = in_place and _child_reads_all(node, pushed.columns, manifest, analysis_of, filtered=pushed.whole_filter)
    shape = f"incremental cursor={sync.cursor}" if isinstance(sync, Incremental) else "feed" if sync else "full"
    shape = "cdc" if isinstance(sync, Capture) else shape
    reason = f"{why}; read={shape}" + ("; large files may stay in place" if in_place else "")
    reason += f"; quarantines up to {load.read.max_rejects} rows" * node.quarantines
    partitions = load.read.options.integer("partitions") or 1
    return Step(node, "native_scan" if native else "arrow_stream", reason, pushed, in_place, fuses, partitions)


def _overlap(read: str, written: str) -> bool:
    """Whether a sink could replace a file that a source reads. Only the text before any wildcard is compared."""
    first, second = (re.split(r"[*?[{]", path)[0] for path in (read, written))
    return first.startswith(second) or second.startswith(first)


def _child_reads_all(
    node: Node,
    columns: Iterable[str] | None,
    manifest: Manifest,
    analysis_of: Callable[[str], Analysis],
    filtered: bool = False,
) -> bool:
    """Whether the only child evaluates every row and column, so that it meets any error that a table would have.

    `columns` are the node's, if known. `filtered` says that its rows already pass the child's WHERE clause.
    """
    if len(below := manifest.children[node.name]) != 1:
        return False
    child = manifest.nodes[below[0]]
    match child.work:
        case SinkWrite():
            return len(child.parents) == 1
        case Pipeline(_, origin) if len(child.parents) == 1 and origin.sidecar.materialization != "view":
            needs, row_wise = analysis_of(child.name)
            if row_wise is None or node.name.lower() not in needs or (row_wise.filters and not filtered):
                return False
            used = needs[node.name.lower()][0].columns
            return row_wise.takes_all or bool(columns and used and used.issuperset(columns))
    return False
