"""The type of a result's column, from the description that the server sends with it."""

from typing import Any

_BINARY, _UNSIGNED = 63, 32
_KINDS = {1: "tinyint", 2: "smallint", 3: "int", 8: "bigint", 9: "mediumint", 4: "float", 5: "double", 13: "year"}
_KINDS |= {7: "timestamp", 10: "date", 14: "date", 11: "time", 12: "datetime", 16: "bit", 245: "json", 6: "longtext"}
_DECIMALS = (0, 246)


def native_of(column: Any) -> str:
    unsigned = bool(column.flags & _UNSIGNED)
    if column.type_code in _DECIMALS:
        precision = column.length - bool(column.scale) - (not unsigned)
        return f"decimal({max(precision, column.scale, 1)},{column.scale})"
    kind = _KINDS.get(column.type_code, "longblob" if column.charsetnr == _BINARY else "longtext")
    return f"{kind} unsigned" if unsigned and kind.endswith("int") else kind
