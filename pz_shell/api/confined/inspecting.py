"""The verbs that change nothing."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.manifest import Manifest
from pz_pure.compile.render import Trees
from pz_pure.masking import Masker
from pz_pure.mcp import holds, paths, probing
from pz_pure.plan.plan import Plan
from pz_pure.plan.plan import plan as plan_of
from pz_pure.problems import Problem, Problems
from pz_pure.project import connections
from pz_pure.review.diff.report import Report
from pz_pure.review.lineage.tracing import trace
from pz_pure.state.entries import Payload, Scope
from pz_shell.api.bases import Base, base_of
from pz_shell.api.compiling import Workspace
from pz_shell.api.confined import fence
from pz_shell.api.confined.fence import Seen, look, unless
from pz_shell.api.diffing import as_of, report_of
from pz_shell.api.lineage import Traced
from pz_shell.api.stores import using_store
from pz_shell.api.validating import validate_plan
from pz_shell.store.git import links_at
from pz_shell.store.history import results
from pz_shell.store.local import LocalStore, StoreError

_REF = re.compile(r"[\w@][\w./@^~{}+-]*")


class Checked(NamedTuple):
    manifest: Manifest
    unbound: tuple[str, ...]
    """Pipelines whose SQL was only parsed."""
    unread: tuple[str, ...]
    """Sources that were not compared with their contracts, since that would read rows."""
    warnings: Problems


class Stored(NamedTuple):
    scopes: Mapping[Scope, Mapping[str, Payload] | None]
    """None for one that is corrupt."""
    latest_run: Mapping[str, Any] | None


def compile(workspace: Workspace) -> Result[Manifest, Problems]:
    return look(workspace).bind(lambda seen: seen.manifest)


def plan(workspace: Workspace) -> Result[Plan, Problems]:
    from pz_pure.spark.planning import on_spark

    whole = compile(workspace).bind(plan_of)
    return whole.map(lambda own: on_spark(own) if own.manifest.engine.backend == "spark" else own)


def lineage(workspace: Workspace, node: str | None, column: str | None) -> Result[Traced, Problems]:
    return Result.do(
        Traced(tables, manifest.warnings) for manifest in compile(workspace) for tables in trace(manifest, node, column)
    )


def validate(workspace: Workspace, connect: bool = False, rows: bool = False) -> Result[Checked, Problems]:
    """Without `rows`, `connect` compares only what a database's catalog can tell."""
    return Result.do(
        checked
        for seen in look(workspace)
        for alone in offline(seen)
        for checked in (_connected(workspace, seen, alone, rows) if connect else Success(alone))
    )


def offline(seen: Seen) -> Result[Checked, Problems]:
    """The user's own SQL may read a file. It is passed over, with what is below it, and is not held against them."""
    if isinstance(seen.manifest, Failure):
        return Failure(seen.manifest.failure())
    workspace, manifest, unsound = seen.workspace, seen.manifest.unwrap(), seen.unsound
    errors = tuple(problem for problem in unsound.values() if problem.code is not Code.SQL_REACHES_OUT)
    part, project = probing.without(manifest, set(unsound)), probing.with_plain_tests(seen.project, not unsound)
    result = plan_of(part).bind(lambda whole: validate_plan(workspace, project, whole, False))
    if errors or isinstance(result, Failure):
        return unless((*errors, *result.swap().value_or(())), Checked(manifest, (), (), ()))
    validated, left_out = result.unwrap(), seen.project.pipelines.keys() & manifest.nodes.keys() - part.nodes.keys()
    unbound = tuple(sorted({*validated.unbound, *left_out}))
    return Success(Checked(manifest, unbound, (), (*validated.warnings, *unsound.values())))


