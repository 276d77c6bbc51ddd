"""The executor of a SourceLoad: reuse, the slice of an incremental read, a feed's token, and drift."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, cast

from pz_connectors.abi import Capturing, Connector, ConnectorError, ReadRequest, SqlError
from pz_pure.artifacts.events import Notice, SourceDrifted
from pz_pure.codes import Code
from pz_pure.columns.types import UNKNOWN, Column, reported_type
from pz_pure.compile.delivery import contract_cursor_type
from pz_pure.compile.manifest import SourceLoad
from pz_pure.plan.plan import Step
from pz_pure.plan.pushdown import Pushdown
from pz_pure.problems import listed
from pz_pure.project.model import Capture, Engine, Incremental, Read
from pz_pure.run.changes import deletes_table
from pz_pure.run.journal import Intent, Request, Staged
from pz_pure.run.messages import Deferred, Failed, Finished, Start
from pz_pure.run.rejects import refusal
from pz_pure.run.results import Progress, Work
from pz_pure.samples.marks import Marks
from pz_pure.spec import Capability, ConnectorSpec
from pz_pure.sqltext import fold, identifier, rejects_table, staged
from pz_pure.state import slices
from pz_pure.state.advance import newcomers, scope_of
from pz_pure.state.drift import drift, drift_error, with_known_types
from pz_pure.state.entries import (
    FULL_SCHEMA,
    Change,
    Columns,
    Payload,
    RowSet,
    Scope,
    Token,
    Watermark,
    baseline_of,
    token_of,
    watermark_of,
)
from pz_pure.state.marks import Mark, cursor_type_of, parse_mark
from pz_shell.execute import quarantine
from pz_shell.execute.capture import land_changes
from pz_shell.execute.job import Job
from pz_shell.execute.source import has_a_row, land, unchanged


class Memory(NamedTuple):
    """What a run knows from before it began."""

    run_id: str
    request: Request
    now: Mark
    horizon: Mark
    state: Mapping[Scope, Mapping[str, Payload]]
    reusable: Mapping[str, Staged]
    staging_of: Callable[[str], Path]
    followers: Callable[[str], Mapping[str, str]]
    save: Callable[[Change], None]
    """At once, and in `state` too."""
    specs: Mapping[str, ConnectorSpec]
    """By connection."""
    spools: Mapping[str, Path]
    unfinished: Mapping[str, Intent]
    """By sink, the commits to resume."""
    env: str = ""
    keep: quarantine.Keep = lambda *_: None
    marks: Marks = MappingProxyType({})


class Extraction:
    def __init__(self, job: Job, step: Step, load: SourceLoad, start: Start, engine: Engine, memory: Memory) -> None:
        self._job, self._step, self._load = job, step, load
        self._start, self._engine, self._memory = start, engine, memory
        self._table, self._spec = staged(start.node), memory.specs[load.connection]
        spool = memory.spools.get(start.node)
        self._request = ReadRequest(
            load.entity,
            load.read,
            step.pushdown,
            step.native,
            engine.batch_bytes,
            known=self._known_columns(),
            connection=load.connection,
            started=memory.now,
            spool=str(spool) if spool else None,
            env=memory.env,
        )

    def run(self, connector: Callable[[], Connector]) -> Finished | Deferred | Failed:
        job, earlier = self._job, self._memory.reusable.get(self._start.node)
        if self._start.attempt > 1:
            job.staging.drop(self._start.node)
        with job.stage("ingest"):
            event = (earlier and self._reuse(earlier, connector)) or self._watched(self._extract(connector()))
            if event.work.rejected and isinstance(event, Finished) and not event.work.provenance:
                self._memory.keep(job, event.work.rejected)
        if self._request.spool:
            shutil.rmtree(self._request.spool, ignore_errors=True)
        measured = job.work()
        figures = ("duration_ms", "stages", "stalls_ms", "operations", "remote", "requesting_ms", "streamed")
        timing = {name: getattr(measured, name) for name in figures}
        return event._replace(work=event.work._replace(**timing))

    def _reuse(self, earlier: Staged, connector: Callable[[], Connector]) -> Finished | Deferred | None:
        name, cause = self._start.node, "its file has changed"
        if not earlier.files:
            cause = f"the staging of run {earlier.run_id} is gone, in use or incomplete"
            with suppress(SqlError):
                if earlier.progress and earlier.progress.captured:
                    self._job.staging.drop(deletes_table(name))
                    self._job.staging.copy_table(self._memory.staging_of(earlier.run_id), deletes_table(name))
                rejected = None
                if self._step.node.quarantines:
                    self._job.staging.drop(rejects_table(name))
                    rejected = self._job.staging.copy_table(
                        self._memory.staging_of(earlier.run_id), rejects_table(name)
                    )
                if self._job.staging.copy_table(self._memory.staging_of(earlier.run_id), name) == earlier.rows:
                    return Finished(
                        name,
                        Work(
                            earlier.rows,
                            staged_as="table",
                            progress=earlier.progress,
                            provenance="reused",
                            all_columns=earlier.columns is None,
                            rejected=rejected,
                        ),
                    )
            self._job.staging.drop(name)
        elif all(map(unchanged, earlier.files)):
            event = self._extract(connector())
            return event._replace(
                work=event.work._replace(provenance="reused" if event.work.files == earlier.files else None)
            )
        self._job.emit(Notice("note", f"{name} is extracted again: {cause}"))
        return None

    def _stored(self, scope: Scope) -> Payload | None:
        return self._memory.state.get(scope, {}).get(self._load.key)

    def _extract(self, connector: Connector) -> Finished | Deferred:
        sync, asked = self._load.read.sync, self._memory.request
        if isinstance(sync, Incremental) and asked.cursor_range:
            event = self._land(connector, bounds=slices.range_bounds(sync.cursor, asked.cursor_range))
            if (limit := self._job.limit) and limit.cut:
                message = f"the range was read only up to {limit.mark.shown}: {limit.reason}"
                raise ConnectorError(Code.PAST_LIMIT, message, "choose a narrower range")
            return event._replace(work=event.work._replace(progress=Progress(None, partial=True)))
        if isinstance(sync, Incremental):
            return self._slice(connector, sync)
        if sync is None:
            return self._land(connector)
        if isinstance(sync, Capture):
            return self._capture(cast("Capturing", connector))
        stored = self._stored("sync-state")
        token = token_of(stored).token if stored and not asked.full_refresh else None
        event, offered, new = self._land(connector, token=token), self._job.token, stored
        if offered and offered != token:
            new = Token(offered, self._memory.run_id, self._types_to_remember()).payload
        progress = Progress(Change("sync-state", self._load.key, stored, new))
        return event._replace(work=event.work._replace(progress=progress))

    def _capture(self, connector: Capturing) -> Finished:
        job, memory, key, sinks = self._job, self._memory, self._load.key, self._memory.followers(self._start.node)
        token = token_of(stored) if (stored := self._stored("sync-state")) else None
        if (late := newcomers(sinks, token)) and token and token.sinks and not memory.request.full_refresh:
            job.note(f"{key} is read whole again, for {listed(late)}")

        def keep(text: str) -> None:
            memory.save(Change("sync-state", key, self._stored("sync-state"), Token(text, memory.run_id).payload))

        request = self._request._replace(token=token and token.token, afresh=memory.request.full_refresh)
        work, captured = land_changes(
            job, connector, request._replace(whole=bool(late)), keep if memory.request.verb == "run" else None
        )
        stored = self._stored("sync-state")
        new = (
            job.token
            and Token(job.token, memory.run_id, self._types_to_remember(), tuple(sorted(sinks.values()))).payload
        )
        return Finished(
            self._start.node,
            work._replace(progress=Progress(Change("sync-state", key, stored, new or stored), captured=captured)),
        )

    def _land(
        self,
        connector: Connector,
        bounds: slices.Bounds | None = None,
        token: str | None = None,
        known: Sequence[str] = (),
    ) -> Finished | Deferred:
        """`known` has the digests of rows that earlier runs have rejected."""
        job, name, read = self._job, self._start.node, self._load.read
        if (most := read.max_rejects) is not None:
            self._request = self._request._replace(read=read._replace(max_rejects=most + len(known)))
        event = land(job, self._step, self._start, connector, self._request._replace(bounds=bounds, token=token))
        if most is None:
            return event
        rejected = quarantine.land_rejects(
            job.staging, name, job.rejects() if job.rejects else None, self._memory.run_id, known
        )
        if error := refusal(event.work.rows, rejected, most, not read.sync, quarantine.examples(job.staging, name)):
            raise ConnectorError(*error)
        return event._replace(work=event.work._replace(rejected=rejected))

    def _remembered(self) -> Columns:
        scope = scope_of(self._load)
        if scope is None or self._memory.request.full_refresh or not (payload := self._stored(scope)):
            return ()
        return (watermark_of(payload) if scope == "watermarks" else token_of(payload)).columns

    def _known_columns(self) -> tuple[Column, ...]:
        # Text in a baseline may only have been empty, and a change from text is drift to report.
        baseline = baseline_of(stored).columns if (stored := self._stored("schemas")) else ()
        known = self._remembered() or tuple(column for column in baseline if column[1] != "VARCHAR")
        return tuple(Column(name, reported_type(kind)) for name, kind in known)

    def _landed_types(self) -> Columns:
        return tuple((column.name, str(column.type)) for column in self._job.staging.columns(f"FROM {self._table}"))

    def _empty_among(self, names: Sequence[str]) -> list[str]:
        counts = ", ".join(f"count({identifier(name)}) AS n{at}" for at, name in enumerate(names))
        staging = self._job.staging
        (found,) = staging.rows(staging.computed(f"SELECT {counts} FROM {self._table}")) if names else [()]
        return [name for name, count in zip(names, found, strict=True) if not count]

    def _types_to_remember(self) -> Columns:
        if self._load.read.contract:
            return ()
        landed = self._landed_types()
        empty = self._empty_among([name for name, kind in landed if kind == "VARCHAR"])
        return with_known_types(landed, [*((name, str(UNKNOWN)) for name in empty), *self._remembered()], empty)

    def _slice(self, connector: Connector, sync: Incremental) -> Finished:
        job, memory, key, payload = self._job, self._memory, self._load.key, self._stored("watermarks")
        stored = watermark_of(payload) if payload and not memory.request.full_refresh else None
        if stored and fold(stored.cursor) != fold(sync.cursor):
            message = f"the stored watermark of {key} is on '{stored.cursor}', but the cursor is now '{sync.cursor}'"
            raise ConnectorError(
                Code.CURSOR_MISMATCH, message, f"start over with --full-refresh, or `pz state clear {key}` and set it"
            )
        piece = slices.open_slice(
            sync, stored, bounds_of(job, self._load.read, sync, stored, memory.now), memory.horizon
        )
        self._request = self._request._replace(watermark=piece.start)
        work = self._land(connector, bounds=piece.bounds, known=stored.rejected if stored else ()).work
        rows = work.rows
        columns = job.staging.columns(f"FROM {self._table}")
        landed = next(cursor_type_of(column.type) for column in columns if fold(column.name) == fold(sync.cursor))
        kind = landed or (stored.type if stored else "bigint")
        steady = [column.name for column in columns if column.name not in self._spec.volatile_columns]
        edges = job.staging.narrowed(self._start.node, slices.measured_test(self._table, piece, landed))
        top, *sets = job.staging.rows(slices.measure_sql(edges, steady, piece, landed))[0]
        mark = parse_mark(top or "")
        at_top, at_stored, unordered = (RowSet(int(count), digest) for count, digest in sets)
        found = slices.Measured(
            kind, mark and mark.floored(kind), at_top, at_stored, unordered, self._types_to_remember()
        )
        if work.rejected is not None and job.limit and job.limit.cut:
            found = quarantine.reached(job.staging, self._start.node, sync.cursor, found, memory.horizon)
        outcome = self._conclude(connector, sync, piece, found)
        if work.rejected is not None and outcome.watermark:
            again = quarantine.recurring(job.staging, self._start.node, sync.cursor, outcome.watermark.mark)
            outcome = slices.remembering(outcome, again)
        if outcome.stuck:
            message = (
                f"the window of {key} ends before the next value of '{sync.cursor}', so it cannot advance ({sync.at})"
            )
            raise ConnectorError(Code.CURSOR_MISMATCH, message, "widen it; to stop at a value, write least(..., VALUE)")
        for drop, test in zip((outcome.drop_unordered, outcome.drop_ties), slices.tests_of(piece, landed), strict=True):
            rows -= job.staging.remove(self._start.node, test) if drop else 0
        if outcome.caught_up and not rows:
            job.emit(Notice("note", f"{key} has caught up"))
        if stored and stored.mark and stored.mark.is_time and stored.mark.value > memory.horizon.value:
            job.note(f"the watermark of {key} is in the future, so no new row passes it; see `pz state set`", "warning")
        new = payload if outcome.watermark is stored and stored else outcome.watermark and outcome.watermark.payload
        progress = Progress(Change("watermarks", key, payload, new), outcome.caught_up, new)
        return Finished(self._start.node, work._replace(rows=rows, progress=progress))

    def _conclude(
        self, connector: Connector, sync: Incremental, piece: slices.Slice, found: slices.Measured
    ) -> slices.Conclusion:
        job, limit, key, run_id = self._job, self._job.limit, self._load.key, self._memory.run_id
        if limit and limit.cut:
            job.note(f"{key} stopped at {limit.mark.shown}, and the next run goes on from there: {limit.reason}")
            return slices.conclude_cut(piece, found, run_id)
        if self._spec.can(Capability.UNSEARCHABLE):
            rows_beyond = slices.presumed_beyond(piece, found, bool(sync.stop), self._memory.now)
        else:
            probe = self._request._replace(pushdown=Pushdown((fold(sync.cursor),)), bounds=piece.beyond, any_row=True)
            rows_beyond = bool(piece.beyond) and has_a_row(job, connector, probe)
        outcome = slices.conclude(piece, found, rows_beyond, run_id, limit and limit.mark)
        if limit and outcome != slices.conclude(piece, found, rows_beyond, run_id):
            job.note(f"the watermark of {key} is held back, so some rows will be read again: {limit.reason}")
        return outcome

    def _watched(self, event: Finished | Deferred) -> Finished | Deferred | Failed:
        if not self._engine.watches_drift(self._load.read):
            return event
        policy, observed = self._engine.on_source_drift, self._landed_types()
        baseline = baseline_of(stored) if (stored := self._stored("schemas")) else None
        known = baseline.columns if baseline and baseline.hints == FULL_SCHEMA else observed
        texts = [change.column for change in drift(known, observed) if change.after == "VARCHAR"]
        empty = self._empty_among(texts)
        work = event.work._replace(observed=with_known_types(observed, known, empty))
        if changes := drift(known, work.observed or ()):
            self._job.emit(SourceDrifted(self._step.node, self._load.entity, policy, changes, work.observed or ()))
            if policy == "fail":
                return Failed(event.node, work._replace(progress=None), drift_error(self._load.key, changes))
        return event._replace(work=work)


def bounds_of(job: Job, read: Read, sync: Incremental, stored: Watermark | None, now: Mark) -> list[Mark | None]:
    cause = ""
    for sql in slices.bounds_sql(sync, stored, contract_cursor_type(read), now):
        try:
            (texts,) = job.staging.rows(sql)
        except SqlError as error:
            cause = cause or str(error).partition("\n")[0]
            continue
        texts = tuple(None if text in ("-infinity", "infinity") else text for text in texts)
        if (cause := next((f"{text} is no cursor value" for text in texts if text and not parse_mark(text)), "")) == "":
            return [parse_mark(text or "") for text in texts]
    message = f"the bounds on '{sync.cursor}' cannot be computed: {cause} ({sync.at})"
    raise ConnectorError(Code.CURSOR_MISMATCH, message, "make them fit the cursor's type; see `pz state show`")
