"""The statements that only SQL Server's link runs, and what it tells the driver."""

from collections.abc import Mapping, Sequence
from typing import Any

from pz_connectors.abi import ReadRequest
from pz_connectors.databases.fields import Field
from pz_connectors.databases.link import Trouble
from pz_connectors.databases.options import Table, table_of
from pz_connectors.sqlserver.dialect import SqlServer
from pz_pure.document import Value
from pz_pure.options import Options

_DIALECT = SqlServer()
SESSION = "SET XACT_ABORT ON; SET NOCOUNT ON"
_NUMBERS: dict[Trouble, tuple[int, ...]] = {
    "lost": (233, 596, 4221, 10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920),
    "busy": (601, 1205, 1222, 3960),
    "denied": (229, 230, 262, 1088, 2760),
    "login": (4060, 18456),
}


def trouble_of(state: str | None, number: int | None, message: str) -> Trouble:
    for trouble, numbers in _NUMBERS.items():
        if number in numbers:
            return trouble
    if state == "28000" or any(words in message for words in ("certificate", "Login failed", "load the driver")):
        return "login"
    return "lost" if (state or "").startswith(("08", "HYT")) else "busy" if state == "40001" else "refused"


def connection_keywords(options: Options) -> dict[str, str]:
    host, way = options.text("host") or "", (options.text("authentication") or "").replace(" ", "")
    keywords = {
        "Server": host if "\\" in host and options.integer("port") == 1433 else f"tcp:{host},{options.integer('port')}",
        "Database": options.text("database"),
        "UID": options.text("user"),
        "PWD": options.text("password"),
        "Authentication": way.replace("ManagedIdentity", "MSI"),
        "Trusted_Connection": None if way or options.text("user") else "yes",
        "Encrypt": "yes" if options.flag("encrypt") else "no",
        "TrustServerCertificate": "yes" if options.flag("trust_server_certificate") else "no",
    }
    return {key: value for key, value in keywords.items() if value}


def exists(table: Table) -> str:
    return f"SELECT 1 AS found WHERE OBJECT_ID({_DIALECT.text(_DIALECT.table(table))}) IS NOT NULL"


def describing(sql: str) -> str:
    return (
        "SELECT error_message, name, COALESCE(system_type_name, user_type_name) AS native, collation_name, is_nullable,"
        f" is_identity_column FROM sys.dm_exec_describe_first_result_set({_DIALECT.text(sql)}, NULL, 0)"
        " ORDER BY column_ordinal"
    )


def fields_of(described: Sequence[Sequence[Any]]) -> tuple[Field, ...]:
    return tuple(
        _DIALECT.field(name or f"column{at + 1}", native)._replace(
            collation=order, required=not nullable, identity=bool(identity)
        )
        for at, (_, name, native, order, nullable, identity) in enumerate(described)
    )


def _argument(value: Value) -> str:
    """EXEC takes only constants."""
    if value is None or isinstance(value, bool):
        return "NULL" if value is None else _DIALECT.boolean(value)
    return repr(value) if isinstance(value, int | float) else _DIALECT.text(str(value))


def call(request: ReadRequest) -> str | None:
    options, bounds = request.read.options, request.bounds
    if (procedure := options.text("procedure")) is None:
        return None
    edges = {"$watermark": bounds and bounds.lower, "$watermark_upper": bounds and bounds.upper}
    given = options.values.get("parameters")
    declarations, arguments = [], []
    for at, (name, value) in enumerate(given.items() if isinstance(given, Mapping) else ()):
        edge = edges.get(value) if isinstance(value, str) else None
        sql = edge.mark.text if edge else "NULL" if isinstance(value, str) and value in edges else _argument(value)
        if edge and edge.mark.is_time:  # Text with six decimals does not convert to a datetime.
            declarations.append(f"DECLARE @bound{at} datetime2 = {_DIALECT.moment(edge.mark)}; ")
            sql = f"@bound{at}"
        arguments.append(f" @{name.removeprefix('@')} = {sql}")
    return f"{''.join(declarations)}EXEC {_DIALECT.table(table_of(procedure, 'dbo'))}{','.join(arguments)}"


def converted(sql: str, fields: Sequence[Field]) -> str:
    """Has the server convert the result of a statement that cannot be wrapped in a SELECT."""
    if not any(map(_DIALECT.wire, fields)):
        return sql
    columns = ", ".join(f"c{at} {_DIALECT.wire(field) or field.native}" for at, field in enumerate(fields))
    return f"EXEC ({_DIALECT.text(sql)}) WITH RESULT SETS (({columns}))"
