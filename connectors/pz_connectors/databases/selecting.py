"""The statements of a read: which columns, which rows, and in how many parts."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from itertools import pairwise
from typing import NamedTuple

from pz_connectors.abi import ConnectorError, ReadRequest
from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import Carrier, Field
from pz_connectors.databases.filters import Filter, Subject, joined
from pz_pure.codes import Code
from pz_pure.columns.types import MOMENTS, NUMBERS, Column, DataType, decimal, header_key
from pz_pure.columns.widening import digits
from pz_pure.problems import suggest
from pz_pure.run.landing import missing_columns
from pz_pure.sqltext import fold, subquery, tokens
from pz_pure.state.marks import Mark, parse_mark


class Wanted(NamedTuple):
    position: int
    field: Field
    declared: DataType | None


def as_relation(query: str) -> str:
    """The query as something to select from. Whether the database takes it is for the database to say."""
    words = list(tokens(query))
    while words and words[-1].text == ";":
        query = query[: words.pop().start]
    return f"{subquery(query)} AS q"


def may_be_unwrappable(query: str) -> bool:
    """False for a plain SELECT, which fails as a subquery only if it would fail alone."""
    words = [word.text.lower() for word in tokens(as_relation(query))]
    return words[1] != "select" or not {";", "into", "order", "option", "for"}.isdisjoint(words)


def named(fields: Sequence[Field], name: str) -> int | None:
    """The position of the field with just that name, or else of the only one that differs in case."""
    exact = [at for at, field in enumerate(fields) if field.name == name]
    found = exact or [at for at, field in enumerate(fields) if header_key(field.name) == header_key(name)]
    return found[0] if len(found) == 1 else None


def wanted_fields(fields: Sequence[Field], request: ReadRequest, where: str) -> list[Wanted]:
    contract, names = request.read.contract, [field.name for field in fields]
    declared = {column.name: column.type for column in contract or ()}
    needed = request.pushdown.needed(list(declared) or names)
    if error := missing_columns(needed, names, where):
        raise ConnectorError(*error)
    wanted, seen = [], set()
    for name in needed:
        if (at := named(fields, name)) is None or fold(name) in seen:
            message = f"{where} has several columns named '{name}', if case is ignored"
            raise ConnectorError(Code.SCHEMA_MISMATCH, message, "give them distinct names in a `query`")
        seen.add(fold(name))
        own_type = request.only_columns and not fields[at].open  # It is to be compared with the contract.
        wanted.append(Wanted(at, fields[at], None if own_type else declared.get(name)))
    return wanted


def row_filter(dialect: Dialect, wanted: Sequence[Wanted], request: ReadRequest) -> str | None:
    tests = Filter(dialect, {fold(field.name): Subject(field, kind or field.type) for _, field, kind in wanted})
    predicate, bounds = request.pushdown.predicate, request.bounds
    pushes = predicate is not None and dialect.filters([field for _, field, kind in wanted if kind is None])
    return joined(
        "AND", [tests.of_predicate(predicate) if predicate and pushes else None, bounds and tests.of_bounds(bounds)]
    )


def with_scale(request: ReadRequest, field: Field, scale: int | str | None) -> ReadRequest:
    """The request, knowing that an open decimal has values with so many digits after the point."""
    known = dict(request.known)
    usual = digits(known.get(field.name, field.type)) or (0, 0)
    known[field.name] = decimal(38, min(38, max(int(scale or 0), usual[1])))
    return request._replace(known=tuple(Column(*each) for each in known.items()))


def select(items: str, relation: str, where: str | None) -> str:
    return f"SELECT {items} FROM {relation}" + (f" WHERE {where}" if where else "")


def sending(carriers: Sequence[Carrier]) -> str:
    return ", ".join(f"{carrier.sent} AS c{at}" for at, carrier in enumerate(carriers))


def partition_field(fields: Sequence[Field], name: str) -> Field:
    if (at := named(fields, name)) is None:
        hint = suggest(name, (field.name for field in fields))
        raise ConnectorError(Code.BAD_OPTION, f"the source has no column '{name}' to partition by", hint)
    if fields[at].type.name not in NUMBERS | MOMENTS:
        message = f"partition_column '{name}' is {fields[at].native}"
        raise ConnectorError(Code.BAD_OPTION, message, "choose a number, date or timestamp column")
    return fields[at]


def cuts(low: str, high: str, parts: int, whole: bool) -> list[Mark]:
    """Points that split the range evenly, in order. There are none if an end is not a finite number or time."""
    first, last = parse_mark(low[:19]), parse_mark(high[:19])
    if first and last and first.is_time:
        start, end = (datetime.fromisoformat(mark.text) for mark in (first, last))
        seconds = sorted({int((end - start).total_seconds()) * at // parts for at in range(1, parts)} - {0})
        return [Mark("timestamp", (start + timedelta(seconds=s)).isoformat(timespec="microseconds")) for s in seconds]
    try:
        least, width = Decimal(low), Decimal(high) - Decimal(low)
        points = {round(least + width * at / parts, 0 if whole else 6) for at in range(1, parts)}
        return [Mark("number", f"{point:f}") for point in sorted(points) if point > least]
    except InvalidOperation:
        return []


def partition_tests(dialect: Dialect, field: Field, points: Sequence[Mark]) -> list[str | None]:
    """Each row passes exactly one. The outer ones are open, and NULL belongs to the first."""
    if not points:
        return [None]
    column = dialect.quote(field.name)
    ends = [dialect.moment(point) if point.is_time else point.text for point in points]
    middle = (f"({column} >= {low} AND {column} < {high})" for low, high in pairwise(ends))
    return [f"({column} < {ends[0]} OR {column} IS NULL)", *middle, f"{column} >= {ends[-1]}"]
