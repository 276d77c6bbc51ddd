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
from pz_connectors.files.options import source_of, target_of
from pz_connectors.files.reading import read_files
from pz_connectors.files.tables import DataFile
from pz_connectors.localfiles.commit import LocalWrite
from pz_connectors.localfiles.globs import matching
from pz_pure.codes import Code
from pz_pure.options import Options
from pz_pure.problems import suggest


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

    def read(self, request: ReadRequest, context: Context) -> Scan | Stream:
        source = source_of(request.entity, request.read.options)
        whole = self._root / source.path
        paths = (
            matching(self._root, source.path, context.checkpoint) if source.is_pattern else [whole] * whole.is_file()
        )
        if not paths:
            if whole.is_dir():
                hint = f"it is a folder; to read its files, end the path with /*.{source.format}"
            else:
                nearby = os.listdir(whole.parent) if whole.parent.is_dir() else []
                hint = suggest(whole.name, nearby, "put the file there, or correct `root` and `path`")
            raise ConnectorError(Code.FILE_MISSING, f"no file matches {self._name(whole)}", hint)
        files = [DataFile(self._name(path), identity_of(path)) for path in paths]
        return read_files(files, source.format, request, context)

    def write(self, request: WriteRequest, context: Context) -> WriteSession:
        target = target_of(request.entity, request.write.options, bool(request.write.partition_by))
        return LocalWrite(self._root, target, request, context)
