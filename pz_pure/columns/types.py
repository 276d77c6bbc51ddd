"""DuckDB's column types as values."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.problems import Refusal, suggest
from pz_pure.sqltext import identifier, meaning


class DataType(NamedTuple):
    """`params` are a decimal's precision and scale, an array's size or an enum's quoted labels."""

    name: str
    params: tuple[str, ...] = ()
    children: "tuple[Column, ...]" = ()

    def __str__(self) -> str:
        match self.name:
            case "LIST" | "ARRAY":
                return f"{self.children[0].type}[{''.join(self.params)}]"
            case "STRUCT" | "UNION":
                inner = [f"{identifier(child.name)} {child.type}" for child in self.children]
            case _:
                inner = [*self.params, *(str(child.type) for child in self.children)]
        return f"{self.name}({','.join(inner)})" if inner else self.name

    def replacing(self, change: "Callable[[DataType], DataType]") -> "DataType":
        """This type with `change` applied to each flat type in it."""
        if not self.children:
            return change(self)
        return self._replace(children=tuple(Column(c.name, c.type.replacing(change)) for c in self.children))


class Column(NamedTuple):
    name: str
    type: DataType


def decimal(precision: int, scale: int) -> DataType:
    return DataType("DECIMAL", (str(precision), str(scale)))


def list_of(item: DataType) -> DataType:
    return DataType("LIST", (), (Column("", item),))


VARCHAR, JSON, BOOLEAN, BIGINT, DOUBLE = map(DataType, ("VARCHAR", "JSON", "BOOLEAN", "BIGINT", "DOUBLE"))
UNKNOWN = DataType("UNKNOWN")
"""Of a column that has not held a value yet."""
DATE, TIMESTAMP, TIMESTAMPTZ = map(DataType, ("DATE", "TIMESTAMP", "TIMESTAMPTZ"))
_SIGNED = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
INTEGERS = frozenset({*_SIGNED, *(f"U{name}" for name in _SIGNED), "BIGNUM"})
FLOATS = frozenset({"FLOAT", "DOUBLE"})
NUMBERS = INTEGERS | FLOATS | {"DECIMAL"}
ZONED = frozenset({"TIMESTAMPTZ", "TIMESTAMPTZ_NS"})
MOMENTS = ZONED | {"DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"}

_ALIASES = {
    "BIGINT": ("int8", "int64", "long"),
    "BIGNUM": ("varint",),
    "BIT": ("bitstring",),
    "BLOB": ("binary", "varbinary", "bytea"),
    "BOOLEAN": ("bool", "logical"),
    "DECIMAL": ("dec", "numeric"),
    "DOUBLE": ("float8", "double precision"),
    "FLOAT": ("float4", "real"),
    "HUGEINT": ("int128",),
    "INTEGER": ("int", "int4", "int32", "signed"),
    "SMALLINT": ("int2", "int16", "short"),
    "STRUCT": ("row",),
    "TIME": ("time without time zone",),
    "TIMESTAMP": ("datetime", "timestamp_us", "timestamp without time zone"),
    "TIMESTAMPTZ": ("timestamp with time zone",),
    "TIMETZ": ("time with time zone",),
    "TINYINT": ("int1",),
    "UBIGINT": ("uint64",),
    "UHUGEINT": ("uint128",),
    "UINTEGER": ("uint32",),
    "USMALLINT": ("uint16",),
    "UTINYINT": ("uint8",),
    "UUID": ("guid",),
    "VARCHAR": ("text", "string", "char", "bpchar", "nvarchar", "character", "character varying"),
}
_OTHERS = ("JSON", "INTERVAL", "TIME_NS", "ENUM", "MAP", "UNION", "TUPLE", "VARIANT", "GEOMETRY")
_NAMES = {name.lower(): name for name in (*_ALIASES, *_OTHERS, *MOMENTS)}
_NAMES |= {alias: name for name, aliases in _ALIASES.items() for alias in aliases}
_BY_PRECISION = ("TIMESTAMP_S", *["TIMESTAMP_MS"] * 3, *["TIMESTAMP"] * 3, *["TIMESTAMP_NS"] * 3)
_EXAMPLES = "use a DuckDB type, such as bigint, varchar, decimal(12,2), timestamptz, int[] or struct(a int)"


