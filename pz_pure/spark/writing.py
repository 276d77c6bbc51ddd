"""How executors write a sink's rows, so that the file holds the values that DuckDB's would."""

from collections.abc import Mapping, Sequence
from json import dumps
from typing import NamedTuple

from pz_pure.columns.types import NUMBERS, Column
from pz_pure.options import Options
from pz_pure.spark.carrying import is_native, text_literal
from pz_pure.spark.types import quoted
from pz_pure.sqltext import meaning

_CSV = {"header": "true", "escape": '"', "emptyValue": '""', "nullValue": ""}
_CSV |= {"ignoreLeadingWhiteSpace": "false", "ignoreTrailingWhiteSpace": "false"}


class Encoding(NamedTuple):
    format: str
    """Spark's name for it, or `array` for a JSON array."""
    options: Mapping[str, str]


def encoding_of(format: str, options: Options, packed: bool) -> Encoding:
    packing = {"compression": "gzip" if packed else "none"}
    if format == "parquet":
        return Encoding(format, {})
    if format == "json":
        return Encoding("array" if options.text("layout") == "array" else "text", packing)
    return Encoding("csv", _CSV | packing | {"sep": "\t" if format == "tsv" else options.text("delimiter") or ","})


def is_ordered(sql: str) -> bool:
    """Whether the query ends in an ORDER BY of its own, or may."""
    return "order" in (word.lower() for word in meaning(sql))


def obstacle(encoding: Encoding, columns: Sequence[Column]) -> str | None:
    if encoding.format == "array":
        return "executors cannot write a JSON array"
    if encoding.format == "csv" and len(columns) == 1:
        return "Spark would drop the NULLs of a CSV file's only column"
    for name, type in columns:
        if encoding.format == "parquet":
            fits = is_native(type) or type.name == "HUGEINT"
        else:
            fits = not type.children and type.name != "BLOB" and (type.name, encoding.format) != ("JSON", "text")
        if not fits:
            return f"executors cannot write column '{name}' as {type}"
    return None


def _text(column: Column) -> str:
    return f"string({quoted(column.name)})" + " || '+00'" * (column.type.name == "TIMESTAMPTZ")


def _json(column: Column) -> str:
    value = _text(column)
    if column.type.name not in (*NUMBERS, "BOOLEAN"):
        value = f"btrim(to_json(array({value})), '[]')"
    return f"coalesce({value}, 'null')"


def items_for(encoding: Encoding, columns: Sequence[Column]) -> list[str]:
    if encoding.format == "text":
        keys = ("{,"[n > 0] + dumps(column.name, ensure_ascii=False) + ":" for n, column in enumerate(columns))
        pairs = (f"{text_literal(key)}, {_json(column)}" for key, column in zip(keys, columns, strict=True))
        return [f"concat({', '.join(pairs)}, '}}') AS value"]
    return [f"{_text(c)} AS {quoted(c.name)}" if encoding.format == "csv" else quoted(c.name) for c in columns]
