"""Nights of loads through the pure core, with a model in place of the shell. No row is ever lost."""

import json
from collections import Counter
from functools import cache
from unittest.mock import patch

import pytest
import toy
from hypothesis import Phase, event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from pz_pure.codes import Code
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.project import compile_project
from pz_pure.plan.plan import plan
from pz_pure.plan.selection import Selection, select, with_ancestors
from pz_pure.project.load import load
from pz_pure.run import dispatcher, doubts, journal
from pz_pure.run import messages as m
from pz_pure.run.history import run_to_retry
from pz_pure.run.results import NodeError, Progress, Work
from pz_pure.run.resume import Resumption, first_record, progress_that_counts, resume, staged_entry
from pz_pure.state import advance, edits, slices
from pz_pure.state.entries import Change, RowSet, watermark_of
from pz_pure.state.marks import Mark

SOURCE, KEY, LOG, TABLE = "src_db__e", "db.e", "db.log", "db.table"
NODES = [SOURCE, "p", "check_p_not_null_id", "q", LOG, TABLE]
HORIZON = Mark("timestamp", "2030-01-01T00:00:00.000000")
ERROR = NodeError(Code.NODE_FAILED, "it broke")
FAILURES = st.sets(st.sampled_from(NODES), max_size=1)
CRASHES = st.none() | st.integers(0, 14)
STEPS = st.sampled_from([0, 0, 1, 1, 7, None])


@cache
def planned(window):
    sync = "{mode: 'incremental', cursor: 't'" + (f", initial: -1, max_window: {window}}}" if window else "}")
    files = {
        "project.yml": "name: model\nversion: 1",
        "connections.yml": "db: {connector: toy}",
        "pipelines/p.sql": "INSERT INTO {{ sink('db', 'log', duplicates: 'accept') }}"
        f" from {{{{ source('db', 'e', columns: {{id: 'int', t: 'int'}}, sync: {sync} ) }}}}",
        "pipelines/q.sql": "INSERT INTO {{ sink('db', 'table', strategy: 'merge', keys: 'id') }} from {{ ref('p') }}",
        "pipelines/configs/p.yml": "pipeline: p\nchecks: [{not_null: [id]}]",
    }
    project = load(files, {"toy": toy.PLUGIN.spec}, {}, {}).unwrap()
    return compile_project(project, {}, RunConstants()).bind(plan).unwrap()


def number(value):
    return None if value is None else Mark("number", str(value))


def within(bounds, t):
    if t is None:
        return bounds.nulls
    above = not bounds.lower or t > bounds.lower.mark.value or (bounds.lower.inclusive and t == bounds.lower.mark.value)
    return above and (
        not bounds.upper or t < bounds.upper.mark.value or (bounds.upper.inclusive and t == bounds.upper.mark.value)
    )


class Crash(Exception):
    pass


