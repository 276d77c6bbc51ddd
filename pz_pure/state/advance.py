"""State advances last, and only past rows that every sink has."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from hashlib import sha256

from pz_pure.codes import Code
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Manifest, SinkWrite, SourceLoad
from pz_pure.options import Options
from pz_pure.problems import Problem
from pz_pure.project.model import Capture, Incremental, Read
from pz_pure.run.results import NodeResult, Progress
from pz_pure.spec import Capability
from pz_pure.state.entries import FULL_SCHEMA, Baseline, Change, Payload, Scope, Token, baseline_of
from pz_pure.state.marks import parse_mark


def sinks_below(manifest: Manifest, name: str) -> set[str]:
    """In the whole graph, whatever is selected."""
    below = reachable([name], manifest.children.__getitem__)
    return {each for each in below if isinstance(manifest.nodes[each].work, SinkWrite)}


def advance(manifest: Manifest, progress: Mapping[str, Progress], committed: Collection[str]) -> dict[str, Change]:
    """By source, the state that may be stored. A source with no sink stays put, so that one added later gets all."""
    return {
        name: made.change
        for name, made in sorted(progress.items())
        if made.change and (sinks := sinks_below(manifest, name)) and sinks.issubset(committed)
    }


def followers(manifest: Manifest, source: str, selected: Collection[str], targets: Mapping[str, str]) -> dict[str, str]:
    """The selected sinks below a source, each with a digest of what makes it need a snapshot of its own."""
    sinks = {name: manifest.nodes[name].work for name in sorted(sinks_below(manifest, source).intersection(selected))}
    return {
        name: sha256(json.dumps([targets[name], sink.write.keys, sink.write.on_delete]).encode()).hexdigest()[:16]
        for name, sink in sinks.items()
        if isinstance(sink, SinkWrite)
    }


def newcomers(sinks: Mapping[str, str], token: Token | None) -> list[str]:
    """Those of a captured source's followers that lack the rows from before its token, and so need a new snapshot."""
    return [name for name, digest in sinks.items() if token and digest not in token.sinks]


def claims(manifest: Manifest, selected: Collection[str], targets: Mapping[str, str]) -> dict[str, str]:
    """What no other run may work on at the same time, each with its name for messages."""
    keys = {f"state {load.key}": load.key for load in manifest.sources(selected).values() if load.read.sync}
    return keys | {f"sink {target}": name for name, target in targets.items() if name in selected}


def scopes_needed(manifest: Manifest, selected: Collection[str]) -> set[Scope]:
    loads = manifest.sources(selected).values()
    scopes = {scope for load in loads if (scope := scope_of(load))}
    if any(manifest.engine.watches_drift(load.read) for load in loads):
        scopes.add("schemas")
    return scopes


def scope_of(load: SourceLoad) -> Scope | None:
    return None if load.read.sync is None else "watermarks" if isinstance(load.read.sync, Incremental) else "sync-state"


def first_baselines(results: Iterable[NodeResult], stored: Mapping[str, Payload], run_id: str) -> Iterator[Change]:
    """Columns seen for the first time become the baseline, unless no row showed their types."""
    for result in results:
        if isinstance(load := result.node.work, SourceLoad) and result.work.observed and result.work.rows:
            before = stored.get(load.key)
            if before is None or baseline_of(before).hints != FULL_SCHEMA:
                yield Change("schemas", load.key, before, Baseline(result.work.observed, run_id).payload)


def range_problems(manifest: Manifest, selected: Collection[str], ends: tuple[str, str]) -> list[Problem]:
    """`--from` and `--to` deliver rows again, which only a merge absorbs."""
    first, last = map(parse_mark, ends)
    if not first or not last or first.is_time != last.is_time or first.value > last.value:
        hint = "give two numbers, or two dates or UTC times such as 2026-08-30T11:04:00Z, the lower one first"
        return [Problem(Code.BAD_STATE_VALUE, "--from and --to are not a range of cursor values", None, hint)]
    loads = {name: load for name, load in manifest.sources(selected).items() if load.read.sync}
    found = []
    if not any(scope_of(load) == "watermarks" for load in loads.values()):
        found.append(
            Problem(Code.USAGE, "--from and --to need a source with a cursor", None, "select an incremental flow")
        )
    for name, load in loads.items():
        if scope_of(load) != "watermarks":
            found.append(
                Problem(Code.USAGE, f"{load.key} has no cursor to apply the range to", load.at, "leave it out")
            )
        for sink in sorted(sinks_below(manifest, name).intersection(selected)):
            if isinstance(work := manifest.nodes[sink].work, SinkWrite) and work.write.strategy != "merge":
                message = f"{sink} is not a merge, so it would get the range a second time"
                found.append(Problem(Code.BAD_PAIRING, message, work.at, "leave it out with --select"))
    return found


def claimed_by_others(wanted: Mapping[str, str], others: Mapping[str, list[str]]) -> dict[str, str]:
    return {wanted[claim]: other for other, claims in others.items() for claim in claims if claim in wanted}


def captured_reads(manifest: Manifest, stored: Mapping[str, Payload]) -> dict[str, SourceLoad]:
    """With the reads that have left the project while their tokens, and so their slots, remain."""
    loads = {
        load.key: load for load in manifest.sources(manifest.nodes).values() if isinstance(load.read.sync, Capture)
    }
    for key in sorted(stored.keys() - loads.keys()):
        name, _, entity = key.partition(".")
        if name in manifest.connections and manifest.connections[name].spec.can(Capability.CHANGE_CAPTURE):
            loads[key] = SourceLoad(name, entity, Read(None, Options()), manifest.connections[name].options.doc.at)
    return loads
