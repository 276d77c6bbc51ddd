"""The entries of stored state, and the files that hold them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.problems import Place, Problem, Problems
from pz_pure.state.marks import CURSOR_TYPES, Mark, mark_of

VERSION = 1
Scope: TypeAlias = Literal["watermarks", "sync-state", "schemas"]
Payload: TypeAlias = str
"""One entry, as canonical JSON. A store keeps it without looking inside."""
Columns: TypeAlias = tuple[tuple[str, str], ...]
_SECTIONS = {"watermarks": "watermarks", "sync-state": "syncState", "schemas": "schemas"}
FULL_SCHEMA = "full"
"""The `hintsHash` of a baseline: pz judges drift before any pushdown."""


class RowSet(NamedTuple):
    """Enough to tell whether a set of rows is the one that was seen before."""

    rows: int = 0
    digest: str = "0"


class Watermark(NamedTuple):
    """`mark` is None if only unordered rows have been seen. A row set is None if it is unknown."""

    cursor: str
    type: str
    mark: Mark | None
    run_id: str
    ties: RowSet | None = None
    unordered: RowSet | None = None
    columns: Columns = ()
    """Of a read with no contract, the types that its rows have shown."""
    rejected: tuple[str, ...] = ()
    """Digests of the quarantined rows that the next read will meet again."""

    @property
    def payload(self) -> Payload:
        entry: dict[str, object] = {"cursor": self.cursor, "type": self.type, "value": self.mark and self.mark.text}
        sets = {name: rows._asdict() for name, rows in (("ties", self.ties), ("unordered", self.unordered)) if rows}
        more = {"columns": columns_json(self.columns), "rejected": " ".join(self.rejected)}
        return json.dumps(entry | {"runId": self.run_id} | sets | {key: value for key, value in more.items() if value})


class Token(NamedTuple):
    token: str
    run_id: str
    columns: Columns = ()
    sinks: tuple[str, ...] = ()
    """Of a change-captured read, a digest of each sink that has had its snapshot."""

    @property
    def payload(self) -> Payload:
        more = {"columns": columns_json(self.columns), "sinks": self.sinks}
        return json.dumps(
            {"token": self.token, "runId": self.run_id, **{key: value for key, value in more.items() if value}}
        )


def columns_json(columns: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "type": kind} for name, kind in columns]


class Baseline(NamedTuple):
    columns: Columns
    run_id: str
    hints: str = FULL_SCHEMA

    @property
    def payload(self) -> Payload:
        return json.dumps({"columns": columns_json(self.columns), "hintsHash": self.hints, "runId": self.run_id})


class Change(NamedTuple):
    """A compare-and-swap. None is the absence of an entry."""

    scope: Scope
    key: str
    expected: Payload | None
    new: Payload | None


def _texts(entry: Any, *keys: str) -> list[str]:
    if not all(isinstance(entry[key], str) for key in keys):
        raise ValueError(f"{', '.join(keys)} must be text")
    return [entry[key] for key in keys]


def _columns(stored: Any) -> Columns:
    return tuple((name, kind) for name, kind in (_texts(column, "name", "type") for column in stored))


def watermark_of(payload: Payload) -> Watermark:
    entry = json.loads(payload)
    cursor, kind, run_id = _texts({"runId": "manual", **entry}, "cursor", "type", "runId")
    if kind not in CURSOR_TYPES:
        raise ValueError(f"unknown cursor type {kind!r}")
    ties, unordered = (RowSet(**entry[name]) if name in entry else None for name in ("ties", "unordered"))
    columns, rejected = _columns(entry.get("columns", ())), tuple(entry.get("rejected", "").split())
    if entry["value"] is None and unordered:
        return Watermark(cursor, kind, None, run_id, ties, unordered, columns, rejected)
    if (mark := mark_of(_texts(entry, "value")[0], kind)) is None:
        raise ValueError(f"the value is not a {kind}")
    return Watermark(cursor, kind, mark, run_id, ties, unordered, columns, rejected)


def token_of(payload: Payload) -> Token:
    entry = json.loads(payload)
    token, run_id = _texts(entry, "token", "runId")
    return Token(token, run_id, _columns(entry.get("columns", ())), tuple(entry.get("sinks", ())))


def baseline_of(payload: Payload) -> Baseline:
    entry = json.loads(payload)
    return Baseline(_columns(entry["columns"]), *_texts(entry, "runId", "hintsHash"))


_CHECKS = {"watermarks": watermark_of, "sync-state": token_of, "schemas": baseline_of}
_CORRUPTIONS = (ValueError, KeyError, TypeError, AttributeError, RecursionError)


def _cause(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def checked(scope: Scope, key: str, stored: str) -> Payload | Problem:
    """One entry from a remote store, in the form that compares equal however the store spaced it."""
    try:
        _CHECKS[scope](stored)
    except _CORRUPTIONS as error:
        hint = f"mend or delete the entry in scope {scope} of the store; without it, the source is read from the start"
        return Problem(Code.BAD_STATE, f"the state of {key} is corrupt: {_cause(error)}", None, hint)
    return json.dumps(json.loads(stored))


def _distinct(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return dict(pairs)


def parse_state(scope: Scope, content: bytes, file: str) -> Result[dict[str, Payload], Problems]:
    """Anything short of a whole, known file is a failure. Read as empty, it would load everything again."""
    try:
        document = json.loads(content, object_pairs_hook=_distinct)
        if document["version"] != VERSION:
            message = f"the state has format version {document['version']}, and this pz reads only {VERSION}"
            return Failure((Problem(Code.BAD_STATE, message, Place(file), "upgrade pz"),))
        payloads = {key: json.dumps(entry) for key, entry in document[_SECTIONS[scope]].items()}
        for payload in payloads.values():
            _CHECKS[scope](payload)
    except _CORRUPTIONS as error:
        cause = _cause(error)
        then = {
            "watermarks": "set each watermark with `pz state set` (run_results.json has the last values), or load"
            " everything again with `pz run --full-refresh`",
            "sync-state": "load everything again with `pz run --full-refresh`",
            "schemas": "the next run stores new baselines",
        }
        hint = f"restore the file from a backup; or move it away, and {then[scope]}"
        return Failure((Problem(Code.BAD_STATE, f"the state is corrupt: {cause}", Place(file), hint),))
    return Success(payloads)


def state_text(scope: Scope, payloads: Mapping[str, Payload]) -> str:
    entries = {key: json.loads(payloads[key]) for key in sorted(payloads)}
    return json.dumps({"version": VERSION, _SECTIONS[scope]: entries}, indent=2, ensure_ascii=False) + "\n"
