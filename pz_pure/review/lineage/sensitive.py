"""Which of a node's columns may hold the value of a redacted one. In doubt, a column does."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from pz_pure.review.lineage.model import OTHERS, Input, Lineage
from pz_pure.sqltext import fold


class Sensitive(NamedTuple):
    """Names are folded. OTHERS is among them where a node has columns that nothing names."""

    hidden: frozenset[str] = frozenset()
    shown: frozenset[str] = frozenset()

    def among(self, columns: Iterable[str]) -> tuple[str, ...]:
        """Of the columns that the node turned out to have. DuckDB names expressions and repeats in its own way."""
        names = {name: fold(name) for name in columns}
        unsure = OTHERS not in self.shown or not self.hidden <= set(names.values())

        def hides(name: str) -> bool:
            stem = re.sub(r"(_\d+)+$", "", name)
            unlisted = name not in self.shown and bool(self.hidden)
            return name in self.hidden or (unlisted and (unsure or stem in self.hidden))

        return tuple(name for name, folded in names.items() if hides(folded))


def sensitive(lineage: Lineage, also: Collection[str] = ()) -> Mapping[str, Sensitive]:
    """By node. A column with a name in `also` counts as marked wherever it is, even where a * may bring it."""
    marked, found = set(map(fold, also)), dict[str, Sensitive]()

    def carries(each: Input) -> bool:
        if (above := found.get(each.node)) is None:
            return False
        if each.column is None:
            return bool(above.hidden or (marked and OTHERS in above.shown))
        name = fold(each.column)
        return name in above.hidden or (name not in above.shown and (name in marked or OTHERS in above.hidden))

    for name, table in lineage.items():
        columns = table.columns.items()
        hidden = frozenset(key for key, c in columns if c.redacted or key in marked or any(map(carries, c.inputs)))
        found[name] = Sensitive(hidden, frozenset(table.columns) - hidden)
    return found
