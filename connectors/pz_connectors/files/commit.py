"""A write to any store: all files are staged unseen, then published, and stale ones are removed last.

The commit first saves its list of moves. From then on it can be finished by whoever comes next.
"""

import json
import posixpath
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple, Protocol

from pz_connectors.abi import ConnectorError, Context, Query, Stream, WriteRequest
from pz_connectors.files.options import Target, target_of
from pz_connectors.files.writing import Fill, appended_names, below_fixed, file_name, write_pieces
from pz_pure.codes import Code


class Move(NamedTuple):
    staged: str
    """What the store knows the staged file by."""
    final: str


class Stage(Protocol):
    """Where one write's files wait. Every path is under the target's fixed folder."""

    def leftovers(self) -> Iterable["Stage"]:
        """The stages of earlier writes to the target."""

    def open(self) -> None: ...

    def add(self, final: str, fill: Fill, even_empty: bool) -> int:
        """Whatever can fail does so here or in `moves`, before the first file is published."""

    def moves(self) -> list[Move]: ...

    def save(self, text: str, files: int) -> None: ...

    def load(self) -> str | None: ...

    def publish(self, moves: Sequence[Move]) -> bool:
        """Passes over what is published already. False if the store has lost a staged file."""

    def files(self, folders: Iterable[str], start: str) -> list[str]:
        """Those directly in the folders whose names have this start."""

    def remove(self, paths: Sequence[str]) -> None: ...

    def close(self, folders: Iterable[str]) -> None:
        """Makes what was published in the folders last, then drops the list."""

    def discard(self) -> None: ...

    def outcome(self, name: str) -> bool | None:
        """Of a write without a list: False if its files still wait, and True if one of this name is published."""


def target_for(request: WriteRequest) -> Target:
    return target_of(request.entity, request.write.options, bool(request.write.partition_by))


def stage_prefix(request: WriteRequest) -> str:
    """A stage is named for its target, and then its token, so that leftovers can be told from another sink's work."""
    target = target_for(request)
    identity = repr((posixpath.normpath(target.folder), target[1:], request.write.partition_by))
    return f".pz-tmp-{sha256(identity.encode()).hexdigest()[:8]}-"


def _finish(stage: Stage, text: str, target: Target) -> bool:
    replaces, listed = json.loads(text)
    moves = [Move(*move) for move in listed]
    if not stage.publish(moves):
        return False
    folders, stale = sorted({posixpath.dirname(move.final) for move in moves}), appended_names(target)
    if replaces:
        stage.remove([path for path in stage.files(folders, target.stem) if stale.fullmatch(posixpath.basename(path))])
    stage.close(folders)
    return True


def settle(stage: Stage, request: WriteRequest) -> bool | None:
    """With no trace of a write, it either failed cleanly, or committed and its files have been taken away since."""
    target = target_for(request)
    if (text := stage.load()) is None:
        return stage.outcome(file_name(target, request))
    return _finish(stage, text, target) or None


class FileWrite:
    def __init__(self, stage: Stage, request: WriteRequest, context: Context) -> None:
        self._stage, self._target, self._request, self._context = stage, target_for(request), request, context
        self._replaces = request.write.strategy == "replace"
        self._moves: list[Move] = []
        self._committing = False

    def _put(self, folder: str, fill: Fill) -> int:
        self._context.checkpoint()
        final = below_fixed(self._target, posixpath.join(folder, file_name(self._target, self._request)))
        return self._stage.add(final, fill, self._replaces)

    def prepare(self, data: Query | Stream) -> int:
        # No other live run has this target, so these are what dead ones left.
        for leftover in self._stage.leftovers():
            if (text := leftover.load()) is not None and _finish(leftover, text, self._target):
                continue
            if text is not None:
                message = f"an earlier write of {self._request.entity} stays incomplete: the store lost its uploads"
                self._context.note(message, "warning")
            leftover.discard()
        self._stage.open()
        rows = write_pieces(data, self._target, self._request, self._put, self._context)
        self._moves = self._stage.moves()
        return rows

    def commit(self) -> None:
        if not self._moves:
            self.abort()
            return
        self._committing = True
        self._stage.save(text := json.dumps([self._replaces, self._moves]), len(self._moves))
        if not _finish(self._stage, text, self._target):
            message = f"the store dropped an upload of {self._request.entity} before its commit"
            raise ConnectorError(Code.REFUSED_BY_SERVER, message, "see that nothing else writes it, and run again")

    def abort(self) -> None:
        if not self._committing:  # From then on, the stage is the evidence that `settle` needs.
            self._stage.discard()
