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
from pz_pure.document import Entries
from pz_pure.problems import Place, Problem, Problems, listed
from pz_pure.project import settings
from pz_pure.project.load import NO_PROJECT
from pz_pure.project.yaml_text import parse_yaml
from pz_pure.state import edits
from pz_pure.state.drift import Drift, drift
from pz_pure.state.edits import Edit
from pz_pure.state.entries import Baseline, Change, Payload, Token, Watermark, baseline_of, token_of, watermark_of
from pz_shell.store.history import results
from pz_shell.store.locks import live_runs
from pz_shell.store.runs import timestamp
from pz_shell.store.state import STATE, LocalState, StateStore

_AUDIT = STATE / "audit.jsonl"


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


def store_of(project: Path) -> Result[StateStore, Problems]:
    if not (project / settings.FILE).is_file():
        return Failure((NO_PROJECT,))
    doc = parse_yaml(
        settings.FILE, (project / settings.FILE).read_text(encoding="utf-8-sig", errors="replace")
    ).value_or(None)
    entry = doc.find("state") if isinstance(doc, Entries) else None
    own = entry.value if entry and isinstance(entry.value, Entries) else Entries(Place(settings.FILE))
    found = settings.state_problems(own, os.environ)
    return Failure(tuple(found)) if found else Success(LocalState(project))


def _history(project: Path, key: str) -> list[Recorded]:
    """The watermark that each run's read arrived at, newest first. A run that failed did not store it."""
    name, found = source_table(*key.partition(".")[::2]), []
    for run in results(project):
        for node in run["nodes"]:
            if node["name"] == name and "watermark" in node:
                with suppress(ValueError, KeyError):
                    mark = watermark_of(json.dumps({**node["watermark"], "runId": run["runId"]}))
                    found.append(Recorded(run["runId"], run["status"], run["startedAt"], mark))
    return found


def _audit(project: Path, key: str) -> list[Mapping[str, str]]:
    lines = (project / _AUDIT).read_bytes().splitlines() if (project / _AUDIT).exists() else []
    found = []
    for line in reversed(lines):
        with suppress(ValueError, AttributeError):  # A torn line.
            found += [entry] if (entry := json.loads(line)).get("key") == key else []
    return found


def show(project: Path, key: str | None = None) -> Result[Shown, Problems]:
    def shown(marks: Mapping[str, Payload], tokens: Mapping[str, Payload]) -> Result[Shown, Problems]:
        history, audit = (_history(project, key), _audit(project, key)) if key else ([], [])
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

    return Result.do(
        value
        for store in store_of(project)
        for marks in store.read("watermarks")
        for tokens in store.read("sync-state")
        for value in shown(marks, tokens)
    )


def _idle(live: Mapping[str, object]) -> Result[None, Problems]:
    message = f"run {listed(sorted(live))} is live"
    return Failure((Problem(Code.RUN_IS_LIVE, message, None, "wait for it to end"),)) if live else Success(None)


def _propose(project: Path, edit: Callable[[Mapping[str, Payload]], Result[Edit, Problems]]) -> Result[Edit, Problems]:
    def idle(store: StateStore) -> Result[StateStore, Problems]:
        with live_runs(project) as live:
            return _idle(live).map(lambda _: store)

    return store_of(project).bind(idle).bind(lambda store: store.read("watermarks")).bind(edit)


def propose_set(
    project: Path, key: str, value: str, cursor: str | None = None, kind: str | None = None
) -> Result[Edit, Problems]:
    return _propose(project, lambda stored: edits.set_value(key, stored, value, cursor, kind))


def propose_clear(project: Path, key: str) -> Result[Edit, Problems]:
    return _propose(project, lambda stored: edits.clear(key, stored))


def propose_rollback(project: Path, key: str, run_id: str) -> Result[Edit, Problems]:
    recorded = next((each.watermark for each in _history(project, key) if each.run_id == run_id), None)
    return _propose(project, lambda stored: edits.rollback(key, stored, run_id, recorded))


def apply(project: Path, edit: Edit, reason: str | None = None) -> Result[None, Problems]:
    """It fails if a run is live, or if the watermark has changed since the edit was proposed."""

    def audited(_: None) -> None:
        with (project / _AUDIT).open("ab+") as file:
            torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            file.write(b"\n" * bool(torn) + edit.audit_line(timestamp(), reason).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    with live_runs(project) as live:
        return _idle(live).bind(lambda _: store_of(project)).bind(lambda store: store.swap(edit.change)).map(audited)


def accept_schemas(project: Path, keys: Sequence[str] = ()) -> Result[dict[str, tuple[Drift, ...]], Problems]:
    """The columns that each source showed last become its baseline. Returns what changed."""

    def accept(store: StateStore, stored: Mapping[str, Payload]) -> Result[dict[str, tuple[Drift, ...]], Problems]:
        wanted = {source_table(*key.partition(".")[::2]): key for key in keys or stored}
        latest: dict[str, Baseline] = {}
        for run in results(project):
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
                if isinstance(result := store.swap(Change("schemas", key, stored.get(key), observed.payload)), Failure):
                    return Failure(result.failure())
                accepted[key] = changes
        return Success(accepted)

    return Result.do(
        value for store in store_of(project) for stored in store.read("schemas") for value in accept(store, stored)
    )
