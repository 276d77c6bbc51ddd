"""Changes in the columns of a source that has no contract."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.problems import listed
from pz_pure.run.results import NodeError

Columns = Sequence[tuple[str, str]]


class Drift(NamedTuple):
    kind: str
    column: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        return f"{self.column} {self.kind} ({' -> '.join(filter(None, (self.before, self.after)))})"


def drift(baseline: Columns, observed: Columns) -> tuple[Drift, ...]:
    before, after = dict(baseline), dict(observed)
    return tuple(
        Drift(
            "added" if name not in before else "removed" if name not in after else "retyped",
            name,
            before.get(name),
            after.get(name),
        )
        for name in before | after
        if before.get(name) != after.get(name)
    )


def drift_error(key: str, changes: Sequence[Drift]) -> NodeError:
    message = f"the columns of {key} have changed: {listed(map(str, changes))}"
    return NodeError(Code.SCHEMA_MISMATCH, message, f"if that is intended, run `pz schema accept {key}` and `pz retry`")


def with_known_types(observed: Columns, baseline: Columns, empty: Collection[str]) -> tuple[tuple[str, str], ...]:
    """A column with no values shows no type of its own, so it keeps the baseline's."""
    known = dict(baseline)
    return tuple((name, known.get(name, kind) if name in empty else kind) for name, kind in observed)
