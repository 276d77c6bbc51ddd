"""SQL that converts a value of one type to another without changing it, or fails."""

import re

from pz_pure.codes import Code
from pz_pure.columns.from_text import Fail, from_text
from pz_pure.columns.infer import Style
from pz_pure.columns.types import (
    DOUBLE,
    FLOATS,
    INTEGERS,
    JSON,
    MOMENTS,
    NUMBERS,
    TIMESTAMP,
    TIMESTAMPTZ,
    VARCHAR,
    ZONED,
    Column,
    DataType,
    decimal,
)
from pz_pure.sqltext import identifier, literal

NUMBER_MARK = "\ufdd0"
"""DuckDB parses JSON fractions as doubles. A long number survives as a string that starts with this non-character."""
LONG_NUMBER = r"-?\d[\d.]{15,}(?:[eE][-+]?\d+)?|-?[\d.]+[eE][-+]?\d{3,}"
FRACTION = r"-?\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)"
_STRING = r'"(?:[^"\\]|\\.)*"'


def failing(column: Column) -> Fail:
    """Raises with the column and the value. `raised_by_guard` finds them again."""
    before, after = f"{Code.INEXACT_VALUE} column '{column.name}' holds '", f"', which is not exactly a {column.type}"
    return lambda value: f"error({literal(before)} || left({value}::VARCHAR, 80) || {literal(after)})"


def raised_by_guard(error: str) -> tuple[Code, str] | None:
    """The code and message, if the engine's error comes from an `error()` call that pz wrote."""
    found = re.match(r"Invalid Input Error: (PZ[0-9]{4}) (.*)", error, re.DOTALL)
    return next(((code, found[2]) for code in Code if code == found[1]), None) if found else None


def conform(value: str, source: DataType, target: DataType, fail: Fail, style: Style = Style()) -> str:  # noqa: B008
    if source == target:
        return value
    if source == JSON or (source == VARCHAR and target.children):
        valid = f"CASE WHEN json_valid({value}) THEN {value}::JSON WHEN {value}::VARCHAR <> '' THEN {fail(value)} END"
        return from_json(protect_numbers(valid), target, style, fail)
    if source == VARCHAR:
        return from_text(value, target, style, fail)
    if target == JSON or (target == VARCHAR and source.children):
        return f"to_json({value})::{target}"
    if target == VARCHAR and source.name == "BLOB":
        return f"coalesce(TRY(decode({value})), {unless_null(value, fail)})"
    if target == VARCHAR:
        return f"{value}::VARCHAR"
    if source.name in NUMBERS and target.name in NUMBERS and (source.name in FLOATS) != (target.name in FLOATS):
        # Between binary and decimal numbers, the same value means the same digits.
        return from_text(f"{value}::VARCHAR", target, Style(), fail)
    if source == TIMESTAMPTZ and target.name in MOMENTS - ZONED:
        return conform(f"timezone('UTC', {value})", TIMESTAMP, target, fail)
    if target == TIMESTAMPTZ and source.name in MOMENTS - ZONED:
        return f"timezone('UTC', {conform(value, source, TIMESTAMP, fail)})"
    cast = f"TRY_CAST({value} AS {target})"
    return f"CASE WHEN TRY_CAST({cast} AS {source}) IS NOT DISTINCT FROM {value} THEN {cast} ELSE {fail(value)} END"


def common_type(types: list[DataType]) -> DataType | None:
    """One type for a column that several typed files hold. Each value is still checked on its way into it."""
    names = {each.name for each in types}
    if len(set(types)) == 1:
        return types[0]
    if names <= NUMBERS and names & FLOATS:
        return DOUBLE
    if names <= INTEGERS and not any(name.endswith(("UBIGINT", "HUGEINT", "BIGNUM")) for name in names):
        return DataType("BIGINT")
    if names <= NUMBERS:
        return decimal(38, max(int(each.params[1]) if each.params else 0 for each in types))
    if names <= MOMENTS - ZONED:
        return DataType("TIMESTAMP_NS") if "TIMESTAMP_NS" in names else TIMESTAMP
    return None