def _connected(workspace: Workspace, seen: Seen, alone: Checked, rows: bool) -> Result[Checked, Problems]:
    manifest = alone.manifest
    loads = manifest.sources(manifest.nodes)
    ways = {name: probing.columns_from(manifest.connections[s.connection].spec, s.read) for name, s in loads.items()}
    unread = {name for name, way in ways.items() if not rows and way != "catalog"}
    part = probing.without(manifest, unread | seen.unsound.keys())
    found = holds.waiting(seen.files.get(connections.FILE, ""), manifest.connections)
    found += fence.use_problems(workspace, seen.files, part, part.nodes)
    project = probing.with_plain_tests(seen.project, False)
    left_out = manifest.nodes.keys() - part.nodes.keys()
    return Result.do(
        alone._replace(
            unbound=tuple(name for name in alone.unbound if name in validated.unbound or name in left_out),
            unread=tuple(loads[name].key for name in sorted(unread)),
        )
        for whole in unless(found, part).bind(plan_of)
        for validated in validate_plan(workspace, project, whole, True, save=False)
    )


def state(workspace: Workspace) -> Result[Stored, Problems]:
    """It works on a project that cannot be loaded."""

    def scope_of(store: LocalStore, scope: Scope) -> Mapping[str, Payload] | None:
        try:
            return store.read(scope)
        except StoreError as error:
            if error.problem.code is not Code.BAD_STATE:
                raise
            return None

    def stored(store: LocalStore) -> Result[Stored, Problems]:
        return Success(Stored({scope: scope_of(store, scope) for scope in get_args(Scope)}, next(results(store), None)))

    return store_admitted(workspace).bind(lambda _: using_store(workspace, stored))


def store_admitted(workspace: Workspace) -> Result[Mapping[str, str], Problems]:
    def admitted(files: Mapping[str, str]) -> Result[Mapping[str, str], Problems]:
        found = fence.without_pipelines(workspace, files).swap().value_or(())
        escapes = (problem for problem in found if problem.code is Code.OUTSIDE_PROJECT)
        return unless((*escapes, *fence.store_problems(files)), files)

    return fence.texts(workspace).bind(admitted)


def diff(workspace: Workspace, base: str = "HEAD", data: bool = False) -> Result[Report, Problems]:
    """`base` is a git ref."""
    trees: Trees = {}
    run = as_of(None) if data else None

    def judged(seen: Seen, head: Manifest, old: Manifest | None) -> Result[None, Problems]:
        found = [*seen.unsound.values()]
        if old:
            same = {node.id for node in head.nodes.values()}
            found += fence.sql_problems(workspace, old, (n for n in old.nodes if old.nodes[n].id not in same)).values()
        for manifest in filter(None, (head, old) if data else ()):
            found += fence.use_problems(workspace, seen.files, manifest, manifest.sources(manifest.nodes))
        return unless(found, None)

    def with_rows(report: Report, old: Base, head: Manifest) -> Result[Report, Problems]:
        from pz_shell.api.trying import compared_rows

        mask = Masker((), {**(old.manifest.variables if old.manifest else {}), **head.variables})
        return compared_rows(workspace, old.manifest, head, None).map(
            lambda sinks: report._replace(data=tuple(probing.with_masked_names(each, mask) for each in sinks))
        )

    return Result.do(
        whole
        for seen in look(workspace, run, trees)
        for head in seen.manifest
        for ref in _ref_inside(workspace.directory, base)
        for old in base_of(workspace, head, ref, trees, run)
        for _ in judged(seen, head, old.manifest)
        for report in Success(report_of(workspace, old, head))
        for whole in (with_rows(report, old, head) if data else Success(report))
    )


def _ref_inside(directory: Path, base: str) -> Result[str, Problems]:
    if base.endswith(".json") or not _REF.fullmatch(base):
        return Failure((Problem(Code.NO_BASE, f"{base!r} is not a git ref", None, "name a branch, tag or commit"),))
    # If git fails here, it fails again with a better message.
    leaving = paths.links_leaving(links_at(directory, base).value_or({}))
    return unless((paths.escape(f"the link {link} at {base}", None) for link in leaving), base)
