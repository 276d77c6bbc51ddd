"""DuckDB SQL that reads and writes values as PostgreSQL spells them, and the carriers that need it."""

from pz_connectors.databases.fields import Carrier, Field, trusted_cast
from pz_pure.columns.conform import conform
from pz_pure.columns.from_text import Fail
from pz_pure.columns.types import JSON, MOMENTS, VARCHAR, DataType


def from_text(value: str, kind: DataType, fail: Fail) -> str:
    """For the text that the server writes under pz's settings."""
    if kind.name == "BLOB":
        return f"unhex({value}[3:])"
    if kind.name in MOMENTS:
        value = rf"regexp_replace({value}, '^(\S+)(.*) BC$', '\1 (BC)\2')"
    return trusted_cast(f"replace({value}, '+', '')" if kind.name == "INTERVAL" else value, kind, fail)


def to_text(value: str, kind: DataType, depth: int = 0) -> str:
    if kind.name == "LIST":
        item = f"e{depth}"
        text = to_text(item, kind.children[0].type, depth + 1)
        if kind.children[0].type.name != "LIST":
            text = rf"""'"' || replace(replace({text}, '\', '\\'), '"', '\"') || '"'"""
        items = f"list_transform({value}, lambda {item}: coalesce({text}, 'NULL'))"
        return f"CASE WHEN {value} IS NOT NULL THEN '{{' || coalesce(array_to_string({items}, ','), '') || '}}' END"
    if kind.name == "BLOB":
        return rf"'\x' || hex({value})"
    text = f"{value}::VARCHAR"
    return rf"regexp_replace({text}, ' \(BC\)(.*)', '\1 BC')" if kind.name in MOMENTS else text


def moment_carrier(field: Field, column: str) -> Carrier:
    """Infinities travel as the two ends of a range, and a finite time outside it as the day after."""
    low, high, beyond = (f"'{day}'::{field.type}" for day in ("4713-01-01 BC", "294000-01-01", "294000-01-02"))
    sent = (
        f"CASE WHEN {column} > {low} AND {column} < {high} THEN {column} WHEN {column} = 'infinity' THEN {high}"
        f" WHEN {column} = '-infinity' THEN {low} WHEN {column} IS NOT NULL THEN {beyond} END"
    )
    first = low.replace("BC", "(BC)")

    def decode(value: str, fail: Fail) -> str:
        return (
            f"CASE WHEN {value} > {first} AND {value} < {high} THEN {value} WHEN {value} = {high} THEN 'infinity'"
            f" WHEN {value} = {first} THEN '-infinity' WHEN {value} IS NOT NULL THEN {fail('''chr(8230)''')} END"
        )

    return Carrier(field.name, sent, field.type, field.type, decode)


def _item(value: str, field: Field, fail: Fail) -> str:
    kind = field.type.children[0].type
    return conform(value, VARCHAR, kind, fail) if kind.name == "DECIMAL" else from_text(value, kind, fail)


def from_literal(value: str, field: Field, fail: Fail) -> str:
    """An array as the server spells it, if it has one dimension that starts at 1."""
    word = r'"(?:[^"\\]|\\.)*"|' + ("[^;]+" if field.kind == "box[]" else "[^,]+")
    words = f"regexp_extract_all({value}[2:-2], '{word}', 0, 's')"
    text = r"""CASE WHEN w[1] = '"' THEN regexp_replace(w[2:-2], '\\(.)', '\1', 'gs') WHEN w <> 'NULL' THEN w END"""
    items = f"list_transform(list_transform({words}, lambda w: {text}), lambda e: {_item('e', field, fail)})"
    return f"CASE WHEN {value}[1] = '{{' AND {value}[2] <> '{{' THEN {items} WHEN {value} <> '' THEN {fail(value)} END"


def array_carrier(field: Field, column: str, declared: DataType | None) -> Carrier:
    """An array that a list cannot stand for arrives in the server's own spelling, which fails as JSON."""
    if declared == VARCHAR:
        return Carrier(field.name, f"{column}::text", VARCHAR, VARCHAR)
    flat = f"array_ndims({column}) = 1 AND array_lower({column}, 1) = 1 OR cardinality({column}) = 0"
    if declared and declared != field.type:
        sent = f"CASE WHEN array_dims({column}) ~ '\\[(?!1:)' THEN {column}::text ELSE to_json({column})::text END"
        return Carrier(field.name, sent, VARCHAR, JSON, lambda value, fail: trusted_cast(value, JSON, fail))

    def decode(value: str, fail: Fail) -> str:
        each = _item("e", field, fail)
        items = f"list_transform(from_json({value}, '[\"VARCHAR\"]'), lambda e: {each})"
        return (
            f"CASE WHEN json_valid({value}) AND {value}[1] = '[' THEN {items} WHEN {value} <> '' THEN {fail(value)} END"
        )

    sent = f"CASE WHEN {flat} THEN to_json({column}::text[])::text ELSE {column}::text END"
    return Carrier(field.name, sent, VARCHAR, field.type, decode)
