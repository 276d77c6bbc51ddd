"""State, claims and runs in a database, over one connection. The server frees its locks when that connection ends."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice

from pz_connectors.abi import ConnectorError
from pz_connectors.databases.link import Link, Rows
from pz_pure.artifacts.events import RunEvent, event_json
from pz_pure.codes import Code
from pz_pure.problems import Problem
from pz_pure.project.environments import stored_name
from pz_pure.project.state import InDatabase
from pz_pure.state.advance import claimed_by_others
from pz_pure.state.entries import Change, Payload, Scope
from pz_shell.store.home import Home
from pz_shell.store.local import LocalStore, Mirror, StoreError, conflict
from pz_shell.store.remote import check_lengths, payload_of
from pz_shell.store.runs import timestamp
from pz_shell.store.tables import LONGEST_KEY, LONGEST_PROJECT, MIGRATIONS, VERSION_TABLE, Tables

_LOCK_SECONDS, _RUNS_AT_ONCE, _MOST_EVENTS = 30, 200, 1000


def store_error(error: ConnectorError, mask: Callable[[str], str], code: Code = Code.STORE_FAILED) -> StoreError:
    unreachable = error.error.code is Code.NO_CONNECTION
    hint = "check the state's connection and its grants"
    hint += "; if `schema` has other tables of these names, choose another" * (code is Code.STORE_VERSION)
    return StoreError(
        Problem(Code.STORE_UNREACHABLE if unreachable else code, f"the state store: {mask(str(error))}", None, hint)
    )


class DatabaseStore(LocalStore):
    def __init__(self, home: Home, name: str, backend: InDatabase, link: Link, mask: Callable[[str], str]) -> None:
        super().__init__(home)
        name = stored_name(name, home.env)
        self._backend, self._link, self._mask = backend, link, mask
        self.tables = Tables(link.dialect, backend.schema, name)
        self._turn = threading.RLock()
        self._own: str | None = None
        check_lengths([name], LONGEST_PROJECT)
        for sql in link.dialect.staying_connected:
            self.rows(sql)
        if self._version() != len(MIGRATIONS):
            self._migrate()

    def rows(self, sql: str) -> Rows:
        with self._turn:
            try:
                return self._link.rows(sql)
            except ConnectorError as error:
                raise store_error(error, self._mask) from None

    def commit(self, *statements: str, code: Code = Code.STORE_FAILED) -> None:
        dialect = self._link.dialect
        with self._turn:
            try:
                self._link.run(*dialect.begin, *statements, dialect.commit)
            except ConnectorError as error:
                with suppress(ConnectorError):
                    self._link.run("ROLLBACK")
                raise store_error(error, self._mask, code) from None

    def _lock(self, *name: str, release: bool = False) -> bool:
        return bool(self.rows(self._link.dialect.lock(json.dumps([self._backend.schema, *name]), release))[0][0])

    @contextmanager
    def _locked(self, *name: str) -> Iterator[None]:
        deadline = time.monotonic() + _LOCK_SECONDS
        while not self._lock(*name):
            if time.monotonic() > deadline:
                raise StoreError(
                    Problem(Code.STORE_LOCKED, "another pz is holding up the state store", None, "try again")
                )
            time.sleep(0.02)
        try:
            yield
        finally:
            with suppress(StoreError):
                self._lock(*name, release=True)

    def _version(self) -> int:
        if (VERSION_TABLE,) not in self.rows(self._link.dialect.tables_in(self._backend.schema)):
            return 0
        found = self.rows(f"SELECT version FROM {self.tables.name(VERSION_TABLE)}")
        if len(found) != 1 or not 0 < (found[0][0] or 0) <= len(MIGRATIONS):
            message = f"the state store has version {found and found[0][0]}, and this pz knows up to {len(MIGRATIONS)}"
            raise StoreError(Problem(Code.STORE_VERSION, message, None, "upgrade pz"))
        return int(found[0][0])

    def _migrate(self) -> None:
        dialect, schema = self._link.dialect, self._backend.schema
        with self._locked("migration"):
            if (version := self._version()) < len(MIGRATIONS):
                create = [] if self.rows(dialect.has_schema(schema)) else [dialect.create_schema(schema) or ""]
                self.commit(*create, *self.tables.migrating(version), code=Code.STORE_VERSION)

    def read(self, scope: Scope) -> Mapping[str, Payload]:
        entries = self.rows(self.tables.select("state_key, payload", "state", scope=scope))
        return {key: payload_of(scope, key, stored) for key, stored in entries}

    def swap(self, change: Change) -> None:
        tables, entry = self.tables, {"scope": change.scope, "state_key": change.key}
        self.check_keys([change.key])
        with self._locked(tables.project, "state"):
            found = self.rows(tables.select("payload", "state", **entry))
            if (payload_of(change.scope, change.key, found[0][0]) if found else None) != change.expected:
                raise conflict(change)
            new = (
                [tables.insert("state", {**entry, "payload": change.new, "updated_at": timestamp()})]
                if change.new
                else []
            )
            self.commit(tables.delete("state", **entry), *new)

    def check_keys(self, keys: Iterable[str]) -> None:
        check_lengths(keys, LONGEST_KEY)

    @contextmanager
    def live_runs(self) -> Iterator[dict[str, list[str]]]:
        tables, live = self.tables, {}
        with self._locked(tables.project, "live"):
            for run_id, claims in self.rows(tables.select("run_id, claims", "live_runs")):
                if run_id != self._own and self._lock(tables.project, "run", run_id):
                    self._lock(tables.project, "run", run_id, release=True)
                    self.commit(tables.delete("live_runs", run_id=run_id))
                else:
                    live[run_id] = json.loads(claims)
            yield live

    @contextmanager
    def claiming(self, run_id: str, wanted: Mapping[str, str]) -> Iterator[dict[str, str]]:
        """Also on this machine, where the run has its directory."""
        tables = self.tables
        with self.live_runs() as others:
            if not (taken := claimed_by_others(wanted, others)):
                self._lock(tables.project, "run", run_id)
                self.commit(tables.insert("live_runs", {"run_id": run_id, "claims": json.dumps(sorted(wanted))}))
                self._own = run_id
        try:
            with nullcontext(taken) if taken else super().claiming(run_id, wanted) as held:
                yield held
        finally:
            with suppress(StoreError):
                self.commit(tables.delete("live_runs", run_id=run_id))

    def mirror(self, run_id: str) -> Mirror:
        return _Recording(self, run_id, self._backend.keeps_events) if self._backend.keeps_runs else _Watching(self)

    def run_ids(self) -> list[str]:
        if not self._backend.keeps_runs:
            return super().run_ids()
        return sorted((run_id for (run_id,) in self.rows(self.tables.select("run_id", "runs"))), reverse=True)

    def _fetched(self, ids: Iterable[str], columns: str, table: str) -> Iterator[tuple[str, str]]:
        """`columns` are the run's id, what orders its rows, and their text."""
        waiting = iter(ids)
        while some := list(islice(waiting, _RUNS_AT_ONCE)):
            texts: dict[str, list[str]] = {}
            for run_id, _, text in sorted(self.rows(self.tables.select(columns, table, run_id=some))):
                texts.setdefault(run_id, []).append(text)
            yield from ((run_id, "".join(texts[run_id])) for run_id in some if run_id in texts)

    def journals(self, ids: Iterable[str]) -> Iterator[tuple[str, str]]:
        return (
            self._fetched(ids, "run_id, seq, lines", "run_journal")
            if self._backend.keeps_runs
            else super().journals(ids)
        )

    def results(self, ids: Iterable[str]) -> Iterator[tuple[str, str]]:
        return (
            self._fetched(ids, "run_id, 0 AS seq, results", "runs")
            if self._backend.keeps_runs
            else super().results(ids)
        )

    def forget(self, run_id: str) -> bool:
        known = bool(self.rows(self.tables.select("run_id", "runs", run_id=run_id)))
        self.commit(*(self.tables.delete(table, run_id=run_id) for table in ("run_events", "run_journal", "runs")))
        return known


