"""A translated expression, and the means to write one."""

import re
from decimal import Decimal
from typing import NamedTuple

from pz_pure.columns.types import BIGINT, BOOLEAN, DOUBLE, VARCHAR, DataType, decimal
from pz_pure.spark.refusals import Refused
from pz_pure.spark.types import spark_type

TINYINT, INTEGER, HUGEINT, FLOAT, INTERVAL = map(DataType, ("TINYINT", "INTEGER", "HUGEINT", "FLOAT", "INTERVAL"))
NULL = DataType('"NULL"')
OPEN = DataType("?")
"""Of a value that comes from a table whose columns are not known yet."""

_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
RANGES = {name: range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for name, bits in _BITS.items()}
RANGES |= {f"U{name}": range(2**bits) for name, bits in _BITS.items()} | {"HUGEINT": range(1 - 10**38, 10**38)}
_SLOT = re.compile(r"@(\d)")
_ESCAPED = re.compile(r"[\x00-\x1f\x7f`]|@(?=\d)|\$(?=\{)")
_REPEATED_TEXT = 1500
_LONGEST_TEXT = 100_000
SELECT = "SELECT\n"
"""How every query starts. A string never holds a line break, so this finds a subquery."""


class Span(NamedTuple):
    """An interval's fields, as numbers or Spark's SQL. Spark has no type for all three, so it is never a column."""

    months: int | str = 0
    days: int | str = 0
    micros: int | str = 0


class Value(NamedTuple):
    sql: str
    """Needs no parentheses as an operand, and has the Spark type that holds `type`."""
    type: DataType
    constant: Decimal | int | str | None = None
    literal: bool = False
    """A string or an integer as written, which takes its type from what it meets."""
    span: Span = Span()


NOTHING = Value("NULL", NULL)


def held(type: DataType) -> str:
    """The Spark type."""
    if type in (NULL, OPEN):
        return "VOID"
    if found := spark_type(type):
        return found
    if type == INTERVAL:
        raise Refused("an INTERVAL as a value", "add it to a date or timestamp, or use epoch() or date_diff()")
    raise Refused(f"the type {type}", "Spark has none like it; use another, to which a source's `columns` can convert")


def string(text: str) -> str:
    """Nothing in it can pass for a slot of a template, a quoted name or a Spark variable."""
    plain = text.replace("\\", "\\\\").replace("'", "\\'")
    return "'" + _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", plain) + "'"


def text(constant: str) -> Value:
    return Value(string(constant), VARCHAR, constant, literal=True)


def truth(constant: bool) -> Value:
    return Value(str(constant).upper(), BOOLEAN, constant)


def integer(constant: int, type: DataType) -> Value:
    suffix = {"TINYINT": "Y", "SMALLINT": "S", "INT": "", "BIGINT": "L"}.get(held(type))
    sql = f"CAST({constant}BD AS {held(type)})" if suffix is None else f"{constant}{suffix}"
    return Value(f"({sql})" if constant < 0 else sql, type, constant)


def number(spelled: str) -> Value:
    digits = sum(map(str.isdigit, spelled))
    if re.fullmatch(r"-?\d+", spelled):
        if digits > 38:
            raise Refused(f"the number {spelled}", "Spark's integers have at most 38 digits; write it as a DOUBLE")
        whole = int(spelled)
        type = INTEGER if abs(whole) in RANGES["INTEGER"] else BIGINT if whole in RANGES["BIGINT"] else HUGEINT
        return integer(whole, type)._replace(literal=True)
    if not re.fullmatch(r"-?\d*\.?\d*([eE][-+]?\d{1,3})?", spelled):
        raise Refused(f"the number {spelled}", "write it in plain digits")
    if "e" in spelled.lower() or digits > 38:
        return Value(f"CAST('{spelled}' AS DOUBLE)", DOUBLE, Decimal(float(spelled)))
    type = decimal(digits, len(spelled.partition(".")[2]))
    return Value(f"CAST({Decimal(spelled):f}BD AS {type})", type, Decimal(spelled))


def failure(message: str) -> str:
    return f"raise_error({string(message)})"


def fill(template: str, *operands: Value | str) -> str:
    """Puts the operands in the slots @0, @1... A long one that is used often is bound once, so nesting stays small."""
    texts = [each if isinstance(each, str) else each.sql for each in operands]
    long = [at for at, each in enumerate(texts) if (template.count(f"@{at}") - 1) * len(each) > _REPEATED_TEXT]
    if any(SELECT in each for each in texts):
        if " -> " in template or sum(map(len, texts)) > _LONGEST_TEXT:
            raise Refused("a subquery as this function's argument", "select the subquery's value in a CTE first")
        long = []  # Spark allows no subquery in or under a lambda.
    body = _SLOT.sub(lambda slot: f"_{slot[1]}" if int(slot[1]) in long else texts[int(slot[1])], template)
    for at in long:
        body = f"transform(array({texts[at]}), _{at} -> {body})[0]"
    return body
