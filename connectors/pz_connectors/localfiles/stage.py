"""On a local disk, a write's files are made in a hidden folder beside the target, then renamed into place."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pz_connectors.abi import ConnectorError, WriteRequest
from pz_connectors.durable import replace_text, sync
from pz_connectors.files.commit import Move, stage_prefix, target_for
from pz_connectors.files.options import is_packed
from pz_connectors.files.writing import Fill, fixed_folder
from pz_pure.codes import Code

_MOVES = "moves"
_DONE = "-done"


class LocalStage:
    def __init__(self, root: Path, request: WriteRequest) -> None:
        self._root, self._request, self._fixed = root, request, fixed_folder(target_for(request))
        self._base = root / self._fixed
        self._hidden = self._base / (stage_prefix(request) + request.token)
        self._created: list[Path] = []
        self._moves: list[Move] = []

    def _make(self, folder: Path) -> None:
        self._created += reversed([path for path in (folder, *folder.parents) if not path.exists()])
        folder.mkdir(parents=True, exist_ok=True)

    def leftovers(self) -> Iterator["LocalStage"]:
        prefix = stage_prefix(self._request)
        for folder in sorted(self._base.glob(f"{prefix}*")):
            if folder.name.endswith(_DONE):
                shutil.rmtree(folder)
            else:
                yield LocalStage(self._root, self._request._replace(token=folder.name.removeprefix(prefix)))

    def open(self) -> None:
        self._make(self._hidden)

    def add(self, final: str, fill: Fill, even_empty: bool) -> int:
        # The temporary name has no extension, so that no reader's glob picks it up.
        temporary, path, shown = self._hidden / str(len(self._moves)), self._base / final, Path(self._fixed, final)
        if not (rows := fill(temporary, is_packed(final))) and not even_empty:
            return 0
        if path.is_dir():
            hint = "remove it, or end `path` with / to write inside it"
            raise ConnectorError(Code.NODE_FAILED, f"{shown} is a folder", hint)
        self._make(path.parent)
        if not os.access(path.parent, os.W_OK | os.X_OK):
            raise ConnectorError(Code.PERMISSION_DENIED, f"{shown.parent} cannot be written", "grant access")
        if path.exists():
            status = path.stat()
            with suppress(PermissionError):
                os.chown(temporary, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
            shutil.copymode(path, temporary)
        self._moves.append(Move(temporary.name, final))
        return rows

    def moves(self) -> list[Move]:
        for move in self._moves:
            sync(self._hidden / move.staged)
        return self._moves

    def save(self, text: str, files: int) -> None:
        replace_text(self._hidden / _MOVES, text, durable=True)

    def load(self) -> str | None:
        return (self._hidden / _MOVES).read_text(encoding="utf-8") if (self._hidden / _MOVES).exists() else None

    def publish(self, moves: Sequence[Move]) -> bool:
        for staged, final in ((self._hidden / staged, self._base / final) for staged, final in moves):
            if staged.exists():
                final.parent.mkdir(parents=True, exist_ok=True)
                staged.replace(final.resolve())
        return True

    def _present(self, folders: Iterable[str]) -> list[str]:
        return [folder for folder in folders if (self._base / folder).exists()]

    def files(self, folders: Iterable[str], start: str) -> list[str]:
        names = ((folder, name) for folder in self._present(folders) for name in os.listdir(self._base / folder))
        return [os.path.join(folder, name) for folder, name in names if name.startswith(start)]

    def remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            (self._base / path).unlink(missing_ok=True)

    def close(self, folders: Iterable[str]) -> None:
        for folder in {*(self._base / each for each in self._present(folders)), *(p.parent for p in self._created)}:
            sync(folder)
        # Renamed first, since a folder without its list would say that the commit never began.
        shutil.rmtree(self._hidden.rename(f"{self._hidden}{_DONE}"), ignore_errors=True)

    def discard(self) -> None:
        shutil.rmtree(self._hidden, ignore_errors=True)
        for folder in reversed(self._created):
            with suppress(OSError):
                folder.rmdir()

    def outcome(self, name: str) -> bool | None:
        return not self._hidden.exists() and (any(name in names for _, _, names in os.walk(self._base)) or None)