class _Watching(Mirror):
    """A run that has lost its connection has lost its claims, and must commit nothing more."""

    def __init__(self, store: DatabaseStore) -> None:
        self._store = store

    def journal(self, lines: str, durable: bool) -> None:
        if durable:
            self._store.rows("SELECT 1 AS alive")


class _Recording(Mirror):
    """Collects what a run records, and sends it in one transaction at each flush."""

    def __init__(self, store: DatabaseStore, run_id: str, keeps_events: bool) -> None:
        self._store, self._run_id, self._keeps_events = store, run_id, keeps_events
        self._lock = threading.RLock()
        self._lines = self._results = ""
        self._events: list[str] = []
        self._flushes = self._events_sent = self._dropped = 0

    def journal(self, lines: str, durable: bool) -> None:
        with self._lock:
            self._lines += lines
            if durable:
                self.flush()

    def results(self, text: str) -> None:
        with self._lock:
            self._results = text

    def event(self, event: RunEvent) -> None:
        if self._keeps_events and (fields := event_json(event)):
            with self._lock:
                self._events.append(json.dumps(fields))
                if len(self._events) >= _MOST_EVENTS:
                    try:
                        self.flush()
                    except StoreError:
                        self._dropped, self._events = self._dropped + len(self._events), []

    def _statements(self) -> Sequence[str]:
        tables, run = self._store.tables, {"run_id": self._run_id}
        latest: dict[str, str | int] = {
            "events_dropped": self._dropped,
            **({"results": self._results} if self._results else {}),
        }
        found = [tables.update("runs", latest, **run) if self._flushes else tables.insert("runs", {**run, **latest})]
        found += (
            [tables.insert("run_journal", {**run, "seq": self._flushes, "lines": self._lines})] if self._lines else []
        )
        events: list[dict[str, str | int]] = [
            {**run, "seq": seq, "event": text} for seq, text in enumerate(self._events, self._events_sent)
        ]
        return [*found, tables.insert("run_events", *events)] if events else found

    def flush(self) -> None:
        with self._lock:
            self._store.commit(*self._statements())
            self._flushes, self._events_sent = self._flushes + 1, self._events_sent + len(self._events)
            self._lines, self._results, self._events = "", "", []
