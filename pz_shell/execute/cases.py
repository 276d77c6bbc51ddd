"""Runs unit tests, one after another, in a database of their own."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, cast

from pz_connectors.abi import ConnectorError, SqlError
from pz_pure.cases.comparing import Difference, Surplus, difference_of, difference_sql, failure, typed
from pz_pure.cases.reading import Case, Fixture, mistake
from pz_pure.cases.slicing import not_delivered, stored_watermark
from pz_pure.cases.wiring import Wired, label
from pz_pure.columns.types import Column
from pz_pure.compile.manifest import Manifest, Node, Pipeline, SourceLoad
from pz_pure.masking import Masker
from pz_pure.problems import Problem, Problems, Refusal, listed
from pz_pure.project.model import Incremental
from pz_pure.run.rehearsal import columns_depend_on_data, sql_problem
from pz_pure.sqltext import staged
from pz_pure.state.slices import open_slice
from pz_shell.execute.extract import bounds_of
from pz_shell.execute.failures import failure_of
from pz_shell.execute.fixtures import Fixtures
from pz_shell.execute.job import Job
from pz_shell.execute.moments import now_and_horizon
from pz_shell.execute.quarantine import no_rejects, sift

_EXPECTED = "pz:expected"


class Verdict(NamedTuple):
    case: Case
    rows: int = 0
    problems: Problems = ()
    difference: Difference | None = None


class Trial:
    """One case. `known` has the columns of the nodes that bind without data."""

    def __init__(self, job: Job, project: Path, wired: Wired, known: Mapping[str, tuple[Column, ...]]) -> None:
        self._job, self._wired, self._known, self._case = job, wired, known, wired.case
        self._staging, self._fixtures = job.staging, Fixtures(job, project)
        self._found: list[Problem] = []
        self._given_rows = 0

    def run(self, dry: bool) -> Verdict:
        """A dry one loads the rows and binds the SQL, so it finds only mistakes in the test."""
        self._staging.rows("DROP SCHEMA staging CASCADE; CREATE SCHEMA staging")
        verdict = Verdict(self._case)
        for name, fixture in self._wired.given.items():
            with self._noting(fixture):
                self._give(self._wired.manifest.nodes[name], fixture)
        if not self._found:
            with self._noting(self._case.expect):
                verdict = self._judge(dry)
        return _masked(verdict._replace(problems=(*self._found, *verdict.problems)), self._wired.manifest)

    @contextmanager
    def _noting(self, fixture: Fixture) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._found.append(refusal.problem)
        except (ConnectorError, SqlError, OSError) as error:
            code, message, hint = failure_of(error)
            self._found.append(Problem(code, message.partition("\n")[0], fixture.at, hint or "correct the test"))

    def _give(self, node: Node, fixture: Fixture) -> None:
        known = self._known.get(node.name)
        self._fixtures.land(node.name, fixture, known and typed(known), label(node), isinstance(node.work, SourceLoad))
        if not known:
            self._fixtures.untype_empty(node.name, fixture)
        no_rejects(self._staging, node)
        self._given_rows += self._staging.count(node.name)
        if fixture.watermark:
            read, table = cast(SourceLoad, node.work).read, staged(node.name)
            sync, (now, horizon) = cast(Incremental, read.sync), now_and_horizon(datetime.now(UTC))
            kind, stored = stored_watermark(fixture.watermark, sync.cursor, self._staging.columns(f"FROM {table}"))
            piece = open_slice(sync, stored, bounds_of(self._job, read, sync, stored, now), horizon)
            self._staging.rows(f"DELETE FROM {table} WHERE {not_delivered(piece, kind)}")

    def _judge(self, dry: bool) -> Verdict:
        case, staging = self._case, self._staging
        for node in (self._wired.manifest.nodes[name] for name in self._wired.pipelines):
            sql = cast(Pipeline, node.work).sql
            if dry and columns_depend_on_data(sql):
                return Verdict(case)
            try:
                (staging.create_empty if dry else staging.create_table)(node.name, sql)
                no_rejects(staging, node) if dry else sift(staging, node.name, cast(Pipeline, node.work))
            except SqlError as error:
                # Validation reports by itself what is wrong with SQL whose inputs are known.
                if dry and not case.vars.entries and self._known.keys() >= self._wired.given.keys():
                    return Verdict(case)
                return Verdict(case, problems=(self._sql_problem(node, error),))
        columns = typed(staging.columns(f"FROM {staged(case.pipeline)}"))
        named = self._fixtures.land(_EXPECTED, case.expect, columns, case.pipeline)
        if self._wired.given and not self._given_rows and not staging.count(_EXPECTED):
            raise mistake(f"test {case.name!r} gives no rows and expects none", case.at, "give it a row to work on")
        if case.expect.partial and not named:
            raise mistake("a partial expectation names no column", case.expect.at, "name one, or remove `partial`")
        if dry:
            return Verdict(case)
        compared = [column for column in columns if column in named or not case.expect.partial]
        result = staging.rows(difference_sql(staged(case.pipeline), staged(_EXPECTED), compared))
        rows, difference = staging.count(case.pipeline), difference_of(compared, result)
        return Verdict(case, rows, (failure(case, difference, named),) if difference else (), difference)

    def _sql_problem(self, node: Node, error: SqlError) -> Problem:
        problem = sql_problem(node, str(error), error.line)
        untyped = [label(self._wired.manifest.nodes[n]) for n in self._wired.given if n not in self._known]
        if untyped and error.kind == "binding":
            cause = f"at {self._case.at}, {listed(untyped)} has only the columns that the test gives"
            hint = f"{problem.hint} ({cause}; `columns` adds others, or sets a type)"
            return Problem(problem.code, problem.message, problem.at, hint)
        return problem


def _masked(verdict: Verdict, manifest: Manifest) -> Verdict:
    if not (manifest.variables and verdict.problems):
        return verdict
    mask, difference = Masker((), manifest.variables, manifest.nodes), verdict.difference
    if difference:
        rows = (Surplus(times, tuple(cell and mask(cell) for cell in cells)) for times, cells in difference.rows)
        difference = difference._replace(rows=tuple(rows), columns=tuple(map(mask, difference.columns)))
    problems = tuple(Problem(p.code, mask(p.message), p.at, mask(p.hint)) for p in verdict.problems)
    return verdict._replace(problems=problems, difference=difference)
