"""Fits the data to the target table, and the table to the data as far as `schema_policy` allows.

    paired -> survey_sql -> (DuckDB measures the data) -> fitted -> converting

A column is judged by its values: it may go into any type that holds each of them exactly. Nothing is ever narrowed.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pz_connectors.abi import ConnectorError
from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import Field, Shape, Target
from pz_connectors.databases.options import Table
from pz_connectors.databases.selecting import named
from pz_pure.codes import Code
from pz_pure.columns.conform import conform, unless_null
from pz_pure.columns.from_text import Fail
from pz_pure.columns.types import JSON, MOMENTS, NUMBERS, VARCHAR, Column, DataType
from pz_pure.problems import listed
from pz_pure.project.model import Write
from pz_pure.sqltext import fold, identifier, literal, subquery

Paired = Sequence[tuple[Column, Field | None]]


class Fit(NamedTuple):
    column: Column
    field: Field
    change: Literal["add", "widen"] | None = None


def paired(columns: Sequence[Column], table: Table, target: Target | None, write: Write) -> Paired:
    fields = target.fields if target else ()
    pairs = [(column, None if (at := named(fields, column.name)) is None else fields[at]) for column in columns]
    absent = [column.name for column, field in pairs if field is None]
    if target and absent and write.schema_policy == "fail_on_change":
        message = f"{table} has no column {listed(map(repr, absent))}; it has: {listed(f.name for f in fields)}"
        raise ConnectorError(Code.SCHEMA_MISMATCH, message, "add it, leave it out, or set `schema_policy: additive`")
    return pairs


def declared_types(write: Write, columns: Sequence[Column]) -> Mapping[str, str]:
    """The types that the write's `columns` gives, by folded name."""
    given = write.options.values.get("columns")
    types = {fold(name): str(native) for name, native in given.items()} if isinstance(given, dict) else {}
    if unknown := sorted(types.keys() - {fold(column.name) for column in columns}):
        raise ConnectorError(Code.BAD_OPTION, f"the pipeline returns no column '{unknown[0]}'", "correct `columns`")
    return types


def _family(kind: DataType) -> object:
    if kind.name in NUMBERS | {"BOOLEAN"}:
        return NUMBERS
    return MOMENTS if kind.name in MOMENTS else bool(kind.children) or kind.name


def _converted(dialect: Dialect, column: Column, field: Field, fail: Fail) -> str:
    value, kind = identifier(column.name), dialect.holding(field, column.type)
    if _family(kind) != _family(column.type) and not {kind, column.type} & {VARCHAR, JSON}:
        if column.type.name == "ENUM":
            return conform(f"{value}::VARCHAR", VARCHAR, kind, fail)
        return f"({unless_null(value, fail)})::{kind}"
    if (column.type, kind) == (VARCHAR, JSON):
        return f"(CASE WHEN json_valid({value}) THEN {value} WHEN {value} IS NOT NULL THEN {fail(value)} END)::JSON"
    if (column.type, kind) == (JSON, VARCHAR):
        return f"{value}::VARCHAR"
    converted = conform(value, column.type, kind, fail)
    if column.type in (VARCHAR, JSON) and kind != column.type:  # Blank text is not NULL.
        return f"coalesce({converted}, {unless_null(value, fail)})"
    return converted


def _may_widen(dialect: Dialect, field: Field, write: Write, declared: Mapping[str, str]) -> bool:
    return write.schema_policy == "evolve" or (dialect.grows(field) and fold(field.name) not in declared)


