"""A pushed filter and an incremental read's bounds, in a database's own SQL.

DuckDB applies both again to what arrives. So the database may let more rows through, and never fewer: a test that it
would not decide as DuckDB does is left out. None stands for a test that every row passes.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import Field
from pz_pure.columns.types import DOUBLE, MOMENTS, DataType
from pz_pure.columns.widening import RANGES, digits
from pz_pure.plan.predicate import Combine, Compare, Constant, Predicate
from pz_pure.sqltext import fold
from pz_pure.state.marks import Mark, parse_mark
from pz_pure.state.slices import Bounds

_OPPOSITES = {"=": "<>", "<": ">=", ">": "<=", "IN": "NOT IN", "IS NULL": "IS NOT NULL", "LIKE": "NOT LIKE"}
_OPPOSITES |= {opposite: operator for operator, opposite in _OPPOSITES.items()}
_PLAIN_TEXT = re.compile(r"[ -\[\]-~]*")
"""Every character set has these, in the same order, and no dialect escapes them."""
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MOST_VALUES = 1000
_DOUBLE_DIGITS = 15


class Subject(NamedTuple):
    """A field, and the type that it is staged as."""

    field: Field
    type: DataType


def joined(operator: str, parts: Iterable[str | None]) -> str | None:
    every = list(parts)
    tests = [part for part in every if part]
    if not tests or (operator == "OR" and len(tests) < len(every)):
        return None
    return f"({f' {operator} '.join(tests)})" if tests[1:] else tests[0]


def _family(kind: DataType) -> str:
    return "time" if kind.name in MOMENTS else "number" if digits(kind) or kind == DOUBLE else kind.name


def _mark(constant: Constant, kind: DataType) -> Mark | None:
    """Only where DuckDB does not round the constant to the type that it reads it as."""
    mark = parse_mark(constant.text)
    read_as = kind.name if constant.kind == "text" else constant.kind
    if mark is None or not mark.is_time or constant.kind == "number":
        return None
    exact = mark.kind == "date" or (read_as in ("TIMESTAMP", "TIMESTAMPTZ") and len(mark.text) == 26)
    return mark if exact or read_as == "TIMESTAMP_NS" else None


def _shifted(mark: Mark, days: int) -> Mark | None:
    with suppress(OverflowError):
        return Mark("date", (datetime.fromisoformat(mark.text[:10]) + timedelta(days)).date().isoformat())
    return None


class Filter(NamedTuple):
    dialect: Dialect
    subjects: Mapping[str, Subject]
    """By folded name."""

    def of_predicate(self, predicate: Predicate, negated: bool = False) -> str | None:
        if isinstance(predicate, Compare):
            operator = _OPPOSITES[predicate.operator] if negated else predicate.operator
            subject = self.subjects.get(predicate.column)
            return self._compare(subject, operator, predicate.values) if subject else None
        assert isinstance(predicate, Combine)
        if predicate.operator == "NOT":
            return self.of_predicate(predicate.parts[0], not negated)
        operator = "AND" if (predicate.operator == "AND") != negated else "OR"
        return joined(operator, (self.of_predicate(part, negated) for part in predicate.parts))

    def of_bounds(self, bounds: Bounds) -> str | None:
        if (subject := self.subjects.get(fold(bounds.cursor))) is None:
            return None
        ends = ((">", bounds.lower), ("<", bounds.upper))
        edges = (self.against(subject, operator + "=" * edge.inclusive, edge.mark) for operator, edge in ends if edge)
        tests = [joined("AND", edges)]
        tests += [self._compare(subject, "IS NULL", ())] if bounds.nulls else []
        if bounds.horizon and subject.type.name in MOMENTS:
            tests.append(self.against(subject, ">", bounds.horizon))
        return joined("OR", dict.fromkeys(tests))

    def against(self, subject: Subject, operator: str, mark: Mark) -> str | None:
        if mark.is_time:
            return self._time(subject, operator, mark) if subject.type.name in MOMENTS else None
        return self._compare(subject, operator, (Constant("number", mark.text),))

    def _compare(self, subject: Subject, operator: str, values: tuple[Constant, ...]) -> str | None:
        field, family = subject.field, _family(subject.type)
        if len(values) > _MOST_VALUES:
            return None
        if family == "time" and values:
            marks = [_mark(value, subject.type) for value in values[:50]]
            if None in marks or len(marks) < len(values) or "LIKE" in operator:
                return None
            each, joint = {"IN": ("=", "OR"), "NOT IN": ("<>", "AND")}.get(operator, (operator, "AND"))
            return joined(joint, (self._time(subject, each, mark) for mark in marks if mark))
        exact = operator not in ("=", "IN") and bool(values)
        operand = self.dialect.operand(field, self.dialect.quote(field.name), exact)
        if operand is None or not (family == _family(field.type) or (family == "time" and self._coarse(subject))):
            return None
        if not values:
            return self._or_unordered(subject, f"{operand} {operator}")
        if "LIKE" in operator:
            return self._prefix(subject, values[0]) if operator == "LIKE" and family == "VARCHAR" else None
        literals = [self._literal(subject, family, value, operator) for value in values]
        if None in literals:
            return None
        listed = ", ".join(filter(None, literals))
        return f"{operand} {operator} {f'({listed})' if 'IN' in operator else listed}"

    def _coarse(self, subject: Subject) -> bool:
        return subject.type.name in MOMENTS and self.dialect.is_coarse(subject.field)

    def _or_unordered(self, subject: Subject, test: str | None) -> str | None:
        field = subject.field
        odd = self.dialect.unordered(field, self.dialect.quote(field.name)) if subject.type.name in MOMENTS else None
        return joined("OR", [test, odd]) if odd else test

    def _time(self, subject: Subject, operator: str, mark: Mark) -> str | None:
        dialect, field = self.dialect, subject.field
        operand = dialect.operand(field, dialect.quote(field.name), True)
        if operand is None or not (field.type.name in MOMENTS or self._coarse(subject)):
            return None
        if not self._coarse(subject) and len(mark.text) <= 26:
            return self._or_unordered(subject, f"{operand} {operator} {dialect.moment(mark)}")
        margins = {">": [(">=", -1)], "<": [("<", 2)], "=": [(">=", -1), ("<", 2)]}[operator[0]]
        edges = ((relation, _shifted(mark, days)) for relation, days in margins if operator != "<>")
        tests = (edge and f"{operand} {relation} {dialect.moment(edge)}" for relation, edge in edges)
        return self._or_unordered(subject, joined("AND", tests))

    def _prefix(self, subject: Subject, pattern: Constant) -> str | None:
        """Texts that start as the pattern does lie in one range."""
        start = re.split("[%_]", pattern.text)[0].rstrip("~")
        if pattern.kind != "text" or not start:
            return None
        ends = ((">=", start), ("<", start[:-1] + chr(ord(start[-1]) + 1)))
        return joined("AND", (self._compare(subject, operator, (Constant("text", end),)) for operator, end in ends))

    def _literal(self, subject: Subject, family: str, value: Constant, operator: str) -> str | None:
        match family, value.kind:
            case "number", "number":
                return value.text if self._is_exact(subject, value.text) else None
            case "BOOLEAN", "boolean":
                return self.dialect.boolean(value.text == "true")
            case "VARCHAR", "text" if _PLAIN_TEXT.fullmatch(value.text):
                return self.dialect.text(value.text)
            case "UUID", "text" if _UUID.fullmatch(value.text) and operator in ("=", "<>", "IN", "NOT IN"):
                return self.dialect.text(value.text)
        return None

    def _is_exact(self, subject: Subject, number: str) -> bool:
        count = sum(map(str.isdigit, number))
        if count <= _DOUBLE_DIGITS:
            return True
        if DOUBLE in (subject.type, subject.field.type):
            return False
        return count <= 38 if self.dialect.wide_integers else "." not in number and int(number) in RANGES["BIGINT"]
