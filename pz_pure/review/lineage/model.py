"""A project's lineage: one step for each column. A trace is a walk over those steps."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.problems import Place

OTHERS = ""
"""In place of a name: the columns that nothing names, since a `*` took them from a source with no contract."""


class Input(NamedTuple):
    """With a `doubt`, it only may be an input, and a `column` of None is any. A `node` of "" is outside the project."""

    node: str
    column: str | None
    doubt: str = ""


class How(IntEnum):
    GENERATED = 0
    COPIED = 1
    COMPUTED = 2
    AGGREGATED = 3
    LOADED = 4


class Partial(NamedTuple):
    """SQL that combines rows of which a run sees only the new ones. `function` is None for a join of two slices."""

    function: str | None
    """As a message names it: `sum()`, or `LEFT JOIN`."""
    sources: tuple[str, ...]
    line: int
    serial: int = 0
    """Tells two calls on one line apart, while a query is traced."""


class Column(NamedTuple):
    name: str
    how: How
    inputs: tuple[Input, ...]
    type: str | None = None
    redacted: bool = False
    partials: frozenset[Partial] = frozenset()

    @property
    def origin(self) -> str:
        unlisted = self.name == OTHERS and self.how is How.LOADED
        return "unknown" if unlisted or any(each.doubt for each in self.inputs) else self.how.name.lower()


class Table(NamedTuple):
    name: str
    kind: Literal["source", "pipeline", "ephemeral", "sink"]
    at: Place
    parents: tuple[str, ...]
    columns: Mapping[str, Column]
    """By folded name."""
    rows: tuple[Input, ...] = ()
    """The columns that decide which rows it has, and their order."""
    sql: str = ""
    partials: frozenset[Partial] = frozenset()
    """Those that decide its rows."""


Lineage: TypeAlias = Mapping[str, Table]
"""Parents first."""
