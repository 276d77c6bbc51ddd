"""What is known of one column across the files, and what follows from it. Nothing here does IO."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pz_connectors.abi import ConnectorError
from pz_connectors.files.binding import Wanted
from pz_connectors.files.tables import Field, Table
from pz_pure.codes import Code
from pz_pure.columns.conform import common_type
from pz_pure.columns.infer import Habits, Style, candidates, is_text, preferring, stray_value, style_for
from pz_pure.columns.shapes import Shape, shape_of
from pz_pure.columns.types import BIGINT, DATE, JSON, MOMENTS, NUMBERS, VARCHAR, DataType

_SAMPLED_FILES = 4


class Look(NamedTuple):
    """What all the values of one column of one file look like. `scale` is the longest fraction."""

    shapes: Shape = Shape.NONE
    scale: int = 0


class Cell(NamedTuple):
    """Where one file has the column."""

    position: int
    field: Field
    habits: Habits


@dataclass(frozen=True)
class Evidence:
    name: str
    declared: DataType | None
    cells: Mapping[int, Cell]
    """By table. A table that lacks the column is absent."""
    sample: tuple[str, ...]
    earlier: DataType | None
    """Its type on an earlier run."""
    looks: Mapping[int, Look] | None = None
    """By table. None until every value has been classified."""
    widened: int = 0
    """How many of the candidate types have turned out too narrow."""

    @classmethod
    def of(cls, column: Wanted, tables: Sequence[Table]) -> "Evidence":
        # Thousands of tables may share one reader, and a reader is slow to hash.
        positions = ((t.reader, column.index_in(t)) for t in {id(t.reader): t for t in tables}.values())
        own = {id(reader): Cell(at, reader.fields[at], reader.habits) for reader, at in positions if at is not None}
        cells = {number: cell for number, table in enumerate(tables) if (cell := own.get(id(table.reader)))}
        sampled = list(cells.items())[: 0 if column.declared else _SAMPLED_FILES]
        sample = tuple(text for number, cell in sampled for text in tables[number].sample(cell.position))
        return cls(column.name, column.declared, cells, sample, column.earlier)

    @cached_property
    def _holds(self) -> set[str]:
        return {cell.field.holds for cell in self.cells.values()}

    @cached_property
    def _habits(self) -> set[Habits]:
        return {cell.habits for cell in self.cells.values()}

    @cached_property
    def _sampled(self) -> Shape:
        return shape_of(self.sample)

    @cached_property
    def needs_look(self) -> bool:
        """Whether its type, or the way to read it, depends on its values."""
        if self.declared:
            texts = self._holds != {"typed"} or any(cell.field.type == VARCHAR for cell in self.cells.values())
            return texts and self.declared.name in NUMBERS | MOMENTS
        settled = is_text(self._sampled) and not any(habits.date_format for habits in self._habits)
        settled = settled or self.earlier == VARCHAR
        return self._holds.isdisjoint(("json", "typed")) and not settled

    @property
    def can_guess(self) -> bool:
        """Whether the plain spellings mean what they usually do, and the sample points at one type."""
        if not self.needs_look:
            return True
        if "typed" in self._holds or self.type.name == "FLOAT" or (self.type == VARCHAR and self._sampled):
            return False
        if self.type.name not in NUMBERS:
            return not any(habits.date_format for habits in self._habits)
        if self.type.name not in ("DOUBLE", "DECIMAL"):
            return True
        return all(h.decimal_separator == "." or (h.point_by_default and not h.decimal_separator) for h in self._habits)

    @cached_property
    def _inferred(self) -> tuple[DataType, ...]:
        types = list(dict.fromkeys(cell.field.type for cell in self.cells.values()))
        if self._holds == {"typed"}:
            if (shared := common_type(types)) is None:
                message = f"column '{self.name}' is {' in some files and '.join(map(str, types))} in others"
                raise ConnectorError(Code.SCHEMA_MISMATCH, message, "declare its type in `columns`")
            return (shared,)
        if len(self._holds) > 1 or self._holds == {"json"}:
            return (*types, JSON) if len(types) == 1 else (JSON,)
        shapes, scale = self._sampled, 0
        for look in (self.looks or {}).values():
            shapes, scale = shapes | look.shapes, max(scale, look.scale)
        if self._holds == {"number"}:
            shapes = Shape.WHOLE if types == [BIGINT] or shapes == Shape.WHOLE else Shape.POINT
        found = candidates(shapes, scale, next(iter(self._habits)), numbers=self._holds != {"string"})
        if found[0] == DATE and any(":" in text for text in self.sample):
            found = found[1:]
        return preferring(self.earlier, found, shapes)

    @cached_property
    def undecided(self) -> Shape:
        """The shapes that an undeclared column could be typed from only by a guess. It then stays text."""
        found = Shape.NONE
        for table, look in ({} if self.declared else self.looks or {}).items():
            style = self.style(table, self._inferred[0])
            if self._inferred[0].name in MOMENTS and style.day_first is None and not style.date_format:
                found |= look.shapes & Shape.EITHER_FIRST
            if style.decimal_separator is None:
                found |= look.shapes & (Shape.DOT_THREE | Shape.COMMA_THREE)
        return found

    @property
    def candidates(self) -> tuple[DataType, ...]:
        """The types that are left to try, the present one first."""
        if self.declared:
            return (self.declared,)
        return (VARCHAR,) if self.undecided else self._inferred[self.widened :]

    @property
    def type(self) -> DataType:
        return self.candidates[0]

    def style(self, table: int, target: DataType) -> Style:
        cell = self.cells.get(table)
        if cell is None or (cell.field.holds in ("number", "json") and target.name in NUMBERS):
            return Style()
        return style_for(target, (self.looks or {}).get(table, Look()).shapes, cell.habits)

    @property
    def doubt(self) -> str | None:
        """Why an undeclared column stays text, where its user probably expects a type."""
        if self.declared or self.type != VARCHAR or self._holds != {"text"} or Shape.EITHER_FIRST in self.undecided:
            return None
        if self.undecided:
            return "1,234 or 1.234 could be a thousand or a fraction; set `decimal_separator`"
        stray = stray_value(self.sample)
        late = (
            not is_text(self._sampled)
            and self._sampled
            and any(Shape.OTHER in x.shapes for x in (self.looks or {}).values())
        )
        if stray is None and not late:
            return None
        example = "" if stray is None else f", such as {stray[:60]!r}"
        return f"most of it looks like numbers or dates, but some values do not{example}; declare its type in `columns`"