class Nights(RuleBasedStateMachine):
    """A row is (id, cursor, version). The cursor never goes back, but it may tie or be NULL."""

    @initialize(window=st.sampled_from([None, 3]))
    def start(self, window):
        self.window, self.plan = window, planned(window)
        self.source, self.clock, self.versions = {}, 0, 0
        self.log, self.table, self.tokens = [], {}, set()
        self.state, self.journals, self.staging, self.origin = {}, {}, {}, {}
        self.appends = Counter()

    def put(self, key, step):
        self.clock += step or 0
        self.versions += 1
        self.source[key] = (key, None if step is None else self.clock, self.versions)

    @rule(step=STEPS)
    def insert(self, step):
        self.put(len(self.source), step)

    @precondition(lambda self: self.source)
    @rule(choice=st.integers(0, 9), step=STEPS)
    def update(self, choice, step):
        self.put(choice % len(self.source), step)

    @rule(
        selector=st.sampled_from([None, None, LOG, TABLE, "q"]),
        failing=FAILURES,
        crash=CRASHES,
        order=st.randoms(use_true_random=False),
    )
    def run(self, selector, failing, crash, order):
        self.execute(journal.Request("run", Selection(selector=selector)), None, failing, crash, order)

    @precondition(lambda self: self.journals)
    @rule(failing=FAILURES, crash=CRASHES, staging_lost=st.booleans(), order=st.randoms(use_true_random=False))
    def retry(self, failing, crash, staging_lost, order):
        history = [journal.parse_journal(run_id, text) for run_id, text in reversed(self.journals.items())]
        if earlier := run_to_retry(history, None).value_or(None):
            event("a retry ran")
            if staging_lost:
                self.staging.clear()
            asked = doubts.to_ask(earlier, earlier.selected, {})
            settled = doubts.settled(earlier, {}, {n: each.token in self.tokens for n, each in asked.items()}).unwrap()
            self.execute(earlier.request, settled, failing, crash, order)

    @rule(failing=FAILURES, step=STEPS, staging_lost=st.booleans(), order=st.randoms(use_true_random=False))
    def a_row_arrives_before_the_retry(self, failing, step, staging_lost, order):
        """The single rules seldom fall into this order."""
        self.run(None, failing, None, order)
        self.insert(step)
        self.retry(set(), None, staging_lost, order)

    @precondition(lambda self: self.state)
    @rule(choice=st.integers(0, 9))
    def roll_back(self, choice):
        run_id = list(self.journals)[choice % len(self.journals)]
        staged = journal.parse_journal(run_id, self.journals[run_id]).staged.get(SOURCE)
        recorded = watermark_of(staged.progress.watermark) if staged and staged.progress.watermark else None
        if edit := edits.rollback(KEY, self.state, run_id, recorded).value_or(None):
            self.swap(edit.change)

    def swap(self, change):
        if self.state.get(KEY) == change.expected:
            self.state = {KEY: change.new} if change.new else {}

    def effect(self):
        """A crash may come before any effect."""
        if self.fuel == 0:
            raise Crash
        self.fuel = self.fuel and self.fuel - 1

    def record(self, run_id, line):
        self.effect()
        self.journals[run_id] = self.journals.get(run_id, "") + line

    def extract(self, run_id):
        payload = self.state.get(KEY)
        stored = watermark_of(payload) if payload else None
        mark = int(stored.mark.value) if stored and stored.mark else None
        values = [mark, None] if not self.window else [start := -1 if mark is None else mark, start + self.window, None]
        piece = slices.open_slice(
            self.plan.manifest.nodes[SOURCE].work.read.sync, stored, list(map(number, values)), HORIZON
        )
        rows = [row for row in self.source.values() if within(piece.bounds, row[1])]
        top = max((row[1] for row in rows if row[1] is not None), default=None)

        def at(t):
            return [row for row in rows if row[1] == t]

        def digest(some):
            return RowSet(len(some), json.dumps(sorted(row[2] for row in some)) if some else "0")

        ties = at(mark) if mark is not None else []
        found = slices.Measured(
            "int", number(top), digest(at(top) if top is not None else []), digest(ties), digest(at(None))
        )
        beyond = bool(piece.beyond) and any(within(piece.beyond, row[1]) for row in self.source.values())
        outcome = slices.conclude(piece, found, beyond, run_id)
        assert not outcome.stuck
        dropped = ties * outcome.drop_ties + at(None) * outcome.drop_unordered
        new = outcome.watermark and outcome.watermark.payload
        return [row for row in rows if row not in dropped], Progress(
            Change("watermarks", KEY, payload, new), outcome.caught_up, new
        )

    def execute(self, request, earlier, failing, crash, order):
        self.fuel, run_id, manifest = crash, f"run{len(self.origin):04}", self.plan.manifest
        self.origin[run_id] = self.origin[earlier.run_id] if earlier else run_id
        selected = with_ancestors(manifest, select(manifest, request.selection).unwrap())
        resumption = (
            resume(self.plan, selected, earlier, {SOURCE: "same"}, {SOURCE: self.state.get(KEY)})
            if earlier
            else Resumption(selected)
        )
        begin = first_record(
            run_id, request, manifest, selected, {LOG: LOG, TABLE: TABLE}, resumption, earlier and earlier.run_id
        )
        try:
            self.record(run_id, journal.begin_line(begin))
            progress, committed = self.dispatch(run_id, resumption, failing, order)
            for change in (settled := advance.advance(manifest, progress, committed)).values():
                self.effect()
                self.swap(change)
            self.record(run_id, journal.line("finished", list(settled)))
        except Crash:
            event("a run crashed")
            return None
        return progress[SOURCE].caught_up if SOURCE in progress else None

    def dispatch(self, run_id, resumption, failing, order):
        progress = {name: entry.progress for name, entry in resumption.staged.items() if name not in resumption.to_run}
        committed, busy = set(resumption.done), []
        state, commands = dispatcher.begin(self.plan, resumption.to_run)
        while True:
            for command in commands:
                if not isinstance(command, m.Report):
                    busy.append(command)
                elif (result := command.result).status == "success":
                    name, lines = result.node.name, ""
                    if name == SOURCE:
                        progress[name] = progress_that_counts(self.plan.manifest, name, result.work, resumption)
                        entry = staged_entry(
                            self.plan.steps[name], run_id, "same", result.work._replace(progress=progress[name])
                        )
                        lines = journal.line("staged", name, entry)
                    self.record(run_id, lines + journal.line("done", name, result.work.rows))
                    committed.add(name)
            if state.done:
                return progress, committed
            command = busy.pop(order.randrange(len(busy)) if order else 0)
            state, commands = dispatcher.step(state, self.perform(run_id, command, resumption, failing))

    def perform(self, run_id, command, resumption, failing):
        name = command.node
        if isinstance(command, m.Commit):
            rows, token = self.staging[run_id], f"{run_id}/{name}"
            self.record(run_id, journal.line("intent", name, journal.Intent(token, len(rows), name == LOG)))
            self.effect()
            self.tokens.add(token)
            if name == LOG:
                self.log += rows
                self.appends[self.origin[run_id]] += bool(rows)  # An empty append leaves nothing to repeat.
                assert self.appends[self.origin[run_id]] <= 1, "a retry repeated an append"
            else:
                self.table |= {row[0]: row for row in rows}
            return m.Finished(name, Work(len(rows)))
        if name in failing:
            return m.Failed(name, Work(), ERROR)
        if name != SOURCE:
            return (m.Prepared if name in (LOG, TABLE) else m.Finished)(name, Work())
        if (earlier := resumption.staged.get(name)) and earlier.run_id in self.staging:
            self.staging[run_id] = self.staging[earlier.run_id]
            return m.Finished(name, Work(earlier.rows, progress=earlier.progress, provenance="reused"))
        self.staging[run_id], made = self.extract(run_id)
        return m.Finished(name, Work(len(self.staging[run_id]), progress=made))

    @rule()
    def a_clean_run_leaves_every_row_in_every_sink(self):
        def clean():
            return self.execute(journal.Request("run", Selection()), None, set(), None, None)

        assert any(clean() is not False for _ in range(self.clock + 2)), "it never caught up"
        assert set(self.source.values()) <= set(self.log), "a row is missing from the append"
        assert self.table == self.source, "the merge differs from the source"
        delivered = len(self.log)
        clean()
        assert len(self.log) == delivered, "an unchanged source was delivered again"


SEARCH = settings(max_examples=max(300, settings().max_examples), stateful_step_count=25)


def test_no_row_is_lost():
    run_state_machine_as_test(Nights, settings=SEARCH)


def advance_on_any_sink(manifest, progress, committed):
    return {name: made.change for name, made in progress.items() if made.change and {LOG, TABLE} & set(committed)}


@pytest.mark.parametrize(
    ("rule_name", "broken"),
    [
        ("pz_pure.state.advance.advance", advance_on_any_sink),
        (f"{__name__}.progress_that_counts", lambda manifest, name, work, resumption: work.progress),
    ],
    ids=["one sink is enough", "a second extraction advances"],
)
def test_the_model_catches_a_broken_advancement_rule(rule_name, broken):
    with patch(rule_name, broken), pytest.raises(AssertionError, match=r"missing from the append|merge differs"):
        run_state_machine_as_test(
            Nights, settings=settings(SEARCH, max_examples=5000, phases=[Phase.generate], report_multiple_bugs=False)
        )
