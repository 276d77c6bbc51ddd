"""A run's journal: what was asked for and what has happened, one line at a time, so that it survives a crash."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from pz_pure.codes import Code
from pz_pure.compile.manifest import Check
from pz_pure.document import Value, Written
from pz_pure.plan.selection import Selection
from pz_pure.run.results import Captured, FileIdentity, NodeResult, Progress
from pz_pure.state.entries import Change

VERSION = 1


class Request(NamedTuple):
    """All that `pz retry` must repeat. `variables` is the JSON of `--vars`."""

    verb: Literal["run", "test"]
    selection: Selection
    variables: str = "{}"
    full_refresh: bool = False
    cursor_range: tuple[str, str] | None = None
    backend: str | None = None
    """What `--backend` said."""


class Staged(NamedTuple):
    """A source that landed, with what it takes to prove that its table can be used again."""

    run_id: str
    identity: str
    rows: int
    columns: tuple[str, ...] | None
    predicate: str | None
    files: tuple[FileIdentity, ...]
    progress: Progress | None


class Intent(NamedTuple):
    """A sink was about to commit."""

    token: str
    rows: int
    appends: bool
    receipt: str | None = None
    """What the connector needs to find out later how the commit ended."""
    confirmed: int | None = None
    """Of a commit that can be resumed, the rows that the target has confirmed."""


@dataclass(frozen=True)
class Record:
    """A run as its journal tells it. A retry starts with what it inherits in `done`, `staged` and `intents`."""

    run_id: str
    request: Request
    selected: Mapping[str, int]
    """Each node with the number of its flow."""
    sinks: Mapping[str, str]
    """Each sink with a digest of where it writes."""
    retry_of: str | None = None
    done: Mapping[str, int] = field(default_factory=dict)
    """The rows of each node that succeeded."""
    staged: Mapping[str, Staged] = field(default_factory=dict)
    intents: Mapping[str, Intent] = field(default_factory=dict)
    inherited: frozenset[str] = frozenset()
    settled: tuple[str, ...] | None = None
    """The sources whose state is as far as this run took them. None until all that could be saved is."""
    damage: str | None = None
    blocked: Mapping[str, str] = field(default_factory=dict)
    """The id of each gate that refused its rows."""


def vars_json(value: "Value | Mapping[str, Value]") -> str:
    """JSON that keeps every digit of a long number."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{json.dumps(key)}:{vars_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(vars_json, value)) + "]"
    return value.text if isinstance(value, Written) else json.dumps(value)


def line(kind: Literal["begin", "done", "staged", "intent", "blocked", "finished"], *content: object) -> str:
    """It starts with a line break, so that a line torn by a full disk spoils only itself."""
    return "\n" + json.dumps([kind, *content], separators=(",", ":"))


def blocked_line(result: NodeResult) -> str:
    """Empty unless the node is a gate that refused its rows."""
    node, refused = result.node, result.error is not None and result.error.code is Code.CHECK_FAILED
    return (
        line("blocked", node.name, node.id)
        if refused and isinstance(node.work, Check) and node.work.check.gates
        else ""
    )


def begin_line(record: Record) -> str:
    inherited = dict(record.done), dict(record.staged), dict(record.intents)
    return line("begin", VERSION, record.request, record.selected, record.sinks, record.retry_of, *inherited)


def _staged(stored: Any) -> Staged:
    run_id, identity, rows, columns, predicate, files, progress = stored
    made = progress and Progress(progress[0] and Change(*progress[0]), *progress[1:4])
    if made and (captured := (*progress, None)[4]):
        made = made._replace(captured=Captured(tuple(captured[0]), *captured[1:]))
    kept = None if columns is None else tuple(columns)
    return Staged(run_id, identity, rows, kept, predicate, tuple(FileIdentity(*file) for file in files), made)


def parse_journal(run_id: str, text: str) -> Record:
    """The first line is written whole or not at all, so a journal without it is damaged. A later line may be torn."""
    entries = []
    for content in text.split("\n"):
        with suppress(ValueError):
            entries.append(json.loads(content))
    damaged = Record(run_id, Request("run", Selection()), {}, {}, damage=f"the journal of run {run_id} is damaged")
    try:
        if entries[0][:2] != ["begin", VERSION]:
            return replace(damaged, damage=f"a newer pz made run {run_id}") if entries[0][0] == "begin" else damaged
        return _record(run_id, entries)
    except (ValueError, LookupError, TypeError):
        return damaged


def _record(run_id: str, entries: list[Any]) -> Record:
    request, selected, sinks, retry_of, done, staged, intents = entries[0][2:]
    verb, (names, selector, everything, *more), variables, refresh, span, *backend = request
    changed = tuple((ref, tuple(nodes)) for refs in more for ref, nodes in refs)
    inherited, kinds = frozenset(done), {"done": done, "staged": staged, "intent": intents, "blocked": {}}
    for kind, *content in entries[1:]:
        if kind in kinds:
            kinds[kind][content[0]] = content[1]
    return Record(
        run_id,
        Request(
            verb,
            Selection(tuple(names), selector, everything, changed),
            variables,
            refresh,
            span and (span[0], span[1]),
            *backend,
        ),
        dict(selected),
        dict(sinks),
        retry_of,
        done,
        {name: _staged(stored) for name, stored in staged.items()},
        {name: Intent(*stored) for name, stored in intents.items() if name not in done},
        inherited,
        tuple(entries[-1][1]) if entries[-1][0] == "finished" else None,
        blocked=kinds["blocked"],
    )
