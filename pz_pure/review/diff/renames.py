"""Which added nodes are removed ones under another name."""

from collections.abc import Mapping

from pz_pure.artifacts.outline import Entry, Outline
from pz_pure.review.diff.changes import readers
from pz_pure.review.diff.hazard import place
from pz_pure.sqltext import meaning


def words(entry: Entry, former: Mapping[str, str]) -> tuple[str, ...]:
    """A pipeline's tokens, with each staging table under its former name. `former` is in lower case."""
    found = list(meaning(entry.sql or ""))
    for at in range(2, len(found)):
        if (found[at - 2].lower(), found[at - 1]) == ("staging", "."):
            table = found[at].strip('"').lower()
            found[at] = former.get(table, table)
    return tuple(found)


def renames(old: Outline, new: Outline) -> dict[str, str]:
    """The former name of each renamed node."""

    def only_in(side: Outline, other: Outline, kind: str) -> list[Entry]:
        return [entry for name, entry in side.items() if entry.kind == kind and name not in other]

    found: dict[str, str] = {}
    if gone := only_in(old, new, "source_load"):
        # At the same place, or incremental and read by the same pipeline.
        old_readers, new_readers = readers(old), readers(new)
        by_place = {place(entry): entry.name for entry in gone}
        by_reader = {reader: entry.name for entry in gone if entry.get("sync") for reader in old_readers[entry.name]}
        for entry in only_in(new, old, "source_load"):
            alike = map(by_reader.get, new_readers[entry.name] if entry.get("sync") else ())
            if name := by_place.get(place(entry)) or next(filter(None, alike), None):
                found[entry.name] = name
    if by_words := {words(entry, {}): entry.name for entry in only_in(old, new, "pipeline")}:
        former = {name.lower(): was.lower() for name, was in found.items()}
        for entry in only_in(new, old, "pipeline"):
            if name := by_words.get(words(entry, former)):
                found[entry.name], former[entry.name.lower()] = name, name.lower()
    gone = only_in(old, new, "sink_write")
    by_place, by_pipeline = ({key(e): e.name for e in gone} for key in (place, lambda e: e.get("pipeline")))
    for entry in only_in(new, old, "sink_write"):
        pipeline = entry.get("pipeline")
        if name := by_place.get(place(entry)) or by_pipeline.get(found.get(pipeline, pipeline)):
            found[entry.name] = name
    return found
