"""`state` and `schema accept`. They read no more of a project than its state settings, so they work on a broken one."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.calls import source_table
from pz_pure.problems import Problem, Problems, listed
from pz_pure.state import edits
from pz_pure.state.drift import Drift, drift
from pz_pure.state.edits import Edit
from pz_pure.state.entries import Baseline, Change, Token, Watermark, baseline_of, token_of, watermark_of
from pz_shell.api.compiling import Workspace
from pz_shell.api.stores import using_store, when_idle
from pz_shell.store.history import results
from pz_shell.store.local import LocalStore
from pz_shell.store.runs import timestamp

_AUDIT = "audit.jsonl"


class Recorded(NamedTuple):
    run_id: str
    status: str
    started_at: str
    watermark: Watermark


class Shown(NamedTuple):
    watermarks: Mapping[str, Watermark]
    tokens: Mapping[str, Token]
    history: tuple[Recorded, ...]
    edits: tuple[Mapping[str, str], ...]


def _history(store: LocalStore, key: str) -> list[Recorded]:
    """The watermark that each run's read arrived at, newest first. A run that failed did not store it."""
    name, found = source_table(*key.partition(".")[::2]), []
    for run in results(store):
        for node in run["nodes"]:
            if node["name"] == name and "watermark" in node:
                with suppress(ValueError, KeyError):
                    mark = watermark_of(json.dumps({**node["watermark"], "runId": run["runId"]}))
                    found.append(Recorded(run["runId"], run["status"], run["startedAt"], mark))
    return found


def _audit(file: Path, key: str) -> list[Mapping[str, str]]:
    lines = file.read_bytes().splitlines() if file.exists() else []
    found = []
    for line in reversed(lines):
        with suppress(ValueError, AttributeError):  # A torn line.
            found += [entry] if (entry := json.loads(line)).get("key") == key else []
    return found


def show(workspace: Workspace, key: str | None = None) -> Result[Shown, Problems]:
    def shown(store: LocalStore) -> Result[Shown, Problems]:
        marks, tokens = store.read("watermarks"), store.read("sync-state")
        history, audit = (_history(store, key), _audit(store.home.state / _AUDIT, key)) if key else ([], [])
        if key and key not in marks and key not in tokens and not history and not audit:
            return Failure((edits.no_such_key(key, {**marks, **tokens}),))
        return Success(
            Shown(
                {name: watermark_of(payload) for name, payload in sorted(marks.items()) if key in (None, name)},
                {name: token_of(payload) for name, payload in sorted(tokens.items()) if key in (None, name)},
                tuple(history),
                tuple(audit),
            )
        )

    return using_store(workspace, shown)


def _propose(workspace: Workspace, edit: Callable[[LocalStore], Result[Edit, Problems]]) -> Result[Edit, Problems]:
    return using_store(workspace, lambda store: when_idle(store, lambda: edit(store)))


def propose_set(
    workspace: Workspace, key: str, value: str, cursor: str | None = None, kind: str | None = None
) -> Result[Edit, Problems]:
    return _propose(workspace, lambda store: edits.set_value(key, store.read("watermarks"), value, cursor, kind))


def propose_clear(workspace: Workspace, key: str) -> Result[Edit, Problems]:
    return _propose(workspace, lambda store: edits.clear(key, store.read("watermarks")))


def propose_rollback(workspace: Workspace, key: str, run_id: str) -> Result[Edit, Problems]:
    def edit(store: LocalStore) -> Result[Edit, Problems]:
        recorded = next((each.watermark for each in _history(store, key) if each.run_id == run_id), None)
        return edits.rollback(key, store.read("watermarks"), run_id, recorded)

    return _propose(workspace, edit)


def apply(workspace: Workspace, edit: Edit, reason: str | None = None) -> Result[None, Problems]:
    """It fails if a run is live, or if the watermark has changed since the edit was proposed."""

    def audited(store: LocalStore) -> Result[None, Problems]:
        store.swap(edit.change)
        store.home.state.mkdir(parents=True, exist_ok=True)
        with (store.home.state / _AUDIT).open("ab+") as file:
            torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            file.write(b"\n" * bool(torn) + edit.audit_line(timestamp(), reason).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        return Success(None)

    return using_store(workspace, lambda store: when_idle(store, lambda: audited(store)))


def accept_schemas(workspace: Workspace, keys: Sequence[str] = ()) -> Result[dict[str, tuple[Drift, ...]], Problems]:
    """The columns that each source showed last become its baseline. Returns what changed."""

    def accept(store: LocalStore) -> Result[dict[str, tuple[Drift, ...]], Problems]:
        stored = store.read("schemas")
        wanted = {source_table(*key.partition(".")[::2]): key for key in keys or stored}
        latest: dict[str, Baseline] = {}
        for run in results(store):
            for node in (node for node in run["nodes"] if node["name"] in wanted and "observed_schema" in node):
                latest.setdefault(
                    wanted[node["name"]], baseline_of(json.dumps({**node["observed_schema"], "runId": run["runId"]}))
                )
            if len(latest) == len(wanted):
                break
        if unknown := [key for key in keys if key not in latest]:
            hint = "set `on_source_drift` to warn or fail, and run; a source with a contract has no baseline"
            return Failure((Problem(Code.NOTHING_OBSERVED, f"no run has observed {listed(unknown)}", None, hint),))
        accepted = {}
        for key, observed in sorted(latest.items()):
            if changes := drift(baseline_of(stored[key]).columns if key in stored else (), observed.columns):
                store.swap(Change("schemas", key, stored.get(key), observed.payload))
                accepted[key] = changes
        return Success(accepted)

    return using_store(workspace, accept)
