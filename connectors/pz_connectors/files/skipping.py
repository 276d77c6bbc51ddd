"""SQL that tells from a row group's statistics whether it may hold a wanted row. In any doubt, it may.

For column N it reads `low{N}`, `high{N}` and `nulls{N}`, which may each be NULL, and the group's `total` of rows.
"""

import re
from collections.abc import Collection, Sequence

from pz_pure.columns.conform import common_type
from pz_pure.columns.types import INTEGERS, MOMENTS, TIMESTAMP, TIMESTAMPTZ, UNKNOWN, VARCHAR, Column, DataType
from pz_pure.columns.widening import RANGES, digits
from pz_pure.plan.predicate import Combine, Compare, Constant, Predicate, columns_of
from pz_pure.sqltext import fold, literal
from pz_pure.state.slices import Bounds

_EXACT = INTEGERS | {"DECIMAL"}
_ORDERED = _EXACT | MOMENTS | {"VARCHAR", "BOOLEAN"}
"""Not floats: their statistics leave out NaN, which DuckDB takes for the greatest."""
_OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def _always_fits(source: DataType, target: DataType) -> bool:
    if source.name in RANGES and target.name in RANGES:
        return all(RANGES[source.name][end] in RANGES[target.name] for end in (0, -1))
    if target.name == "DECIMAL" and (own := digits(source)) and (room := digits(target)):
        return own[0] <= room[0] and own[1] <= room[1]
    return source == target or {source, target} == {TIMESTAMP, TIMESTAMPTZ}


def compared_as(types: Collection[DataType], declared: DataType | None) -> DataType | None:
    """The type to read a column's statistics as. None if a value may fail to convert, which no filter may hide."""
    target = declared or common_type(list(types))
    if target and all(_always_fits(each, target) for each in types):
        return target
    return UNKNOWN if target == VARCHAR and all(each.name != "BLOB" for each in types) else None


def _sql(constant: Constant) -> str:
    bare = constant.kind in ("number", "boolean")
    return constant.text if bare else f"{constant.kind.removeprefix('text')} {literal(constant.text)}"


def _may(number: int, operator: str, value: str) -> str:
    low, high = f"low{number}", f"high{number}"
    test = {"=": f"{low} <= {value} AND {high} >= {value}", "<>": f"{low} <> {value} OR {high} <> {value}"}.get(
        operator, f"{low if operator[0] == '<' else high} {operator} {value}"
    )
    return f"(({test}) AND nulls{number} < total) IS NOT false"


def _may_be_null(number: int, negated: bool = False) -> str:
    return f"(nulls{number} {'< total' if negated else '> 0'}) IS NOT false"


def _compared(compare: Compare, number: int, column: Column, negated: bool) -> str:
    if compare.operator == "IS NULL":
        return _may_be_null(number, negated)
    kinds = {value.kind for value in compare.values}
    # Any other comparison may convert the column to a type with another order, or with fewer digits.
    rounded = any(v.kind == "number" and not re.fullmatch(r"-?[0-9.]{1,19}", v.text) for v in compare.values)
    if compare.operator == "LIKE" or rounded or len(kinds) != 1 or (column.type == VARCHAR and kinds != {"text"}):
        return "true"
    operator = "=" if compare.operator == "IN" else compare.operator
    values = map(_sql, compare.values)
    tests = [f"({_may(number, _OPPOSITES[operator] if negated else operator, value)})" for value in values]
    return (" AND " if negated else " OR ").join(tests)


def _filtered(predicate: Predicate, known: dict[str, tuple[int, Column]], negated: bool) -> str:
    if not isinstance(predicate, Combine):
        number, column = known[predicate.column]
        return _compared(predicate, number, column, negated) if column.type.name in _ORDERED else "true"
    parts = (f"({_filtered(part, known, negated != (predicate.operator == 'NOT'))})" for part in predicate.parts)
    return (" AND " if (predicate.operator == "AND") != negated else " OR ").join(parts)


def _bounded(bounds: Bounds, number: int, column: Column) -> str:
    times = column.type.name in MOMENTS
    edges = [(operator, edge) for operator, edge in ((">", bounds.lower), ("<", bounds.upper)) if edge]
    if not edges or column.type.name not in _EXACT | MOMENTS or any(edge.mark.is_time != times for _, edge in edges):
        return "true"
    within = (f"({_may(number, operator + '=' * edge.inclusive, edge.mark.sql)})" for operator, edge in edges)
    others = [_may_be_null(number)] * bounds.nulls
    others += [_may(number, ">", bounds.horizon.sql)] if bounds.horizon and times else []
    return " OR ".join(f"({test})" for test in (" AND ".join(within), *others))


def may_match(columns: Sequence[Column], predicate: Predicate | None, bounds: Bounds | None) -> str:
    known = {fold(column.name): (number, column) for number, column in enumerate(columns)}
    tests = [_filtered(predicate, known, False)] if predicate and known.keys() >= set(columns_of(predicate)) else []
    tests += [_bounded(bounds, *known[fold(bounds.cursor)])] if bounds and fold(bounds.cursor) in known else []
    return " AND ".join(f"({test})" for test in tests) or "true"