def select_nulls(columns: Iterable[Column]) -> str:
    return "SELECT " + ", ".join(f"NULL::{column.type} AS {identifier(column.name)}" for column in columns)


def header_key(name: str) -> str:
    """What two column names must share to be the same name."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


def parse_type(text: str) -> DataType:
    """A contract's type. Raises Refusal."""
    words = [*reversed(meaning(text))]
    try:
        parsed = _type(words, 0)
        if not words:
            return parsed
    except (IndexError, ValueError):
        pass
    raise Refusal(Code.BAD_TYPE, f"{text!r} is not a valid type", None, _EXAMPLES)


@cache
def reported_type(text: str) -> DataType:
    """A type as DuckDB spells it. One that contracts cannot name is kept as a flat type."""
    try:
        return parse_type(text)
    except Refusal:
        return DataType(text)


def _type(words: list[str], depth: int) -> DataType:
    spelled = [words.pop().lower()]
    while words and words[-1].isidentifier():
        spelled.append(words.pop().lower())
    name = _NAMES.get(" ".join(spelled))
    if name is None:
        raise Refusal(
            Code.BAD_TYPE, f"unknown type '{' '.join(spelled)}'", None, suggest(spelled[0], _NAMES, _EXAMPLES)
        )
    params: list[str] = []
    children: list[Column] = []
    if words and words[-1] == "(":
        while words.pop() != ")":
            if name in ("STRUCT", "UNION"):
                children.append(Column(_field_name(words.pop()), _type(words, _deeper(depth))))
            elif name in ("MAP", "TUPLE"):
                children.append(Column("", _type(words, _deeper(depth))))
            else:
                params.append(words.pop())
            if words[-1] not in (",", ")"):
                raise ValueError
    parsed = _checked(name, params, children)
    while words and words[-1] == "[":
        words.pop()
        depth, parsed = _deeper(depth), list_of(parsed)
        if (size := words.pop()) != "]":
            if not 0 < int(size) <= 100_000 or words.pop() != "]":
                raise ValueError
            parsed = parsed._replace(name="ARRAY", params=(str(int(size)),))
    return parsed


def _deeper(depth: int) -> int:
    if depth >= limits.NESTING:
        raise ValueError
    return depth + 1


def _field_name(word: str) -> str:
    if len(word) > 2 and word[0] == '"':
        return word[1:-1].replace('""', '"')
    if not word.isidentifier():
        raise ValueError
    return word


def _checked(name: str, params: list[str], children: list[Column]) -> DataType:
    match name, params:
        case "DECIMAL", []:
            return decimal(38, 9)
        case "DECIMAL", [precision] | [precision, _]:
            scale = int(params[1]) if params[1:] else 0
            if 0 <= scale <= int(precision) <= 38 and int(precision):
                return decimal(int(precision), scale)
        case "VARCHAR", [length] if length.isdigit():
            return VARCHAR
        case "TIMESTAMP", [digits] if digits.isdigit():
            return DataType(_BY_PRECISION[int(digits)])
        case "ENUM", _:
            if params and len(set(params)) == len(params) and all(len(p) > 1 and p[0] == "'" for p in params):
                return DataType(name, tuple(params))
        case (("STRUCT" | "UNION"), _):
            if children and len({child.name.lower() for child in children}) == len(children):
                return DataType(name, (), tuple(children))
        case (("MAP" | "TUPLE"), _):
            if len(children) == 2 or (children and name == "TUPLE"):
                return DataType(name, (), tuple(children))
        case _, []:
            return DataType(name)
    raise ValueError
