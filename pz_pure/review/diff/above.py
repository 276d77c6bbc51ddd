"""Which of some nodes each node's rows come from. The sets are bit masks, so that a long chain does not copy them."""

from collections.abc import Mapping, Sequence
from itertools import islice

from pz_pure.artifacts.outline import Outline
from pz_pure.compile.graph import members
from pz_pure.review.diff.changes import inputs

_NAMED = 5


def above(outline: Outline, names: Sequence[str]) -> Mapping[str, int]:
    """A node is above itself."""
    bits, found = {name: 1 << at for at, name in enumerate(names)}, dict[str, int]()
    for name, entry in outline.items():
        found[name] = bits.get(name, 0)
        for parent in inputs(entry, outline):
            found[name] |= found[parent]
    return found


def named(mask: int, names: Sequence[str]) -> str:
    more = mask.bit_count() - _NAMED
    return ", ".join(names[at] for at in islice(members(mask), _NAMED)) + f" and {more} more" * (more > 0)
