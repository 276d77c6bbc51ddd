"""Which field of each file feeds which column. Names decide, never positions."""

from collections.abc import Sequence
from typing import NamedTuple

from pz_connectors.abi import ConnectorError, Context
from pz_connectors.files.tables import Field, Table
from pz_pure.codes import Code
from pz_pure.columns.types import Column, DataType, header_key
from pz_pure.plan.pushdown import Pushdown
from pz_pure.problems import listed
from pz_pure.run.landing import missing_columns


class Wanted(NamedTuple):
    name: str
    declared: DataType | None
    fields: dict[tuple[Field, ...], int]
    """For each distinct header, the index of the field. A header that lacks the column is absent."""
    earlier: DataType | None = None

    def index_in(self, table: Table) -> int | None:
        return self.fields.get(table.reader.fields)


def bind(
    tables: Sequence[Table],
    contract: Sequence[Column] | None,
    pushdown: Pushdown,
    sparse: bool,
    continued: bool,
    context: Context,
) -> list[Wanted]:
    """In a `sparse` format a record leaves out its empty values, so a column need only be in one of the files.

    If the read is `continued` from earlier runs, that may be a file that they read.
    """
    headers: dict[tuple[Field, ...], Table] = {}
    for table in tables:
        headers.setdefault(table.reader.fields, table)
    every = (
        _declared(headers, contract, sparse, continued, context) if contract else _discovered(headers, sparse, context)
    )
    needed = set(pushdown.needed([column.name for column in every]))
    return [column for column in every if column.name in needed]


def _declared(
    headers: dict[tuple[Field, ...], Table], contract: Sequence[Column], sparse: bool, continued: bool, context: Context
) -> list[Wanted]:
    names = [column.name for column in contract]
    present = {table.file.name: [field.name for field in fields] for fields, table in headers.items() if fields}
    if sparse and present:
        present = {listed(present, 3): [name for own in present.values() for name in own]}
    for file, own in present.items():
        if error := missing_columns(names, own, file):
            if not (sparse and continued):
                raise ConnectorError(*error)
            context.note(f"{error.message}; its rows get NULL", "warning")
    wanted = {header_key(column.name): Wanted(column.name, column.type, {}) for column in contract}
    for fields, table in headers.items():
        for index, field in enumerate(fields):
            column = wanted.get(header_key(field.name))
            if column and column.fields.setdefault(fields, index) != index:
                both = f"{fields[column.fields[fields]].name!r} and {field.name!r}"
                message = f"{table.file.name} has two columns for '{column.name}': {both}"
                raise ConnectorError(Code.AMBIGUOUS_FILE, message, "rename one of them in the file")
    return list(wanted.values())


def _discovered(headers: dict[tuple[Field, ...], Table], sparse: bool, context: Context) -> list[Wanted]:
    wanted: dict[str, Wanted] = {}
    for fields, table in headers.items():
        own = {header_key(field.name) for field in fields}
        for index, field in enumerate(fields):
            name = base = field.name.strip() or f"column{index}"
            repeat = 0
            while ((known := wanted.get(header_key(name))) and fields in known.fields) or (
                repeat and header_key(name) in own
            ):
                repeat += 1
                name = f"{base}_{repeat}"
            if repeat:
                context.note(f"{table.file.name}: column '{base}' is repeated, so the later one is named '{name}'")
            wanted.setdefault(header_key(name), Wanted(name, None, {})).fields[fields] = index
    if not wanted:
        name = next(iter(headers.values())).file.name
        raise ConnectorError(Code.MALFORMED_FILE, f"{name} is empty, so its columns are unknown", "declare `columns`")
    for fields, table in headers.items():
        if not sparse and (lacking := [column.name for column in wanted.values() if fields not in column.fields]):
            context.note(
                f"{table.file.name} lacks {listed(lacking)}, which other files have; its rows get NULL", "warning"
            )
    return list(wanted.values())
