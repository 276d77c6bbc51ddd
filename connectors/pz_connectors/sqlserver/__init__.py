"""The `sqlserver` connector's spec."""

import re
from collections.abc import Iterator

from pz_connectors.abi import Plugin
from pz_connectors.databases import options as shared
from pz_pure.codes import Code
from pz_pure.options import Option
from pz_pure.problems import Problem
from pz_pure.spec import ConnectorSpec, Driver, Location, Side

_AUTHENTICATIONS = (
    "Sql Password",
    *(
        f"Active Directory {way}"
        for way in ("Default", "Managed Identity", "Service Principal", "Password", "Integrated")
    ),
)
_COLUMN_TYPE = re.compile(
    r"int|bigint|float|bit|date|datetime2\([0-7]\)|decimal\((\d\d?), ?(\d\d?)\)|(n?)varchar\((?:max|([1-9]\d{0,3}))\)"
)


def _is_column_type(native: object) -> bool:
    if (found := _COLUMN_TYPE.fullmatch(str(native).lower())) is None:
        return False
    precision, scale, national, length = found.groups()
    return (
        (0 < int(precision) <= 38 and int(scale) <= int(precision))
        if precision
        else int(length or 1) <= (4000 if national else 8000)
    )


def _review(side: Side) -> Iterator[Problem]:
    yield from shared.review(side)
    options, given = side.options, side.options.values
    for key in sorted(given.keys() & {"query", "partition_column", "partitions"}) if "procedure" in given else ():
        yield Problem(Code.BAD_OPTION, f"'{key}' does not go with 'procedure'", options.at(key), "remove one of them")
    if "parameters" in given and "procedure" not in given:
        yield Problem(Code.BAD_OPTION, "'parameters' needs a 'procedure'", options.at("parameters"), "name it")
    for name, value in parameters.items() if isinstance(parameters := given.get("parameters"), dict) else ():
        if not re.fullmatch(r"@?\w+", name) or isinstance(value, dict | list):
            hint = "give each a name of letters, digits and underscores, and a single value"
            yield Problem(Code.BAD_OPTION, f"the parameter {name!r} is not valid", options.at("parameters"), hint)
    for name, native in columns.items() if isinstance(columns := given.get("columns"), dict) else ():
        if not _is_column_type(native):
            hint = (
                "use int, bigint, float, bit, date, datetime2(0-7), 'decimal(p,s)', nvarchar(n|max) or varchar(n|max)"
            )
            yield Problem(Code.BAD_OPTION, f"column '{name}' cannot be {native}", options.at("columns"), hint)


def _locate(side: Side) -> Location:
    place = shared.on_server(side, "dbo")
    return place._replace(path=place.path.lower())


PLUGIN = Plugin(
    ConnectorSpec(
        name="sqlserver",
        capabilities=shared.SERVER_CAPABILITIES,
        connection=(
            *shared.server(1433),
            Option("encrypt", "boolean", "whether to use TLS", True),
            Option("trust_server_certificate", "boolean", "whether to skip the check of its certificate", False),
            Option(
                "authentication",
                "text",
                "a managed identity's client id goes in `user`",
                choices=_AUTHENTICATIONS,
                loose=True,
            ),
        ),
        read=(
            *shared.SERVER_READ,
            Option("capture_instance", "text", "cdc: the capture instance; unset, <schema>_<table>"),
            Option("procedure", "text", "a stored procedure whose first result is read"),
            Option("parameters", "map", "its arguments by name; `$watermark` and `$watermark_upper` are the bounds"),
        ),
        write=(
            shared.TRUNCATE,
            Option("tablock", "boolean", "whether inserts lock the whole table, which is faster", True),
            Option("columns", "map", "SQL Server types for the columns that pz creates"),
        ),
        review=_review,
        review_sync=shared.review_sync,
        locate=_locate,
        driver=Driver(("mssql_python",), "pz[sqlserver]"),
    ),
    shared.opener("pz_connectors.sqlserver.link", "pz_connectors.sqlserver.log"),
)
