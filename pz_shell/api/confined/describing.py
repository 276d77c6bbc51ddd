"""An entity's columns."""

from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.columns.types import Column
from pz_pure.compile.calls import EntityCall
from pz_pure.compile.endpoints import source_nodes
from pz_pure.compile.manifest import Manifest, Node, SourceLoad
from pz_pure.document import Entries
from pz_pure.mcp.probing import columns_from
from pz_pure.plan.plan import Step, plan
from pz_pure.problems import Place, Problem, Problems, has_errors
from pz_pure.project.connections import FILE
from pz_pure.spec import Capability
from pz_shell.api.compiling import Workspace
from pz_shell.api.confined.fence import Seen, look, sql_problems, unless, use_problems
from pz_shell.api.validating import live_columns
from pz_shell.execute.connections import Connections, connections_for
from pz_shell.execute.failures import failure_of

_QUOTE_NO_ROW = (Code.FILE_MISSING, Code.PERMISSION_DENIED)


class Described(NamedTuple):
    columns: tuple[Column, ...]
    fetched: bool
    """If not, they are the contract's."""


def entity_schema(workspace: Workspace, connection: str, entity: str, rows: bool) -> Result[Described, Problems]:
    """Without `rows`, only a database's catalog or a local file is opened, and no error quotes the file."""
    return Result.do(
        described
        for seen in look(workspace)
        for node, load in _source(seen, connection, entity)
        for described in _describe(workspace, seen, node, load, rows)
    )


def _source(seen: Seen, connection: str, entity: str) -> Result[tuple[Node, SourceLoad], Problems]:
    """As a pipeline reads it, or else as a bare source() would."""
    found: list[Problem] = []
    nodes = [*seen.manifest.map(lambda manifest: list(manifest.nodes.values())).value_or([])]
    for node in nodes:
        if isinstance(load := node.work, SourceLoad) and (load.connection, load.entity) == (connection, entity):
            return Success((node, load))
    bare = source_nodes([EntityCall(connection, entity, Entries(Place(FILE)))], seen.project, found)
    for node in bare.values():
        if isinstance(node.work, SourceLoad) and not has_errors(found):
            return Success((node, node.work))
    causes = found or seen.project.findings
    return Failure(tuple(Problem(Code.PROBE_FAILED, p.message, p.at, p.hint) for p in causes if not p.code.is_warning))


def _describe(
    workspace: Workspace, seen: Seen, node: Node, load: SourceLoad, rows: bool
) -> Result[Described, Problems]:
    project, contract = seen.project, load.read.contract
    connection = project.connections[load.connection]
    assert connection
    load = load._replace(read=load.read._replace(contract=None, sync=None))
    way = columns_from(connection.spec, load.read)
    if contract and (way == "header" or (way == "rows" and (not rows or connection.spec.can(Capability.UNSEARCHABLE)))):
        return Success(Described(contract, False))
    if way == "rows" and not rows:
        hint = "declare its `columns`, or ask the user to start the server with --allow-run"
        return Failure((Problem(Code.NEEDS_ALLOW_RUN, f"only its rows show the columns of {load.key}", None, hint),))
    variables = seen.manifest.map(lambda manifest: manifest.variables).value_or(project.variables)
    nodes, used = {node.name: node._replace(work=load)}, {connection.name: connection}
    alone = Manifest(project.name, project.version, project.engine, used, nodes, {node.name: 1}, variables, ())

    def fetch(step: Step, opened: Connections) -> Result[Described, Problems]:
        try:
            columns = live_columns(workspace, step, load, opened.connectors[connection.name](), ())
        except Exception as error:
            code, message, hint = failure_of(error, node)
            if way == "header" and not rows and code not in _QUOTE_NO_ROW:
                message, hint = (
                    f"{code.meaning[:-1]} ({code})",
                    "the details quote rows; ask the user to run `pz validate --connect`",
                )
        else:
            if columns or contract:
                return Success(Described(columns or contract or (), bool(columns)))
            message, hint = "its columns are known only once it is read", "declare its `columns`"
        mask = opened.mask
        return Failure(
            (Problem(Code.PROBE_FAILED, f"{load.key}: {mask(message)}", None, mask(hint or "check its options")),)
        )

    found = (*sql_problems(workspace, alone, nodes).values(), *use_problems(workspace, seen.files, alone, nodes))
    return Result.do(
        described
        for whole in unless(found, alone).bind(plan)
        for opened in connections_for(alone, used, workspace.registry, workspace.directory, workspace.environ)
        for described in fetch(whole.steps[node.name], opened)
    )
