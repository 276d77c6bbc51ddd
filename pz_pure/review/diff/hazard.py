"""A hazard, and the terms that its causes share."""

from typing import NamedTuple

from pz_pure.artifacts.outline import Entry
from pz_pure.codes import Code


class Hazard(NamedTuple):
    code: Code
    node: str
    cause: str
    remedy: str

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.remedy}"


def place(entry: Entry) -> str:
    return f"{entry.get('connector')}:{entry.get('location') or entry.get('entity')}"
