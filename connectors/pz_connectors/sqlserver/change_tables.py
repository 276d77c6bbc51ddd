"""The decisions and statements of change capture on SQL Server. A token is an LSN, as 20 hex digits."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pz_connectors.databases.fields import Field
from pz_connectors.databases.options import Table
from pz_connectors.sqlserver.dialect import SqlServer
from pz_pure.run.changes import CHANGED_AT, OP, POSITION

_DIALECT = SqlServer()
_text = _DIALECT.text
HEADER = tuple(map(_DIALECT.field, (OP, POSITION, CHANGED_AT), ("nvarchar(6)", "nvarchar(60)", "datetimeoffset(3)")))
DATABASE_SQL = "SELECT is_cdc_enabled FROM sys.databases WHERE database_id = DB_ID()"


class Instance(NamedTuple):
    oldest: str
    newest: str | None
    """None until the capture job has run."""
    columns: frozenset[str]
    key: tuple[str, ...]


def _hex(binary: str) -> str:
    return f"CONVERT(nvarchar(20), {binary}, 2)"


def range_sql(table: Table, name: str) -> str:
    """No row if the table has no such capture instance."""
    oldest, newest = _hex(f"sys.fn_cdc_get_min_lsn({_text(name)})"), _hex("sys.fn_cdc_get_max_lsn()")
    this = f"capture_instance = {_text(name)} AND source_object_id = OBJECT_ID({_text(_DIALECT.table(table))})"
    return f"SELECT {oldest} AS oldest, {newest} AS newest FROM cdc.change_tables WHERE {this}"


def columns_sql(name: str) -> str:
    """Each captured column, and its place in the key if it has one."""
    return (
        "SELECT c.column_name, k.index_ordinal FROM cdc.captured_columns AS c"
        " JOIN cdc.change_tables AS t ON t.object_id = c.object_id"
        " JOIN sys.columns AS live ON live.object_id = t.source_object_id AND live.column_id = c.column_id"
        " LEFT JOIN cdc.index_columns AS k ON k.object_id = c.object_id AND k.column_id = c.column_id"
        f" WHERE t.capture_instance = {_text(name)} AND c.is_computed = 0 ORDER BY k.index_ordinal"
    )


def _arguments(table: Table, name: str) -> str:
    return (
        f"@source_schema = {_text(table.schema)}, @source_name = {_text(table.name)}, @capture_instance = {_text(name)}"
    )


def enabling(table: Table, name: str) -> str:
    return f"EXEC sys.sp_cdc_enable_table {_arguments(table, name)}, @role_name = NULL;"


def disabling(table: Table, name: str) -> str:
    return f"EXEC sys.sp_cdc_disable_table {_arguments(table, name)};"


def unmet(table: Table, name: str, enabled: bool, instance: Instance | None, wanted: Sequence[str]) -> Iterator[str]:
    again = f"{disabling(table, name)} {enabling(table, name)}"
    if not enabled:
        yield "the database does not capture changes: EXEC sys.sp_cdc_enable_db;"
    if instance is None:
        yield f"the table has no capture instance {name}: {enabling(table, name)}"
        return
    if instance.newest is None or instance.oldest > instance.newest:
        yield "the capture job has not run yet: start SQL Server Agent, and EXEC sys.sp_cdc_start_job;"
    if not instance.key:
        yield f"{table} had no key when capture began: add a primary key, and {again}"
    if absent := [column for column in wanted if column not in instance.columns]:
        yield f"{', '.join(absent)} is not captured: leave it out of `columns`, or, unless it is computed, {again}"


def history_lost(instance: Instance, token: str) -> bool:
    valid = re.fullmatch("[0-9A-F]{20}", token)
    return not (valid and int(instance.oldest, 16) - 1 <= int(token, 16) <= int(instance.newest or "0", 16))


def changes_relation(name: str, fields: Sequence[Field], after: str, upto: str) -> str:
    """The change table itself, since the functions over it leave out the column that orders a key's changes."""
    parts = ("c.[__$start_lsn]", "CAST(COALESCE(c.[__$command_id], 0) AS binary(4))", "c.[__$seqval]")
    position = " + N'-' + ".join([*map(_hex, parts), "CAST(c.[__$operation] AS nvarchar(1))"])
    operation = "CASE c.[__$operation] WHEN 1 THEN N'delete' WHEN 2 THEN N'insert' ELSE N'update' END"
    moment = "TODATETIMEOFFSET(CAST(m.tran_end_time AS datetime2(3)), DATEPART(tz, SYSDATETIMEOFFSET()))"
    columns = ", ".join(f"c.{_DIALECT.quote(field.name)}" for field in fields)
    return (
        f"(SELECT {operation} AS {OP}, {position} AS {POSITION}, {moment} AS {CHANGED_AT}, {columns}"
        f" FROM {_DIALECT.table(Table('cdc', f'{name}_CT'))} AS c"
        " LEFT JOIN cdc.lsn_time_mapping AS m ON m.start_lsn = c.[__$start_lsn]"
        f" WHERE c.[__$operation] <> 3 AND c.[__$start_lsn] > 0x{int(after, 16):020X}"
        f" AND c.[__$start_lsn] <= 0x{int(upto, 16):020X}) AS q"
    )
