"""What a retry runs, reuses and carries forward.

- A sink that committed is carried forward, by name or by target, whatever was edited since. No append is repeated.
- A sink that was delivering bit by bit goes on after its confirmed rows.
- Everything else that did not succeed runs, with what is above it.
- A source's table is reused only if it provably holds what is needed now.
- It is not reused above an unchanged gate that refused its rows, which could only refuse them again.
- If a source is extracted again, the sinks carried forward below it lack its new rows, so its state does not advance.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

from pz_pure.compile.manifest import Manifest, SinkWrite, SourceLoad
from pz_pure.options import Options, without_secrets
from pz_pure.plan.plan import Plan, Step
from pz_pure.plan.predicate import to_sql
from pz_pure.plan.selection import flows_of, with_ancestors
from pz_pure.run.journal import Intent, Record, Request, Staged
from pz_pure.run.results import Progress, Work
from pz_pure.state.advance import sinks_below
from pz_pure.state.entries import Payload

SPOOL = "spool"
"""In a run's directory, what its unfinished reads have fetched."""


class Resumption(NamedTuple):
    to_run: frozenset[str]
    done: Mapping[str, int] = {}
    """What is not run again, with its rows. The sinks among it are carried forward."""
    staged: Mapping[str, Staged] = {}
    """Sources whose tables, and whose progress, still hold."""
    reasons: Mapping[str, str] = {}
    """Why a source that had landed is extracted again."""
    absent: Mapping[str, str] = {}
    """Earlier sinks that are not selected now, with their targets. They may come back before the next retry."""
    doubts: Mapping[str, Intent] = {}
    """The commits among those that are still in doubt, and the commits to resume."""


def source_identity(step: Step, manifest: Manifest, resolved: Options) -> str:
    """The node's id, and the values from the environment that the id leaves out. Secrets stay out of this too."""
    load = step.node.work
    assert isinstance(load, SourceLoad)
    place = without_secrets(resolved, manifest.connections[load.connection].spec.connection)
    bounds = [getattr(load.read.sync, name, None) for name in ("floors", "ceilings")]
    real = json.dumps([step.node.id, place, load.read.options.values, bounds], sort_keys=True)
    return sha256(real.encode()).hexdigest()[:16]


def spool_name(identity: str, stored: Payload | None, request: Request) -> str:
    """A retry finds a failed read's spool only if the read and its state are still the same."""
    return sha256(json.dumps([identity, stored, request.full_refresh, request.cursor_range]).encode()).hexdigest()[:16]


def staged_entry(step: Step, run_id: str, identity: str, work: Work) -> Staged:
    predicate = step.pushdown.predicate
    return Staged(
        run_id,
        identity,
        work.rows,
        None if work.all_columns else step.pushdown.columns,
        predicate and to_sql(predicate),
        work.files,
        work.progress,
    )


def _obstacle(staged: Staged, step: Step, identity: str, stored: Payload | None) -> str | None:
    change = staged.progress and staged.progress.change
    if staged.identity != identity:
        return "its options have changed"
    if change and stored not in (change.expected, change.new):
        return "its state has changed"
    return shortfall(staged, step)


def shortfall(staged: Staged, step: Step) -> str | None:
    """What a staged source lacks of that which the step would stage."""
    now = staged_entry(step, "", "", Work())
    if staged.columns is not None and (now.columns is None or not set(now.columns) <= set(staged.columns)):
        return "more columns are needed now"
    return "other rows are needed now" if staged.predicate not in (None, now.predicate) else None


def resume(
    plan: Plan,
    selected: frozenset[str],
    earlier: Record,
    identities: Mapping[str, str],
    stored: Mapping[str, Payload | None],
    refresh: bool = False,
) -> Resumption:
    """`earlier.done` includes the doubtful commits that turned out to have happened. `stored` is by source."""
    nodes = plan.manifest.nodes

    def appended(name: str) -> bool:
        return isinstance(work := nodes[name].work, SinkWrite) and work.write.strategy == "append"

    finished = {name for name in selected if name in earlier.done and (not refresh or appended(name))}
    to_run = with_ancestors(plan.manifest, selected - finished)
    gates = sorted(name for name, node_id in earlier.blocked.items() if name in to_run and nodes[name].id == node_id)
    refused = {name: f"{gate} failed on its rows" for gate in gates for name in with_ancestors(plan.manifest, [gate])}
    staged, reasons = {}, {}
    for name, entry in earlier.staged.items():
        if name in selected:
            obstacle = _obstacle(entry, plan.steps[name], identities[name], stored.get(name)) or refused.get(name)
            if name in to_run and (refresh or obstacle):
                reasons[name] = obstacle or "--full-refresh is set"
            elif not (entry.progress and entry.progress.change) or stored.get(name) == entry.progress.change.expected:
                staged[name] = entry
            else:  # Its state has advanced already, or someone has set it.
                staged[name] = entry._replace(progress=entry.progress._replace(change=None))
    absent = {name: target for name, target in earlier.sinks.items() if name not in selected}
    done = {name: earlier.done[name] for name in sorted((finished - to_run) | (absent.keys() & earlier.done.keys()))}
    doubts = {
        name: intent
        for name, intent in earlier.intents.items()
        if name not in done and (name in absent or intent.confirmed is not None)
    }
    return Resumption(to_run, done, staged, reasons, absent, doubts)


def target_digest(target: str) -> str:
    return sha256(target.encode(errors="surrogateescape")).hexdigest()[:16]


def with_present_names(earlier: Record, targets: Mapping[str, str]) -> Record:
    """A sink that was renamed but writes to the same place is the same sink. `targets` are digests, by name."""
    present = {target: name for name, target in targets.items()}
    names = {name: present.get(target, name) for name, target in earlier.sinks.items() if name not in targets}
    return replace(
        earlier,
        sinks={names.get(name, name): target for name, target in earlier.sinks.items()},
        done={names.get(name, name): rows for name, rows in earlier.done.items()},
        intents={names.get(name, name): intent for name, intent in earlier.intents.items()},
    )


def first_record(
    run_id: str,
    request: Request,
    manifest: Manifest,
    selected: Collection[str],
    targets: Mapping[str, str],
    resumption: Resumption,
    retry_of: str | None,
) -> Record:
    """What a run's journal begins with."""
    flows = {
        name: number for number, flow in enumerate(flows_of(manifest)) for name in sorted(flow) if name in selected
    }
    sinks = {**resumption.absent, **{name: target for name, target in targets.items() if name in selected}}
    return Record(run_id, request, flows, sinks, retry_of, resumption.done, resumption.staged, resumption.doubts)


def progress_that_counts(manifest: Manifest, name: str, work: Work, resumption: Resumption) -> Progress | None:
    carried = (
        work.provenance != "reused" and not sinks_below(manifest, name).isdisjoint(resumption.done)
        if resumption.done
        else False
    )
    return work.progress._replace(change=None) if work.progress and carried else work.progress
