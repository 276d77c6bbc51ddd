"""The message for a value that does not fit its declared type."""

import json
from contextlib import suppress

from pz_connectors.abi import ConnectorError
from pz_pure.codes import Code
from pz_pure.columns.conform import repeated_key
from pz_pure.columns.infer import Style
from pz_pure.columns.shapes import Shape, shape_of
from pz_pure.columns.types import MOMENTS, NUMBERS, Column

_THOUSANDS = Shape.DOT_THREE | Shape.COMMA_THREE
_ORDERED = Shape.DAY_FIRST | Shape.MONTH_FIRST | Shape.EITHER_FIRST


def misfit_error(place: str, column: Column, value: str, style: Style) -> ConnectorError:
    if (key := repeated_key(value)) is not None:
        message = f"{place}: an object in column '{column.name}' has the key {key!r} twice"
        return ConnectorError(Code.MALFORMED_FILE, message, "remove one, or declare the column json, which keeps both")
    shape, kind = shape_of([value]), column.type.name
    subject = f"{place}: column '{column.name}' holds {value!r}"
    if kind in NUMBERS and style.decimal_separator is None and shape & _THOUSANDS:
        message = f"{subject}, which could be a thousand or a fraction, and no other value tells which"
        return ConnectorError(Code.AMBIGUOUS_FILE, message, "set `decimal_separator` to '.' or ','")
    if kind in MOMENTS and style.day_first is None and not style.date_format and shape & _ORDERED:
        message = f"{subject}, and the file's dates do not agree on, or do not show, whether the day comes first"
        mark = next((each for each in value if each in "/.-"), "/")
        hint = "set `date_format`, such as '%d/%m/%Y' or '%m/%d/%Y'".replace("/", mark)
        return ConnectorError(Code.AMBIGUOUS_FILE, message, hint)
    hint = "correct the value, declare a type that holds it, or declare varchar and convert it in SQL"
    if kind in NUMBERS and shape & (Shape.COMMA | Shape.DOT_GROUPS if style.decimal_separator != "," else Shape.POINT):
        hint = "write the column's numbers with one `decimal_separator`, or declare varchar and convert them in SQL"
    elif kind in MOMENTS and not shape & (Shape.MOMENT | Shape.ZONED | Shape.DAY):
        step = f"change `date_format` from {style.date_format!r}" if style.date_format else "set `date_format`"
        hint = f"correct the value, {step}, or declare varchar and convert it in SQL"
    return ConnectorError(Code.INEXACT_VALUE, f"{subject}, which is not exactly a {column.type}", hint)


def repeats_a_key(record: str) -> bool:
    """Whether it is JSON in which some object has a key twice."""
    repeats: list[bool] = []
    with suppress(ValueError, RecursionError):
        json.loads(record, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs)))
    return any(repeats)
