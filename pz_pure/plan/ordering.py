"""A source that reads what a sink writes waits for that sink, so that it does not race it for last night's rows."""

import re
from typing import NamedTuple

from pz_pure.compile.endpoints import location
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Manifest, SinkWrite, SourceLoad
from pz_pure.spec import Location

_WILDCARD = re.compile(r"[*?]|\[[^]/]*\]|(?<!\$)\{\w+\}")
_EXTENSION = re.compile(r"(?=\.\w+(\.gz)?$)")


class _End(NamedTuple):
    name: str
    connector: str
    place: Location
    start: str
    """What every path that it reads or writes starts with."""


def awaited_sinks(manifest: Manifest) -> dict[str, tuple[str, ...]]:
    """By source. One that its own rows lead to is left out, since that sink already comes after the read."""
    reads: list[_End] = []
    writes: list[_End] = []
    for name, node in manifest.nodes.items():
        if isinstance(work := node.work, SourceLoad | SinkWrite):
            connection = manifest.connections[work.connection]
            if place := location(work, connection):
                if isinstance(work, SinkWrite) and work.write.strategy == "append" and place.format:
                    place = place._replace(path=_EXTENSION.sub("-*", place.path, count=1))
                ends = reads if isinstance(work, SourceLoad) else writes
                ends.append(_End(name, connection.spec.name, place, _start(place)))
    awaited: dict[str, tuple[str, ...]] = {}
    waiting: dict[str, list[str]] = {}
    for read in reads:
        near = (each for each in writes if each.start.startswith(read.start) or read.start.startswith(each.start))
        if sinks := {each.name for each in near if each.connector == read.connector and _takes(read.place, each.place)}:
            sinks -= reachable([read.name], lambda name: (*manifest.children[name], *waiting.get(name, ())))
            awaited[read.name] = tuple(sorted(sinks))
            for sink in sinks:
                waiting.setdefault(sink, []).append(read.name)
    return awaited


def _start(place: Location) -> str:
    if place.query:
        return place.path.rpartition("/")[0]
    return _WILDCARD.split(place.path)[0] if place.format else place.path


def _takes(read: Location, written: Location) -> bool:
    if read.file != written.file:
        return False
    if read.query:
        database, _, table = written.path.rpartition("/")
        named = re.search(rf"(?i)(?<!\w){re.escape(table.rpartition('.')[2])}(?!\w)", read.query)
        return bool(named) and database == read.path.rpartition("/")[0]
    if not read.format:
        return read.path == written.path
    wanted, made = read.path.split("/"), written.path.split("/")
    if deep := [index for index, part in enumerate(wanted) if "**" in part]:
        return all(map(_may_equal, wanted[: deep[0]], made)) and _may_equal(wanted[-1], made[-1])
    return len(wanted) == len(made) and all(map(_may_equal, wanted, made))


def _may_equal(first: str, second: str) -> bool:
    """Whether one name could match both patterns, going by the text before and after their wildcards."""
    one, other = sorted((_WILDCARD.split(first), _WILDCARD.split(second)), key=len)
    if len(other) == 1:
        return first == second
    if len(one) == 1:
        return one[0].startswith(other[0]) and one[0].endswith(other[-1])
    starts = one[0].startswith(other[0]) or other[0].startswith(one[0])
    return starts and (one[-1].endswith(other[-1]) or other[-1].endswith(one[-1]))
