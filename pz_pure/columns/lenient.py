"""Conversions that give NULL instead of failing, and tell which values did not fit."""

from collections.abc import Callable
from typing import NamedTuple

from pz_pure.columns.from_text import Fail


class Lenient(NamedTuple):
    value: str
    misfit: str
    """Never NULL."""


def as_null(_: str) -> str:
    return "NULL"


def of_scalar(convert: Callable[[Fail], str], present: str) -> Lenient:
    """`present` says that there is a value, so that NULL means that it did not fit."""
    value = convert(as_null)
    return Lenient(value, f"CASE WHEN ({value}) IS NULL THEN coalesce({present}, false) ELSE false END")


def of_nested(convert: Callable[[Fail], str]) -> Lenient:
    """A NULL deep inside a value would go unseen, so the conversion does fail. TRY takes a cast, but no `error()`."""
    value = convert(lambda bad: f"CASE WHEN concat('misfit', {bad}::VARCHAR)::BOOLEAN THEN NULL END")
    return Lenient(f"TRY({value})", f"(TRY(hash({value})) IS NULL)")
