"""Files on a local disk."""

import os
from pathlib import Path

from pz_connectors.abi import (
    ConnectorError,
    Context,
    ReadRequest,
    Scan,
    Stream,
    WriteRequest,
    WriteSession,
    identity_of,
)
from pz_connectors.files.dated import cover
from pz_connectors.files.options import Source, is_dated, source_of
from pz_connectors.files.reading import in_tier, no_rows, read_files
from pz_connectors.files.tables import DataFile
from pz_connectors.files.tracking import read_new_files
from pz_connectors.localfiles.commit import LocalWrite, settle
from pz_connectors.localfiles.globs import matching
from pz_pure.codes import Code
from pz_pure.options import Options
from pz_pure.problems import suggest
from pz_pure.project.model import Feed
from pz_pure.state.slices import Bounds


class LocalFiles:
    def __init__(self, options: Options, project: Path) -> None:
        self._project = project
        self._root = project / os.path.expanduser(options.text("root") or "")

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._project) if path.is_relative_to(self._project) else path)

    def probe(self, writes: bool) -> None:
        """A root that is only written to need not exist yet."""
        nearest = next(path for path in (self._root, *self._root.parents) if path.exists())
        if not nearest.is_dir() or (nearest != self._root and not writes):
            raise ConnectorError(Code.FILE_MISSING, f"{self._name(self._root)} is not a folder", "correct `root`")
        if not os.access(nearest, os.X_OK | (os.W_OK if writes else os.R_OK)):
            message = f"{self._name(nearest)} cannot be {'written' if writes else 'read'}"
            raise ConnectorError(Code.PERMISSION_DENIED, message, "grant access, or correct `root`")

    def _file(self, path: Path) -> DataFile:
        key = path.relative_to(self._root) if path.is_relative_to(self._root) else path
        return DataFile(self._name(path), identity_of(path), key.as_posix())

    def _missing(self, source: Source) -> ConnectorError:
        whole = self._root / source.path
        if whole.is_dir():
            hint = f"it is a folder; to read its files, end the path with /*.{source.format}"
        else:
            nearby = os.listdir(whole.parent) if whole.parent.is_dir() else []
            hint = suggest(whole.name, nearby, "put the file there, or correct `root` and `path`")
        return ConnectorError(Code.FILE_MISSING, f"no file matches {self._name(whole)}", hint)

    def _find(self, source: Source, bounds: Bounds | None, context: Context) -> list[DataFile]:
        if not source.is_pattern:
            return [self._file(path) for path in [self._root / source.path] if path.is_file()]
        patterns = cover(source.path, bounds) if is_dated(source.path) else [source.path]
        paths = {path for pattern in patterns for path in matching(self._root, pattern, context.checkpoint)}
        return [self._file(path) for path in sorted(paths)]

    def read(self, request: ReadRequest, context: Context) -> Scan | Stream:
        source = source_of(request.entity, request.read.options)
        files = self._find(source, request.bounds, context)
        # A drop folder may be empty and a day may have no files, but their root must be there.
        may_be_empty = self._root.is_dir() and source.is_pattern
        if isinstance(request.read.sync, Feed) and (files or may_be_empty):
            return read_new_files(files, source.format, request, context)
        if not files and may_be_empty and is_dated(source.path):
            # Any other file shows the columns; the bounds keep its rows out.
            if not request.read.contract:
                files = self._find(source, None, context)[-1:]
            else:
                if not request.any_row:
                    context.note(f"no file matches {self._name(self._root / source.path)} in this window")
                return in_tier(no_rows(request.read.contract), request, context)
        if not files:
            raise self._missing(source)
        return read_files(files, source.format, request, context)

    def write(self, request: WriteRequest, context: Context) -> WriteSession:
        return LocalWrite(self._root, request, context)

    def settle(self, request: WriteRequest) -> bool | None:
        return settle(self._root, request)
