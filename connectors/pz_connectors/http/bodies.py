"""Rows as JSON, and the key that lets a server recognise a request that it has had before."""

import json
from hashlib import sha256
from uuid import UUID

from pz_connectors.abi import ConnectorError, Query
from pz_pure.codes import Code
from pz_pure.columns.types import FLOATS, JSON, MOMENTS, ZONED, Column, DataType
from pz_pure.sqltext import identifier, literal, subquery


def _json(value: str, kind: DataType, name: str, depth: int = 0) -> str:
    """SQL for JSON text, or NULL. DuckDB's own would turn a decimal into a double, and write NaN, which is not JSON."""
    each = f"v{depth}"

    def inner(child: str, column: Column) -> str:
        return f"coalesce({_json(child, column.type, name, depth + 1)}, 'null')"

    def listed(items: str, item: str, brackets: str) -> str:
        texts = f"list_transform({items}, lambda {each}: {item})"
        return f"'{brackets[0]}' || array_to_string({texts}, ',') || '{brackets[1]}'"

    match kind.name:
        case "STRUCT":
            members = [(c.name, inner(f"struct_extract({value}, {literal(c.name)})", c)) for c in kind.children]
            return f"CASE WHEN {value} IS NOT NULL THEN {_object(members)} END"
        case "LIST" | "ARRAY":
            return listed(value, inner(each, kind.children[0]), "[]")
        case "MAP":
            pair = f"to_json({each}.key::VARCHAR) || ':' || {inner(f'{each}.value', kind.children[1])}"
            return listed(f"map_entries({value})", pair, "{}")
        case "DECIMAL" | "HUGEINT" | "UHUGEINT" | "BIGNUM":
            return f"regexp_replace({value}::VARCHAR, '^(-?)\\.', '\\10.')"
        case "BLOB":
            return f"'\"' || to_base64({value}) || '\"'"
        case number if number in FLOATS:
            fault = literal(f"{Code.INEXACT_VALUE} column '{name}' holds NaN or infinity, which JSON has no number for")
            return f"CASE WHEN NOT isfinite({value}) THEN error({fault}) ELSE {value}::VARCHAR END"
        case moment if moment in MOMENTS - {"DATE"}:
            return f"'\"' || {_iso(value, kind)} || '\"'"
    if kind == JSON:  # A tab or a line break in JSON text is never inside a string.
        return f"translate({value}::VARCHAR, chr(9) || chr(10) || chr(13), '   ')"
    return f"to_json({value})::VARCHAR"


def _iso(value: str, kind: DataType) -> str:
    text = f"regexp_replace({value}::VARCHAR, ' ([0-9])', 'T\\1')"
    return f"replace({text}, '+00', 'Z')" if kind.name in ZONED else text


def _object(members: list[tuple[str, str]]) -> str:
    parts = (
        f"{literal(',' * (n > 0) + json.dumps(name, ensure_ascii=False) + ':')}, {sql}"
        for n, (name, sql) in enumerate(members)
    )
    return f"concat('{{', {', '.join(parts)}, '}}')"


def lines_sql(query: Query, key: str | None) -> str:
    """One line for each row, in an order that depends only on the rows. A merge's start with their key, and a tab."""
    names = [f"t.{identifier(column.name)}" for column in query.columns]
    values = [f"coalesce({_json(name, c.type, c.name)}, 'null')" for name, c in zip(names, query.columns, strict=True)]
    line = _object([(column.name, value) for column, value in zip(query.columns, values, strict=True)])
    if key is not None:
        kind = next(column.type for column in query.columns if column.name == key)
        if kind.children or kind == JSON:
            raise ConnectorError(Code.UNSENDABLE, f"the merge key '{key}' is {kind}", "use a flat column")
        text = _iso(f"t.{identifier(key)}", kind) if kind.name in MOMENTS else f"t.{identifier(key)}::VARCHAR"
        fault = literal(f"{Code.UNSENDABLE} the merge key '{key}' is empty, . or .. in some row; nothing was sent")
        segment = f"CASE WHEN {text} IN ('', '.', '..') THEN error({fault}) ELSE to_json({text})::VARCHAR END"
        line = f"concat({segment}, chr(9), {line})"
    return f"SELECT {line} FROM {subquery(query.sql)} t ORDER BY {', '.join(names)}, 1"


def keyed(line: bytes) -> tuple[str, bytes]:
    key, _, body = line.partition(b"\t")
    return json.loads(key), body[:-1]


def idempotency_key(token: str, rows_so_far: bytes) -> str:
    """It has the shape of a random UUID, which some servers insist on."""
    return str(UUID(bytes=sha256(token.encode() + rows_so_far).digest()[:16], version=4))
