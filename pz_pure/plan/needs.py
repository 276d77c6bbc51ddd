"""What the analysis of a query finds. These types stand apart so that using them does not import sqlglot."""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from pz_pure.plan.predicate import Predicate
from pz_pure.sqltext import tokens


class Need(NamedTuple):
    """`columns` may name more than the table has, such as the query's own aliases. None is all of them."""

    columns: frozenset[str] | None = None
    predicate: Predicate | None = None
    whole_filter: bool = False
    """Whether the predicate is all of the query's WHERE clause."""
    aliases: frozenset[str] = frozenset()


class RowWise(NamedTuple):
    """The query maps each row of one table to at most one row, the same way each time."""

    filters: bool
    takes_all: bool
    """Whether it has a plain `*`, and so evaluates every column of its input."""
    returns: frozenset[str] | None
    """Its columns' folded names, if each has one that is written out."""


class Analysis(NamedTuple):
    needs: Mapping[str, tuple[Need, ...]]
    """One need for each place where a staging table is read."""
    row_wise: RowWise | None


def of_plain_copy(sql: str) -> Analysis | None:
    """The analysis of `select * from` one table, which takes no parser."""
    words = [word.text.lower() for word in islice(tokens(sql), 7)]
    match words[2:] if words[:2] == ["select", "*"] else words:
        case ["from", "staging", ".", name] if name.isascii() and name.isidentifier():
            return Analysis({name: (Need(whole_filter=True),)}, RowWise(False, True, None))
    return None
