"""What is known of a relation while a query is traced: its fields in order, and what decides its rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from pz_pure.review.lineage.model import OTHERS, How, Input, Partial
from pz_pure.sqltext import fold

EITHER = "more than one table may have it"
BY_POSITION = "it is matched by position, and the columns are not all known"


class Opaque(Exception):
    """A query cannot be traced. Its text says why. It never leaves the core."""


class Trace(NamedTuple):
    inputs: frozenset[Input] = frozenset()
    how: How = How.GENERATED
    sliced: bool = False
    """Whether it has values from an incremental read."""
    copy_of: tuple[str, str] | None = None
    """The incremental source and its folded column, if these are that column's very values."""
    partials: frozenset[Partial] = frozenset()

    def doubted(self, why: str) -> "Trace":
        return self._replace(inputs=frozenset(each._replace(doubt=each.doubt or why) for each in self.inputs))

    def of(self, name: str) -> "Trace":
        """From the trace of the unnamed columns, that of one of them."""
        inputs = frozenset(each._replace(column=name) if each.column == OTHERS else each for each in self.inputs)
        copied = self.copy_of and (self.copy_of[0], self.copy_of[1] or fold(name))
        return self._replace(inputs=inputs, copy_of=copied)

    def of_any(self) -> "Trace":
        """From the trace of the unnamed columns, that of a value which may use any of them."""
        why = "the columns of a source with no contract are not known"
        inputs = (Input(i.node, None, i.doubt or why) if i.column == OTHERS else i for i in self.inputs)
        return self._replace(inputs=frozenset(inputs), copy_of=None)


def either(traces: Iterable[Trace]) -> Trace:
    """A value that is one of these."""
    every = list(traces)
    if len(every) < 2:
        return every[0] if every else Trace()
    inputs, hows, sliced, copies, partials = zip(*every, strict=True)
    copy = copies[0] if len(set(copies)) == 1 else None
    return Trace(frozenset().union(*inputs), max(hows), any(sliced), copy, frozenset().union(*partials))


def mixed(traces: Iterable[Trace]) -> Trace:
    """A value that is computed from these."""
    whole = either(traces)
    return whole._replace(how=max(whole.how, How.COMPUTED) if whole.inputs else whole.how, copy_of=None)


class Field(NamedTuple):
    """One named OTHERS stands for any number of columns, whose names are not among `without`."""

    name: str
    trace: Trace
    without: frozenset[str] = frozenset()
    table: str = ""
    exact: bool = True
    """Whether DuckDB gives it this name. It has its own way to name an expression."""

    @property
    def used(self) -> Trace:
        """What a value depends on if it reads all that this stands for."""
        return self.trace.of_any() if self.name == OTHERS else self.trace

    def admits(self, name: str) -> bool:
        return self.name == OTHERS and fold(name) not in self.without


@dataclass(frozen=True)
class Shape:
    fields: tuple[Field, ...] = ()
    rows: Trace = field(default=Trace())
    slices: tuple[str, ...] = ()
    """The incremental sources whose new rows these are. Two are enough to tell one from several."""
    grain: frozenset[tuple[str, str] | None] | None = None
    """If it was grouped or made distinct, the `copy_of` of each column that it has one row for."""

    @cached_property
    def named(self) -> dict[str, Field]:
        return {fold(each.name): each for each in reversed(self.fields) if each.name != OTHERS}

    @cached_property
    def others(self) -> tuple[Field, ...]:
        return tuple(each for each in self.fields if each.name == OTHERS)

    def everything(self) -> Trace:
        return mixed(each.used for each in self.fields)

    def find(self, name: str) -> Trace | None:
        """The column, on the assumption that the SQL which names it is valid."""
        if found := self.named.get(fold(name)):
            return found.trace
        holders = [each.trace.of(name) for each in self.others if each.admits(name)]
        rivals = _namesakes(name, self.fields)
        if holders:
            rivals += [f.trace for f in self.fields if not f.exact and (not name.isidentifier() or "${" in f.name)]
        if rivals or holders[1:]:
            return either(holders + rivals).doubted(EITHER)
        return holders[0] if holders else None

    def dropping(self, name: str, table: str = "") -> "Shape":
        """Without the column, or only without that of one table."""
        fields = (
            each if table not in ("", each.table) else each._replace(without=each.without | {fold(name)})
            for each in self.fields
            if fold(each.name) != fold(name) or table not in ("", each.table)
        )
        return replace(self, fields=tuple(fields))

    def renamed(self, names: Sequence[str]) -> "Shape":
        """As by `AS t(a, b)`."""
        if names and self.others:
            raise Opaque(BY_POSITION)
        first = (Field(name, each.trace) for name, each in zip(names, self.fields, strict=False))
        return replace(self, fields=(*first, *self.fields[len(names) :])) if names else self


def _stem(name: str) -> str:
    """DuckDB renames a repeated column `id` to `id_1`."""
    return re.sub(r"(?<=.)(_\d+)+$", "", fold(name))


def _namesakes(name: str, fields: Sequence[Field]) -> list[Trace]:
    """The columns that may be renamed to this, where it is not known which names repeat."""
    if (first := _stem(name)) == fold(name) or all(each.name != OTHERS for each in fields):
        return []
    found = [each.used for each in fields if each.admits(first) or _stem(each.name) == first]
    return found if found[1:] else []


def slices_of(shapes: Iterable[Shape]) -> tuple[str, ...]:
    return tuple(sorted({source for shape in shapes for source in shape.slices})[:2])


def settled(fields: Iterable[Field]) -> tuple[Field, ...]:
    """A select list under the names that its readers see. Of two columns with one name, the first keeps it."""
    result, others, seen = list[Field](), list[Field](), dict[str, int]()
    for each in fields:
        if each.name == OTHERS:
            others.append(each)
            result.append(each)
            continue
        name = each.name
        while fold(name) in seen:
            seen[fold(each.name)] += 1
            name = f"{each.name}_{seen[fold(each.name)]}"
        seen[fold(name)] = 0
        why = "a * before it may bring a column of the same name"
        before = [other.trace.of(name).doubted(why) for other in others if other.admits(name) and each.exact]
        # A column that is only selected again is the same either way.
        before = [trace for trace in before if {i[:2] for i in trace.inputs} != {i[:2] for i in each.trace.inputs}]
        before += [trace.doubted(EITHER) for trace in _namesakes(name, result)] if others else []
        trace = either([each.trace, *before])._replace(copy_of=each.trace.copy_of)
        result.append(each._replace(name=name, trace=trace))
    return tuple(result)


def stacked(shapes: Sequence[Shape], by_name: bool) -> tuple[Field, ...]:
    """The columns of a UNION."""
    if by_name:
        names = {fold(each.name): each.name for shape in shapes for each in shape.fields if each.name != OTHERS}
        named = [Field(name, either(filter(None, (_if_it_has(s, key) for s in shapes)))) for key, name in names.items()]
        return (*named, *(each for shape in shapes for each in shape.others))
    first, *rest = shapes
    lined_up = [s for s in rest if not first.others and not s.others and len(s.fields) == len(first.fields)]
    aligned = set(map(id, lined_up))
    loose = [shape.everything().doubted(BY_POSITION) for shape in rest if id(shape) not in aligned]
    return tuple(
        each._replace(trace=either([each.trace, *(shape.fields[at].trace for shape in lined_up), *loose]))
        for at, each in enumerate(first.fields)
    )


def _if_it_has(shape: Shape, name: str) -> Trace | None:
    found = shape.find(name)
    return found if found is None or name in shape.named else found.doubted(EITHER)
