"""A write to a local disk: all files are made in a hidden folder beside the target, then renamed into place."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pz_connectors.abi import ConnectorError, Context, Query, Stream, WriteRequest
from pz_connectors.files.options import Target
from pz_connectors.files.writing import Piece, appended_names, file_name, fixed_folder, write_pieces
from pz_pure.codes import Code


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class LocalWrite:
    def __init__(self, root: Path, target: Target, request: WriteRequest, context: Context) -> None:
        self._root, self._target, self._request, self._context = root, target, request, context
        self._hidden = root / fixed_folder(target) / f".pz-tmp-{request.token}"
        self._created: list[Path] = []
        self._moves: list[tuple[Piece, Path]] = []

    def _make(self, folder: Path) -> None:
        self._created += reversed([path for path in (folder, *folder.parents) if not path.exists()])
        folder.mkdir(parents=True, exist_ok=True)

    def prepare(self, data: Query | Stream) -> int:
        self._make(self._hidden)
        # The temporary names have no extension, so that no reader's glob picks them up.
        pieces = write_pieces(data, self._target, self._request, lambda n: self._hidden / str(n), self._context)
        for piece in pieces:
            self._context.checkpoint()
            if piece.rows or self._request.write.strategy == "replace":
                self._stage(piece, self._root / piece.folder / file_name(self._target, self._request))
        return sum(piece.rows for piece in pieces)

    def _stage(self, piece: Piece, final: Path) -> None:
        """Whatever can fail does so here, before the first file is published."""
        if final.is_dir():
            hint = "remove it, or end `path` with / to write inside it"
            raise ConnectorError(Code.NODE_FAILED, f"{Path(piece.folder, final.name)} is a folder", hint)
        self._make(final.parent)
        if not os.access(final.parent, os.W_OK | os.X_OK):
            raise ConnectorError(Code.PERMISSION_DENIED, f"{piece.folder} cannot be written", "grant access")
        if final.exists():
            status = final.stat()
            with suppress(PermissionError):
                os.chown(piece.temporary, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
            shutil.copymode(final, piece.temporary)
        _sync(piece.temporary)
        self._moves.append((piece, final))

    def commit(self) -> None:
        for piece, final in self._moves:
            final.parent.mkdir(parents=True, exist_ok=True)  # Another sink's abort may have removed it while empty.
            piece.temporary.replace(final.resolve())
        folders = {final.parent for _, final in self._moves}
        if self._request.write.strategy == "replace":
            stale = appended_names(self._target)
            for path in (path for folder in folders for path in folder.iterdir() if stale.fullmatch(path.name)):
                path.unlink(missing_ok=True)
        self.abort()
        for folder in folders | {path.parent for path in self._created if path.exists()}:
            _sync(folder)

    def abort(self) -> None:
        shutil.rmtree(self._hidden, ignore_errors=True)
        for folder in reversed(self._created):
            with suppress(OSError):
                folder.rmdir()
