"""The local paths that a project's options name, and which places in a project no data may be read from or go to."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.compile.endpoints import location
from pz_pure.compile.manifest import SinkWrite, SourceLoad, Work
from pz_pure.document import Doc, Entries, Scalar
from pz_pure.options import Options
from pz_pure.problems import Place, Problem
from pz_pure.project.load import FOLDERS, SUFFIXES, TOP_FILES
from pz_pure.project.model import Connection
from pz_pure.project.variables import expand, missing
from pz_pure.spec import Capability, ConnectorSpec

LOCAL_KEYS = ("root", "path", "base_dir")
_CONFIGURATION = (*TOP_FILES, "pz.lock.json", "opencode.json")
_KEY_FILES = re.compile(r"ssl_(?:ca|cert|key)|ca_file|key_path|path")


class Named(NamedTuple):
    """`path` may be a pattern, and may hold values from the environment."""

    what: str
    path: str
    at: Place


def is_local(spec: ConnectorSpec) -> bool:
    return not spec.can(Capability.GATED_OPERATIONS) and any(each.name in LOCAL_KEYS for each in spec.connection)


def is_reserved(parts: tuple[str, ...]) -> bool:
    """Of a path under the project: whether it holds secrets, or says what pz, git or a client will do."""
    names = [part.lower() for part in parts]
    if not names:
        return False
    source = names[0] in FOLDERS and names[-1].endswith(SUFFIXES)
    return source or names[0].startswith(".") or names[0] in _CONFIGURATION or any(n.startswith(".env") for n in names)


def escape(what: str, at: Place | None, reserved: bool = False) -> Problem:
    """The path itself stays out of it, since it may come from the environment."""
    where = "to a hidden file or to the project's own configuration" if reserved else "outside the project"
    hint = "keep it in a folder of the project, or ask the user to use the pz command, which has no such rule"
    return Problem(Code.OUTSIDE_PROJECT, f"{what} leads {where}", at, hint)


def _resolved(connection: Connection, environ: Mapping[str, str]) -> Connection | None:
    """None if a variable is not set, and so nothing can be opened."""
    doc = connection.options.doc.only(*LOCAL_KEYS)
    if missing(doc, environ) or not isinstance(filled := expand(doc, environ), Entries):
        return None
    values = {each.key: str.__str__(each.value.text) for each in filled.entries if isinstance(each.value, Scalar)}
    return replace(connection, options=Options({**connection.options.values, **values}, connection.options.doc))


def _of_side(work: SourceLoad | SinkWrite, connection: Connection) -> Iterator[Named]:
    options = work.read.options if isinstance(work, SourceLoad) else work.write.options
    what, root = f"the path of {work.connection}.{work.entity}", connection.options.text("root") or ""
    place = location(work, connection)
    if place and place.file:
        return
    # A location is normalised, which would hide `link/..`.
    for path in (posixpath.join(root, options.text("path") or work.entity), *([place.path] if place else [])):
        yield Named(what, re.sub(r"\{(?:yyyy|yy|MM|dd|HH|mm)\}", "*", path), options.at("path"))


def local_paths(
    connections: Iterable[Connection], works: Iterable[Work], environ: Mapping[str, str], held: Collection[str]
) -> Iterator[Named]:
    """The variables of a held connection are not looked at."""
    local = (_resolved(c, {} if c.name in held else environ) for c in connections if is_local(c.spec))
    usable = {connection.name: connection for connection in local if connection}
    sides = [work for work in works if isinstance(work, SourceLoad | SinkWrite)]
    for name, connection in usable.items():
        for key in LOCAL_KEYS:
            if path := connection.options.text(key):
                yield Named(f"'{key}' of connection {name}", path, connection.options.at(key))
        sides += (SourceLoad(name, entity, read, Place("")) for entity, read in connection.reads.items())
        sides += (SinkWrite(name, entity, write, Place(""), "") for entity, write in connection.writes.items())
    for side in sides:
        yield from _of_side(side, usable[side.connection]) if side.connection in usable else ()


def key_files(connections: Iterable[Connection]) -> Iterator[Named]:
    """Certificates and their keys. The user's own may be anywhere, so only new ones are judged."""

    def named(name: str, doc: Doc) -> Iterator[Named]:
        for at, key, value in doc.entries if isinstance(doc, Entries) else ():
            if isinstance(value, Scalar) and _KEY_FILES.fullmatch(key):
                yield Named(f"'{key}' of connection {name}", value.text, at)
            yield from named(name, value)

    for connection in connections:
        yield from () if is_local(connection.spec) else named(connection.name, connection.options.doc)


def links_leaving(links: Mapping[str, str]) -> list[str]:
    """Of the links at a git ref, by path and target, those by which a project's texts may come from elsewhere."""

    def leaves(path: str, steps: int) -> bool:
        parts = tuple(path.split("/"))
        if parts[0] in ("..", "") or any(part.startswith(".env") for part in parts) or not steps:
            return True
        onward = (link for link in links if f"{path}/".startswith(f"{link}/") or link.startswith(f"{path}/"))
        return any(leaves(target(link), steps - 1) for link in onward if target(link) != path)

    def target(link: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(link), links[link]))

    return [link for link in links if link.split("/")[0] in (*TOP_FILES, *FOLDERS) and leaves(target(link), 4)]
