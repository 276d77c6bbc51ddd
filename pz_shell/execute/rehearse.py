"""The dry compile: every query is bound against empty tables before anything runs."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from pz_connectors.abi import SqlError
from pz_pure.columns.types import Column, select_nulls
from pz_pure.compile.manifest import Check, Manifest, Node, Pipeline, SinkWrite, SourceLoad
from pz_pure.masking import Masker
from pz_pure.problems import Problem, Problems, in_order
from pz_pure.project.model import CustomSql
from pz_pure.run.checks import check_sql
from pz_pure.run.rehearsal import column_problems, columns_depend_on_data, sql_problem
from pz_pure.sqltext import named_tables, staged
from pz_shell.execute.quarantine import no_rejects
from pz_shell.workbench.duck import open_in_memory
from pz_shell.workbench.protocol import Session


class Rehearsal(NamedTuple):
    problems: Problems
    unbound: tuple[str, ...]
    """Pipelines that were only parsed, because their input's columns are not known before the run."""
    columns: Mapping[str, tuple[Column, ...]]


def rehearse(
    manifest: Manifest,
    selected: Collection[str],
    project: Path,
    live: Mapping[str, tuple[Column, ...]] | None = None,
    describe: Collection[str] = (),
) -> Rehearsal:
    """`live` has the columns of sources that lack a contract, where they have been fetched.

    The result has the columns of those in `describe` that could be bound.
    """
    workbench = open_in_memory(project)
    session, mask = workbench.session(), Masker((), manifest.variables, manifest.nodes)
    found: list[Problem] = []
    known: set[str] = set()
    unknown = {name.lower() for name in manifest.nodes}
    try:
        for node in (node for name, node in manifest.nodes.items() if name in selected):
            if live and node.name in live and isinstance(load := node.work, SourceLoad):
                node = node._replace(work=load._replace(read=load.read._replace(contract=live[node.name])))
            try:
                if _rehearse(node, known, unknown, session, found):
                    no_rejects(session, node)
                    known.add(node.name)
                    unknown.discard(node.name.lower())
            except SqlError as error:
                found.append(sql_problem(node, mask(str(error)), error.line))
        columns = {name: session.columns(f"FROM {staged(name)}") for name in known.intersection(describe)}
    finally:
        session.close()
        workbench.close()
    pipelines = (name for name in selected if isinstance(manifest.nodes[name].work, Pipeline))
    return Rehearsal(in_order(found), tuple(sorted(name for name in pipelines if name not in known)), columns)


def _rehearse(node: Node, known: set[str], unknown: set[str], session: Session, found: list[Problem]) -> bool:
    """Returns whether the node's columns are now known."""
    match node.work:
        case SourceLoad(read=read) if read.contract:
            session.create_empty(node.name, select_nulls(read.contract))
            return True
        case Pipeline(sql, origin) if known.issuperset(node.parents) and not columns_depend_on_data(sql):
            session.create_empty(node.name, sql)
            if origin.sidecar.redacted:
                found += column_problems(node, [column.name for column in session.columns(f"FROM {staged(node.name)}")])
            return True
        case Pipeline(sql):
            session.parse(sql)
        case Check(pipeline, check) if isinstance(check.rule, CustomSql):
            session.parse(check.rule.sql)
            if (
                pipeline in known
                and not columns_depend_on_data(check.rule.sql)
                and not named_tables(check.rule.sql) & unknown
            ):
                session.columns(check.rule.sql)
        case Check(pipeline) as check if pipeline in known:
            session.columns(check_sql(check, 0).violations)
        case SinkWrite(write=write, pipeline=pipeline) if (write.partition_by or write.keys) and pipeline in known:
            found += column_problems(node, [column.name for column in session.columns(f"FROM {staged(pipeline)}")])
    return False