def survey_sql(dialect: Dialect, pairs: Paired, write: Write, sql: str) -> str | None:
    """For each column, its longest text and whether a value does not fit. None if no decision depends on them."""
    declared, items = declared_types(write, [column for column, _ in pairs]), []
    for column, field in pairs:
        value, longest, misfit = identifier(column.name), "NULL", "false"
        text = dialect.field("", dialect.unbounded_text) if field is None else field
        widens = field is not None and _may_widen(dialect, field, write, declared)
        if (widens and text.type == VARCHAR) or (field is None and dialect.sizes_text and column.type == VARCHAR):
            longest = f"max({dialect.length(text, f'{value}::VARCHAR')})"
        if field and widens:
            converted = _converted(dialect, column, field, lambda _: "NULL")
            fits = " AND ".join([f"({converted}) IS NOT NULL", *dialect.limits(field, f"({converted})")])
            misfit = f"coalesce(bool_or({value} IS NOT NULL AND NOT coalesce({fits}, false)), false)"
        items += [longest, misfit]
    return f"SELECT {', '.join(items)} FROM {subquery(sql)}" if set(items) - {"NULL", "false"} else None


def fitted(dialect: Dialect, pairs: Paired, write: Write, survey: Sequence[Any] | None) -> list[Fit]:
    declared, fits = declared_types(write, [column for column, _ in pairs]), []
    texts = sum(c.name in write.keys and c.type.name not in NUMBERS | MOMENTS | {"BOOLEAN"} for c, _ in pairs)
    for at, (column, field) in enumerate(pairs):
        longest, misfit = survey[2 * at : 2 * at + 2] if survey else (None, False)
        shape = Shape(longest, max(1, texts), len(write.keys) - texts) if column.name in write.keys else Shape(longest)
        if field is None:
            native = declared.get(fold(column.name)) or dialect.native(column.type, shape)
            if native is None:
                message = f"the database has no type for column '{column.name}', which is {column.type}"
                raise ConnectorError(Code.UNWRITABLE_TYPE, message, "cast it in the pipeline, for instance to varchar")
            new = dialect.field(column.name, native)
            fits.append(Fit(column, new._replace(collation=dialect.key_collation(new) if shape.keys else None), "add"))
        elif misfit and (native := dialect.widened(field, column.type, shape)) and native != field.native:
            new = dialect.field(field.name, native)
            kept = field._replace(native=native, kind=new.kind, type=new.type, open=new.open, size=new.size)
            fits.append(Fit(column, kept._replace(collation=field.collation if new.type == VARCHAR else None), "widen"))
        else:
            fits.append(Fit(column, field))
    return fits


def _failing(fit: Fit, table: Table, redacted: Sequence[str]) -> Fail:
    code = Code.INEXACT_VALUE if fit.change else Code.SCHEMA_MISMATCH
    kind = fit.field.native + " NOT NULL" * fit.field.required
    before = literal(f"{code} column '{fit.field.name}' of {table} is {kind}, which cannot hold '")
    if fold(fit.column.name) in map(fold, redacted):
        return lambda _: f"error({before} || '•••''')"
    return lambda value: f"error({before} || replace(left({value}::VARCHAR, 80), chr(0), '\\0') || '''')"


def converting(
    dialect: Dialect, fits: Sequence[Fit], table: Table, sql: str, redacted: Sequence[str], lenient: bool = False
) -> str:
    """The rows as the bulk load takes them. A value that does not fit fails the query, which names its column.

    If `lenient`, it becomes NULL. That suits keys to remove, since the target cannot have such a key.
    """
    inner, outer = [], []
    for at, fit in enumerate(fits):
        (column, field, _), value, fail = (
            fit,
            f"c{at}",
            (lambda _: "NULL") if lenient else _failing(fit, table, redacted),
        )
        inner.append(f"{_converted(dialect, column, field, fail)} AS {value}")
        encoded = dialect.encoded(field, value, dialect.holding(field, column.type))
        if tests := dialect.limits(field, value):
            encoded = (
                f"CASE WHEN {value} IS NULL THEN NULL WHEN {' AND '.join(tests)} THEN {encoded} ELSE {fail(value)} END"
            )
        if field.required and not (field.identity or lenient):
            encoded = f"CASE WHEN {value} IS NULL THEN {_failing(fit, table, ())(literal('NULL'))} ELSE {encoded} END"
        outer.append(f"{encoded} AS {value}")
    return f"SELECT {', '.join(outer)} FROM (SELECT {', '.join(inner)} FROM {subquery(sql)})"
