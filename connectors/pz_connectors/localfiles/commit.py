"""A write to a local disk: all files are made in a hidden folder beside the target, then renamed into place.

The commit first saves its list of renames in that folder. From then on it can be finished by whoever comes next.
"""

import json
import os
import shutil
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from pz_connectors.abi import ConnectorError, Context, Query, Stream, WriteRequest
from pz_connectors.durable import replace_text, sync
from pz_connectors.files.options import Target, target_of
from pz_connectors.files.writing import Piece, appended_names, file_name, fixed_folder, write_pieces
from pz_pure.codes import Code

_MOVES = "moves"


def _target(request: WriteRequest) -> Target:
    return target_of(request.entity, request.write.options, bool(request.write.partition_by))


def _hidden(root: Path, request: WriteRequest) -> Path:
    """Named for the target as well as the write, so that leftovers can be told from another sink's live work."""
    target = _target(request)
    label = sha256(
        repr((os.path.normpath(target.folder), target[1:], request.write.partition_by)).encode()
    ).hexdigest()[:8]
    return root / fixed_folder(target) / f".pz-tmp-{label}-{request.token}"


def _finish(hidden: Path, target: Target) -> bool:
    """Completes the commit if it had begun, and removes the folder. Returns whether it had."""
    begun = (hidden / _MOVES).exists()
    if begun:
        replaces, moves = json.loads((hidden / _MOVES).read_text(encoding="utf-8"))
        finals = [hidden.parent / final for _, final in moves]
        for (name, _), final in zip(moves, finals, strict=True):
            if (hidden / name).exists():
                final.parent.mkdir(parents=True, exist_ok=True)
                (hidden / name).replace(final.resolve())
        stale = appended_names(target)
        for folder in {final.parent for final in finals if final.parent.exists()}:
            for path in folder.iterdir() if replaces else ():
                if stale.fullmatch(path.name):
                    path.unlink(missing_ok=True)
            sync(folder)
        # Renamed first, since a folder without its list would say that the commit never began.
        hidden = hidden.rename(f"{hidden}-done")
    shutil.rmtree(hidden, ignore_errors=True)
    return begun


def settle(root: Path, request: WriteRequest) -> bool | None:
    hidden, target = _hidden(root, request), _target(request)
    if hidden.exists():
        return (hidden / _MOVES).exists() and _finish(hidden, target)
    # With no trace of it, it either failed cleanly, or committed and its files have been taken away since.
    name = file_name(target, request)
    return any(name in names for _, _, names in os.walk(hidden.parent)) or None


class LocalWrite:
    def __init__(self, root: Path, request: WriteRequest, context: Context) -> None:
        self._root, self._target, self._request, self._context = root, _target(request), request, context
        self._hidden = _hidden(root, request)
        self._created: list[Path] = []
        self._moves: list[tuple[str, str]] = []
        self._committing = False

    def _make(self, folder: Path) -> None:
        self._created += reversed([path for path in (folder, *folder.parents) if not path.exists()])
        folder.mkdir(parents=True, exist_ok=True)

    def prepare(self, data: Query | Stream) -> int:
        # No other live run has this target, so these are what dead ones left.
        for leftover in sorted(self._hidden.parent.glob(self._hidden.name.removesuffix(self._request.token) + "*")):
            shutil.rmtree(leftover) if leftover.name.endswith("-done") else _finish(leftover, self._target)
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
        sync(piece.temporary)
        self._moves.append((piece.temporary.name, os.path.relpath(final, self._hidden.parent)))

    def commit(self) -> None:
        if not self._moves:
            self.abort()
            return
        self._committing = True
        replace_text(
            self._hidden / _MOVES, json.dumps([self._request.write.strategy == "replace", self._moves]), durable=True
        )
        _finish(self._hidden, self._target)
        for folder in {path.parent for path in self._created}:
            sync(folder)

    def abort(self) -> None:
        if self._committing:  # The folder is the evidence that `settle` needs.
            return
        shutil.rmtree(self._hidden, ignore_errors=True)
        for folder in reversed(self._created):
            with suppress(OSError):
                folder.rmdir()
