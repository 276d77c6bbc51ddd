"""How executors write a sink's rows, so that the file holds the values that DuckDB's would."""

from collections.abc import Mapping, Sequence
from json import dumps
from typing import NamedTuple

from pz_pure.columns.types import NUMBERS, Column, DataType
from pz_pure.options import Options
from pz_pure.spark.carrying import is_native, text_literal
from pz_pure.spark.types import quoted
from pz_pure.sqltext import identifier, meaning

_BARE = NUMBERS | {"BOOLEAN"}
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


def duck_items(encoding: Encoding, columns: Sequence[Column]) -> list[str]:
    """For the translator, which knows how DuckDB spells each value. JSON has spellings of its own for numbers."""

    def item(name: str, type: DataType) -> str:
        as_text = encoding.format == "csv" or (encoding.format == "text" and type.name not in _BARE)
        return f"{identifier(name)}{'::VARCHAR' * as_text} AS {identifier(name)}"

    return [item(*column) for column in columns]


def _json(column: Column) -> str:
    value = f"string({quoted(column.name)})"
    if column.type.name not in _BARE:
        value = f"btrim(to_json(array({value})), '[]')"
    return f"coalesce({value}, 'null')"


def spark_items(encoding: Encoding, columns: Sequence[Column]) -> list[str]:
    """What Spark's writer gets, from the result of `duck_items`."""
    if encoding.format == "text":
        keys = ("{,"[n > 0] + dumps(column.name, ensure_ascii=False) + ":" for n, column in enumerate(columns))
        pairs = (f"{text_literal(key)}, {_json(column)}" for key, column in zip(keys, columns, strict=True))
        return [f"concat({', '.join(pairs)}, '}}') AS value"]
    return [quoted(column.name) for column in columns]
