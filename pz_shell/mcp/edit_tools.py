"""The tools that write the project's files. Each then validates it offline, and undoes nothing."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from returns.result import Result, Success

from pz_pure.mcp import connection_edits as edits
from pz_pure.problems import Problems
from pz_pure.project.connections import FILE
from pz_shell.api.confined import editing
from pz_shell.mcp.replies import errors, present, refused, warnings
from pz_shell.mcp.tools import Call, Json

T = TypeVar("T")
_Name = Annotated[str, "The connection's name"]
_Connector = Annotated[str, "As pz_connector_reference names it"]
_Options = Annotated[Json, "The connection's options, by their YAML keys. A credential must be one ${NAME}."]
_Entity = Annotated[str, "The entity's name: a table, or a file's stem"]
_Read = Annotated[Json | None, "The options of its read, such as `columns`, by their YAML keys"]
_Write = Annotated[Json | None, "The options of its write, such as `strategy`, by their YAML keys"]
_Pipeline = Annotated[str, "The pipeline's name, with no folder or extension"]


def _verified(done: Result[editing.Applied[T], Problems], shape: Callable[[T], Json]) -> Json:
    if not isinstance(done, Success):
        return refused(done.failure(), edits=True)
    value, checked = done.unwrap()
    result = shape(value) | present(warnings=checked.map(lambda c: warnings(c.warnings)).value_or(None))
    return {
        "ok": isinstance(checked, Success),
        "applied": True,
        **errors(checked.swap().value_or(())),
        "result": result,
    }


def _connections(call: Call, change: edits.Change, **names: str) -> Json:
    def shape(edited: edits.Edited) -> Json:
        note = f"no tool uses this connection until the user has reviewed it and deleted the `# pz mcp:` line in {FILE}"
        more = present(dropped_comment=edited.dropped_comment, dropped_options=edited.dropped_options)
        return {"file": FILE, **names, **more, **({"held": True, "note": note} if edited.held else {})}

    return _verified(editing.edit_connections(call.workspace, change), shape)


def pz_init_project(
    call: Call, template: Annotated[str, "minimal, sample, incremental, http, postgres or sqlserver"] = "minimal"
) -> Json:
    """Start a project in the server's directory, which must be empty."""
    made, directory = editing.init(call.workspace, template), str(call.workspace.directory)
    return _verified(made, lambda files: {"created": True, "dir": directory, "template": template, "files": files})


def pz_add_connection(call: Call, name: _Name, connector: _Connector, connection: _Options) -> Json:
    """Add a connection to connections.yml. One that is remote, or has a variable, waits for the user's review."""
    return _connections(call, edits.add_connection(name, connector, connection))


def pz_update_connection(call: Call, name: _Name, connector: _Connector, connection: _Options) -> Json:
    """Replace all of a connection's own options; one that you leave out is removed. Its entities stay."""
    return _connections(call, edits.update_connection(name, connector, connection))


def pz_remove_connection(call: Call, name: _Name) -> Json:
    """Remove a connection, with its entities, from connections.yml."""
    return _connections(call, edits.remove_connection(name))


def pz_add_entity(call: Call, connection: _Name, entity: _Entity, read: _Read = None, write: _Write = None) -> Json:
    """Declare an entity under a connection. Its options then go here, and not in source() or sink()."""
    return _connections(call, edits.add_entity(connection, entity, read, write), connection=connection, entity=entity)


def pz_set_entity_options(
    call: Call, connection: _Name, entity: _Entity, read: _Read = None, write: _Write = None
) -> Json:
    """Replace both of an entity's blocks; a block or an option that you leave out is removed."""
    change = edits.set_entity_options(connection, entity, read, write)
    return _connections(call, change, connection=connection, entity=entity)


def pz_remove_entity(call: Call, connection: _Name, entity: _Entity) -> Json:
    """Remove an entity's declaration. Its data is not touched."""
    return _connections(call, edits.remove_entity(connection, entity), connection=connection, entity=entity)


def pz_write_pipeline(
    call: Call,
    name: _Pipeline,
    sql: Annotated[str, "One DuckDB query, which reads only {{ source(...) }} and {{ ref(...) }}, and has no env()"],
    checks_yaml: Annotated[
        str | None, "The sidecar's YAML, starting `pipeline: NAME`; unset, it stays as it is"
    ] = None,
) -> Json:
    """Create or overwrite a pipeline. To write its rows, start with INSERT INTO {{ sink('connection', 'entity') }}."""
    written = editing.write_pipeline(call.workspace, name, sql, checks_yaml)
    return _verified(written, lambda files: present(**files._asdict()))


def pz_remove_pipeline(call: Call, name: _Pipeline) -> Json:
    """Delete a pipeline and its sidecar."""
    gone = editing.remove_pipeline(call.workspace, name)
    return _verified(gone, lambda f: {"sql_file": f.sql_file, "checks_file_removed": f.checks_file is not None})