def protect_numbers(json: str, number: str = LONG_NUMBER) -> str:
    """The JSON text with each long number turned into a marked string."""
    # Every string and long number gets two control characters; only those around a number are then kept.
    fenced = f"regexp_replace({json}, {literal(f'({_STRING})|({number})')}, '\\1\x01\\2\x02', 'g')"
    marked = f"""replace(replace(replace({fenced}, '\x01\x02', ''), '\x01', '"{NUMBER_MARK}'), '\x02', '"')"""
    return f"CASE WHEN {has_number(json, number)} THEN {marked}::JSON ELSE {json} END"


def has_number(json: str, number: str) -> str:
    return f"regexp_matches({json}, {literal(rf'(?:^|[:,[])[ {chr(9)}-{chr(13)}]*(?:{number})')})"


def unprotected(text: str) -> str:
    """Undoes `protect_numbers` in one scalar, or in JSON text."""
    restored = f"""regexp_replace({text}, '"{NUMBER_MARK}([^"]*)"|^{NUMBER_MARK}', '\\1', 'g')"""
    return f"CASE WHEN contains({text}, '{NUMBER_MARK}') THEN {restored} ELSE {text} END"


def from_json(json: str, target: DataType, style: Style, fail: Fail, depth: int = 0) -> str:
    """`json` has been through `protect_numbers`. A struct takes its fields by name, and drops other keys."""
    if target == JSON:
        return f"nullif({unprotected(f'{json}::VARCHAR')}, 'null')::JSON"
    item, each = f"j{depth}", f"e{depth}"

    def inner(value: str, child: Column) -> str:
        return from_json(value, child.type, style, fail, depth + 1)

    match target.name:
        case "LIST" | "ARRAY":
            size = f" AND json_array_length({item}) = {target.params[0]}" if target.params else ""
            test = f"json_type({item}) = 'ARRAY'{size}"
            built = f"list_transform({item}::JSON[], lambda {each}: {inner(each, target.children[0])})"
        case "STRUCT":
            test = f"json_type({item}) = 'OBJECT'"
            members = (f"{identifier(c.name)} := {inner(_member(item, c.name), c)}" for c in target.children)
            built = f"struct_pack({', '.join(members)})"
        case "MAP":
            key, value = target.children
            test = f"json_type({item}) = 'OBJECT'"
            pair = f"row({from_text(f'{each}.key', key.type, style, fail)}, {inner(f'{each}.value', value)})"
            built = f"map_from_entries(list_transform(map_entries({item}::MAP(VARCHAR, JSON)), lambda {each}: {pair}))"
        case _:
            text = unprotected(f"json_extract_string({json}, '$')")
            return f"list_transform([{text}], lambda {item}: {from_text(item, target, style, fail)})[1]"
    twice = _refusing_repeats(item, fail) if target.name in ("STRUCT", "MAP") else ""
    body = f"CASE {twice}WHEN {test} THEN {built}::{target} WHEN json_type({item}) <> 'NULL' THEN {fail(item)} END"
    return f"list_transform([{json}], lambda {item}: {body})[1]"


def has_distinct_keys(json: str) -> str:
    return f"list_transform([json_keys({json})], lambda k: len(k) = list_unique(k))[1]"


def _refusing_repeats(json: str, fail: Fail) -> str:
    """An arm of a CASE. Messages cut a value short, so it fails with an outline that shows the key."""
    key = f"left(list_mode(json_keys({json})), 30)"
    outline = f"""concat('{{"', {key}, '": ..., "', {key}, '": ...}}')"""
    return f"WHEN NOT {has_distinct_keys(json)} THEN {fail(outline)} "


def repeated_key(value: str) -> str | None:
    """The key, if the value failed because an object in it has one twice."""
    found = re.match(r'\{"(.*)": \.\.\., "\1": \.\.\.\}', value, re.DOTALL)
    return found[1] if found else None


def _member(json: str, name: str) -> str:
    """The value of the key of that name, or else of one that differs only in case."""
    entries = (
        f"list_filter(map_entries({json}::MAP(VARCHAR, JSON)), lambda entry: lower(entry.key) = lower({literal(name)}))"
    )
    return f"coalesce({json} -> {pointer(name)}, {entries}[1].value)"


def pointer(key: str) -> str:
    """SQL for the JSON pointer to a key."""
    return literal("/" + re.sub("[~/]", lambda mark: "~0" if mark[0] == "~" else "~1", key))


def unless_null(value: str, fail: Fail) -> str:
    """NULL stays NULL, and any other value fails."""
    return f"CASE WHEN {value} IS NOT NULL THEN {fail(value)} END"
