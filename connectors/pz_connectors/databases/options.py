"""What the specs of the database connectors share."""

import posixpath
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from pz_connectors.abi import Connector
from pz_pure.codes import Code
from pz_pure.options import Option, Options, Schema
from pz_pure.problems import Problem
from pz_pure.spec import Capability, Location, Side

CAPABILITIES = frozenset(
    {
        *(Capability.ARROW_READ, Capability.COLUMN_PRUNING, Capability.PREDICATE_PUSHDOWN),
        *(Capability.ARROW_WRITE, Capability.QUERY_WRITE, Capability.REPLACE, Capability.MERGE),
        Capability.APPLY_DELETES,
    }
)
SERVER_CAPABILITIES = CAPABILITIES | {Capability.CHANGE_CAPTURE}
QUERY = Option("query", "text", "SQL in the database's own dialect, read in place of the table")
SERVER_READ = (
    QUERY,
    Option("partition_column", "text", "a number, date or timestamp column whose range is split"),
    Option("partitions", "integer", "how many connections read at once; unset, one", minimum=1, maximum=16),
)
TRUNCATE = Option("truncate", "boolean", "replace by TRUNCATE, which is faster but locks readers out")
PATH = Option("path", "text", "the database file; a relative path starts at the project", required=True)
COMMAND_TIMEOUT = Option(
    "command_timeout_seconds",
    "integer",
    "the longest wait for a statement, or for its next rows; 0 is no limit",
    0,
    minimum=0,
    maximum=86400,
)
TLS_FILES = (
    Option("ssl_ca", "text", "a file of the authorities to trust; unset, the system's"),
    Option("ssl_cert", "text", "a client certificate's file"),
    Option("ssl_key", "text", "the file of its private key"),
)
SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


class Table(NamedTuple):
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


def table_of(entity: str, default_schema: str) -> Table:
    schema, _, name = entity.rpartition(".")
    return Table(schema or default_schema, name)


def server(port: int) -> Schema:
    return (
        Option("host", "text", "the server's name or address", required=True),
        Option("port", "integer", "the server's port", port, minimum=1, maximum=65535),
        Option("database", "text", "the database's name", required=True),
        Option("user", "text", "who logs in"),
        Option("password", "text", "the user's password", secret=True),
        Option("connect_timeout_seconds", "integer", "the longest wait for a connection", 15, minimum=1, maximum=3600),
        COMMAND_TIMEOUT,
    )


def review(side: Side) -> Iterator[Problem]:
    options, given = side.options, side.options.values
    if side.entity.count(".") > 1 and not given.keys() & {"query", "procedure"}:
        hint = "write table or schema.table; the database belongs in the connection"
        yield Problem(Code.BAD_ENTITY_NAME, f"{side.entity!r} has more than two parts", options.doc.at, hint)
    if "query" in given and not (options.text("query") or "").strip():
        yield Problem(Code.BAD_OPTION, "'query' is empty", options.at("query"), "write the SQL, or remove the key")
    if (options.integer("partitions") or 1) > 1 and "partition_column" not in given:
        hint = "name a number, date or timestamp column in `partition_column`"
        yield Problem(Code.BAD_OPTION, "'partitions' has no column to split", options.at("partitions"), hint)
    if "path" in side.connection.values and _file(side).split("/")[0] == ".pz":
        hint = "keep it elsewhere; pz removes what is under .pz"
        yield Problem(Code.BAD_OPTION, "the database file is under .pz", side.connection.at("path"), hint)


def review_sync(side: Side, cursor_type: str | None, windowed: bool) -> Iterator[Problem]:
    keys = (
        ("query", "procedure", "partition_column", "partitions")
        if side.captures
        else ("publication", "capture_instance")
    )
    for key in (key for key in keys if key in side.options.values):
        message = f"'{key}' {'does not go with' if side.captures else 'needs'} sync mode cdc"
        yield Problem(Code.BAD_OPTION, message, side.options.at(key), "remove it, or change the mode")


def _file(side: Side) -> str:
    return posixpath.normpath(side.connection.text("path") or "")


def on_server(side: Side, default_schema: str) -> Location:
    host, port, database = (side.connection.values.get(key) for key in ("host", "port", "database"))
    path = f"{host}:{port}/{database}/{table_of(side.entity, default_schema)}"
    return Location(path, query=side.options.text("query"))


def in_file(side: Side) -> Location:
    return Location(str(table_of(side.entity, "main")).lower(), file=_file(side), query=side.options.text("query"))


def opener(module: str, log: str | None = None) -> Callable[[Options, Path], Connector]:
    """One module's `connect` makes a link, and the other's `Log` captures changes. Both are imported late."""

    def connect(options: Options, project: Path) -> Connector:
        from pz_connectors.databases.capturing import CapturingDatabase
        from pz_connectors.databases.connector import Database

        link = import_module(module).connect
        if log is None:
            return Database(link, options, project)
        return CapturingDatabase(link, lambda *given: import_module(log).Log(*given), options, project)

    return connect
