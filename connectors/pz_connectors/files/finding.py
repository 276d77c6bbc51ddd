"""A read from any store: which files it takes, and what it means if there are none."""

import posixpath
from collections.abc import Sequence
from typing import Protocol

from pz_connectors.abi import ConnectorError, Context, ReadRequest, Scan, Stream
from pz_connectors.files.dated import cover
from pz_connectors.files.options import Source, is_dated, source_of
from pz_connectors.files.reading import in_tier, no_rows, read_files
from pz_connectors.files.tables import DataFile
from pz_connectors.files.tracking import read_new_files
from pz_pure.codes import Code
from pz_pure.problems import suggest
from pz_pure.project.model import Feed
from pz_pure.state.slices import Bounds


class Root(Protocol):
    """The place that a read's paths start from."""

    def name(self, path: str) -> str:
        """As messages show it."""

    def exists(self) -> bool: ...

    def file(self, path: str) -> DataFile | None: ...

    def matching(self, patterns: Sequence[str]) -> list[DataFile]:
        """Each once, in the order of their paths."""

    def names(self, folder: str) -> list[str] | None:
        """Some of what is in the folder, for a hint. None if there is no such folder."""


def _find(root: Root, source: Source, bounds: Bounds | None) -> list[DataFile]:
    if not source.is_pattern:
        return [file] if (file := root.file(source.path)) else []
    return root.matching(list(cover(source.path, bounds)) if is_dated(source.path) else [source.path])


def _missing(root: Root, source: Source) -> ConnectorError:
    folder, name = posixpath.split(source.path)
    nearby = root.names(folder) or []
    if root.names(source.path) is not None:
        hint = f"it is a folder; to read its files, end the path with /*.{source.format}"
    else:
        hint = suggest(name, nearby, "put the file there, or correct `root` and `path`")
    return ConnectorError(Code.FILE_MISSING, f"no file matches {root.name(source.path)}", hint)


def read_under(root: Root, request: ReadRequest, context: Context) -> Scan | Stream:
    source = source_of(request.entity, request.read.options)
    files = _find(root, source, request.bounds)
    # A drop folder may be empty and a day may have no files, but their root must be there.
    may_be_empty = not files and source.is_pattern and root.exists()
    if isinstance(request.read.sync, Feed) and (files or may_be_empty):
        return read_new_files(files, source.format, request, context)
    if may_be_empty and is_dated(source.path):
        # Any other file shows the columns; the bounds keep its rows out.
        if not request.read.contract:
            files = _find(root, source, None)[-1:]
        else:
            if not request.any_row:
                context.note(f"no file matches {root.name(source.path)} in this window")
            return in_tier(no_rows(request.read.contract), request, context)
    if not files:
        raise _missing(root, source)
    return read_files(files, source.format, request, context)
