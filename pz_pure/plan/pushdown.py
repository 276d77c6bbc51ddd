"""What each source must stage: the union of what its readers need."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pz_pure.compile.manifest import Manifest, Node, Pipeline
from pz_pure.hidden import Hidden
from pz_pure.plan.needs import Analysis, Need
from pz_pure.plan.predicate import Predicate, combine
from pz_pure.sqltext import fold

_MOST_FILTERS = 64
"""Past this many readers' filters, their union costs more to test than it saves."""


class Pushdown(NamedTuple):
    """`columns` are folded names. None means no restriction."""

    columns: tuple[str, ...] | None = None
    predicate: Predicate | None = None
    whole_filter: bool = False
    """Whether there is one reader, and every staged row passes its WHERE clause."""
    aliases: tuple[str, ...] = ()
    """Those of `columns` that a reader also defines itself."""
    limit: int | None = None
    """Set by a preview, which lands only so many rows."""

    def needed(self, names: Sequence[str]) -> list[str]:
        """Of a source's column names, those to stage. A table needs one even if only its rows are counted.

        If a reader names a column that the source lacks, all are staged, so that DuckDB deals with it as usual.
        """
        if not self.prunes(names):
            return list(names)
        return [name for name in names if fold(name) in (self.columns or ())] or list(names[:1])

    def prunes(self, names: Iterable[str]) -> bool:
        return self.columns is not None and set(self.columns) <= {*map(fold, names), *self.aliases}


def pushdown_for(source: Node, manifest: Manifest, analysis_of: Callable[[str], Analysis]) -> Pushdown:
    needs: list[Need] = []
    for reader in manifest.children[source.name]:
        work = manifest.nodes[reader].work
        # What is pushed must not depend on the environment, nor put its values in a view.
        if not isinstance(work, Pipeline) or isinstance(work.sql, Hidden):
            return Pushdown()
        needs += analysis_of(reader).needs.get(fold(source.name), ())
        if needs and needs[-1].columns is None and needs[-1].predicate is None and len(needs) > 1:
            return Pushdown()
    # A mention that the analysis did not account for may read anything: a check's SQL, say, or unparsed syntax.
    if len(needs) != manifest.mentions[source.name] or not needs:
        return Pushdown()
    columns = None
    if all(need.columns is not None for need in needs):
        columns = tuple(sorted({name for need in needs for name in need.columns or ()}))
    filters = [need.predicate for need in needs if need.predicate]
    predicate = combine("OR", filters) if len(needs) == len(filters) <= _MOST_FILTERS else None
    aliases = tuple(sorted({name for need in needs for name in need.aliases}.intersection(columns or ())))
    return Pushdown(columns, predicate, len(needs) == 1 and needs[0].whole_filter, aliases)
