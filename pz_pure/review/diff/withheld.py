"""The columns that `--data` does not show."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from pz_pure.columns.types import Column
from pz_pure.compile.gates import redacted_by
from pz_pure.compile.manifest import Manifest
from pz_pure.review.lineage.project import lineage_of
from pz_pure.review.lineage.sensitive import sensitive

Withheld: TypeAlias = Callable[[str, Sequence[Sequence[Column] | None]], list[str]]
"""From a sink, and the columns that each version gives it."""


def withheld(base: Manifest, head: Manifest) -> Withheld:
    """A name that either version marks is marked in both, so that a change cannot lift its own redaction."""
    marked = {name for each in (base, head) for node in each.nodes.values() for name in redacted_by(node)}
    versions = [sensitive(lineage_of(each), marked) if marked else {} for each in (base, head)]

    def of(sink: str, sides: Sequence[Sequence[Column] | None]) -> list[str]:
        given = [(version[sink], side) for version, side in zip(versions, sides, strict=True) if marked and side]
        return [*marked, *(name for found, side in given for name in found.among(column.name for column in side))]

    return of
