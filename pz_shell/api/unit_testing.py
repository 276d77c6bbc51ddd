"""`test --unit`. It opens no connection, and writes nothing under the project."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.cases.reading import Case, read_cases
from pz_pure.cases.wiring import Wired, unknown_vars, wire
from pz_pure.columns.types import Column
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.ephemerals import ephemerals, with_tables
from pz_pure.compile.manifest import Manifest
from pz_pure.compile.project import compile_project
from pz_pure.document import Value
from pz_pure.plan.selection import Selection, select, with_ancestors
from pz_pure.problems import Problem, Problems, has_errors, in_order
from pz_pure.project.model import Project
from pz_pure.run.journal import vars_json
from pz_shell.api.compiling import EVERYTHING, Workspace, load_project
from pz_shell.execute.cases import Trial, Verdict
from pz_shell.execute.lone import lone_job
from pz_shell.execute.rehearse import rehearse
from pz_shell.execute.stoppable import stoppable

__all__ = ["Tested", "Verdict", "mistakes_in_tests", "test_units"]


class Tested(NamedTuple):
    verdicts: tuple[Verdict, ...]
    warnings: Problems

    @property
    def failed(self) -> int:
        return sum(bool(verdict.problems) for verdict in self.verdicts)


def test_units(
    workspace: Workspace, selection: Selection = EVERYTHING, on_verdict: Callable[[Verdict], None] = lambda _: None
) -> Result[Tested, Problems]:
    """The cases of the selected pipelines. A failure means that none ran."""

    def tested(project: Project, manifest: Manifest) -> Result[Tested, Problems]:
        suite = _Suite(workspace, project, manifest)
        if has_errors(suite.prepare(selection)):
            return Failure(in_order(suite.found))
        verdicts = []
        for verdict in suite.run(dry=False):
            on_verdict(verdict)
            verdicts.append(verdict)
        return Success(Tested(tuple(verdicts), manifest.warnings))

    return Result.do(
        result
        for project in load_project(workspace)
        for manifest in compile_project(project, workspace.environ, RunConstants())
        for result in tested(project, manifest)
    )


def mistakes_in_tests(workspace: Workspace, project: Project, manifest: Manifest) -> Problems:
    """All that can be found without running a pipeline."""
    suite = _Suite(workspace, project, manifest)
    return in_order([*suite.prepare(EVERYTHING), *(p for verdict in suite.run(dry=True) for p in verdict.problems)])


class _Suite:
    def __init__(self, workspace: Workspace, project: Project, manifest: Manifest) -> None:
        inlined = ephemerals(project)
        self._workspace, self._project = workspace, with_tables(project, inlined)
        self._manifests: dict[str, Result[Manifest, Problems]] = {} if inlined else {"{}": Success(manifest)}
        self._cases: list[Wired] = []
        self._known: dict[str, Mapping[str, tuple[Column, ...]]] = {}
        self.found: list[Problem] = []

    def _manifest(self, overrides: Mapping[str, Value]) -> Result[Manifest, Problems]:
        if (key := vars_json(overrides)) not in self._manifests:
            project = replace(self._project, vars={**self._project.vars, **overrides})
            self._manifests[key] = compile_project(project, self._workspace.environ, RunConstants())
        return self._manifests[key]

    def prepare(self, selection: Selection) -> list[Problem]:
        chosen = self._manifest({}).bind(lambda manifest: select(manifest, selection))
        self.found += chosen.failure() if isinstance(chosen, Failure) else ()
        for name in sorted(self._project.pipelines.keys() & chosen.value_or(frozenset())):
            for case in read_cases(self._project.pipelines[name], self.found):
                self._add(case)
        alike: dict[str, list[Wired]] = {}
        for wired in self._cases:
            alike.setdefault(vars_json(wired.case.overrides), []).append(wired)
        for key, cases in alike.items():
            manifest, given = cases[0].manifest, {name for wired in cases for name in wired.given}
            rehearsal = rehearse(manifest, with_ancestors(manifest, given), self._workspace.directory, describe=given)
            self.found += rehearsal.problems
            self._known[key] = rehearsal.columns
        return self.found

    def _add(self, case: Case) -> None:
        self.found += unknown_vars(case, self._project)
        manifest = self._manifest(case.overrides)
        if isinstance(manifest, Failure):
            errors = (problem for problem in manifest.failure() if not problem.code.is_warning)
            self.found += (replace(p, message=f"with the vars at {case.vars.at}: {p.message}") for p in errors)
        elif wired := wire(case, manifest.unwrap(), self.found):
            self._cases.append(wired)

    def run(self, dry: bool) -> Iterator[Verdict]:
        directory = self._workspace.directory
        with lone_job(directory) as job:
            for wired in self._cases:
                trial = Trial(job, directory, wired, self._known[vars_json(wired.case.overrides)])
                yield stoppable(partial(trial.run, dry), job.interrupt)
