"""Which Spark type holds the values of a DuckDB type."""

from pz_pure.columns.types import DataType

_FLAT = {
    "BOOLEAN": "BOOLEAN",
    "TINYINT": "TINYINT",
    "SMALLINT": "SMALLINT",
    "INTEGER": "INT",
    "BIGINT": "BIGINT",
    "HUGEINT": "DECIMAL(38,0)",
    "UTINYINT": "SMALLINT",
    "USMALLINT": "INT",
    "UINTEGER": "BIGINT",
    "UBIGINT": "DECIMAL(20,0)",
    "FLOAT": "FLOAT",
    "DOUBLE": "DOUBLE",
    "VARCHAR": "STRING",
    "UUID": "STRING",
    "JSON": "STRING",
    "BLOB": "BINARY",
    "DATE": "DATE",
    "TIMESTAMP": "TIMESTAMP_NTZ",
    "TIMESTAMP_S": "TIMESTAMP_NTZ",
    "TIMESTAMP_MS": "TIMESTAMP_NTZ",
    "TIMESTAMPTZ": "TIMESTAMP",
}


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def spark_type(type: DataType) -> str | None:
    """None if Spark has no such type. A HUGEINT of 39 digits does not fit, and raises."""
    inner = [spark_type(child.type) for child in type.children]
    if None in inner:
        return None
    match type.name:
        case "DECIMAL":
            return str(type)
        case "LIST":
            return f"ARRAY<{inner[0]}>"
        case "MAP":
            return f"MAP<{inner[0]},{inner[1]}>"
        case "STRUCT":
            fields = (f"{quoted(child.name)}:{each}" for child, each in zip(type.children, inner, strict=True))
            return f"STRUCT<{','.join(fields)}>"
    return _FLAT.get(type.name)


_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19, "HUGEINT": 38}
_DIGITS |= {"UTINYINT": 3, "USMALLINT": 5, "UINTEGER": 10, "UBIGINT": 20}


def digits(type: DataType) -> tuple[int, int]:
    """The precision and scale of a decimal, or of the decimal that DuckDB holds an integer in."""
    return (int(type.params[0]), int(type.params[1])) if type.name == "DECIMAL" else (_DIGITS[type.name], 0)
