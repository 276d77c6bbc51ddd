"""Files on a local disk."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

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
from pz_connectors.files.commit import FileWrite, settle
from pz_connectors.files.finding import read_under
from pz_connectors.files.globs import matching
from pz_connectors.files.tables import DataFile
from pz_connectors.localfiles.stage import LocalStage
from pz_pure.codes import Code
from pz_pure.options import Options


def _under(folder: Path, path: Path) -> str:
    return "." if path == folder else str(path).removeprefix(os.path.join(folder, ""))


class _Disk:
    def is_file(self, path: Path) -> bool:
        if not (found := path.is_file()) and not path.exists() and path.is_symlink():
            path.stat()  # A broken link is a file that is missing, not one to pass over.
        return found

    def exists(self, path: Path) -> bool:
        return path.exists()

    def children(self, folder: Path) -> dict[str, bool]:
        if not folder.is_dir():
            return {}
        with os.scandir(folder) as listing:
            return {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}


class _LocalRoot(NamedTuple):
    project: Path
    root: Path
    checkpoint: Callable[[], None]

    def name(self, path: str) -> str:
        return _under(self.project, self.root / path)

    def exists(self) -> bool:
        return self.root.is_dir()

    def _found(self, path: Path) -> DataFile:
        identity = identity_of(path)
        stamp = "/".join(map(str, identity[1:]))
        return DataFile(_under(self.project, path), _under(self.root, path), path, stamp, identity)

    def file(self, path: str) -> DataFile | None:
        return self._found(self.root / path) if (self.root / path).is_file() else None

    def matching(self, patterns: Sequence[str]) -> list[DataFile]:
        paths = {path for pattern in patterns for path in matching(_Disk(), self.root, pattern, self.checkpoint)}
        return list(map(self._found, sorted(paths, key=lambda path: path.parts)))

    def names(self, folder: str) -> list[str] | None:
        return os.listdir(self.root / folder) if (self.root / folder).is_dir() else None


class LocalFiles:
    def __init__(self, options: Options, project: Path) -> None:
        self._project = project
        self._root = project / os.path.expanduser(options.text("root") or "")

    def probe(self, writes: bool) -> None:
        """A root that is only written to need not exist yet."""
        nearest = next(path for path in (self._root, *self._root.parents) if path.exists())
        if not nearest.is_dir() or (nearest != self._root and not writes):
            message = f"{_under(self._project, self._root)} is not a folder"
            raise ConnectorError(Code.FILE_MISSING, message, "correct `root`")
        if not os.access(nearest, os.X_OK | (os.W_OK if writes else os.R_OK)):
            message = f"{_under(self._project, nearest)} cannot be {'written' if writes else 'read'}"
            raise ConnectorError(Code.PERMISSION_DENIED, message, "grant access, or correct `root`")

    def read(self, request: ReadRequest, context: Context) -> Scan | Stream:
        return read_under(_LocalRoot(self._project, self._root, context.checkpoint), request, context)

    def write(self, request: WriteRequest, context: Context) -> WriteSession:
        return FileWrite(LocalStage(self._root, request), request, context)

    def settle(self, request: WriteRequest) -> bool | None:
        return settle(LocalStage(self._root, request), request)
