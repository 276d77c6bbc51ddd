"""Stored state, behind a compare-and-swap Protocol, and its local backend."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from returns.result import Failure, Result, Success

from pz_connectors.durable import replace_text, sync
from pz_pure.codes import Code
from pz_pure.problems import Place, Problem, Problems
from pz_pure.state.entries import Change, Payload, Scope, parse_state, state_text
from pz_shell.store.locks import locked

STATE = Path(".pz/state")


class StateStore(Protocol):
    def read(self, scope: Scope) -> Result[Mapping[str, Payload], Problems]:
        """State that cannot be read is a failure, never an empty map."""

    def swap(self, change: Change) -> Result[None, Problems]:
        """Durably, and only if the entry is still the expected one."""


class LocalState:
    def __init__(self, project: Path) -> None:
        self._project = project

    def read(self, scope: Scope) -> Result[Mapping[str, Payload], Problems]:
        file = STATE / f"{scope}.json"
        try:
            return parse_state(scope, (self._project / file).read_bytes(), str(file))
        except FileNotFoundError:
            paths = (self._project / path for path in (file, *file.parents))
            if any(path.is_symlink() and not path.exists() for path in paths):
                return Failure(
                    (
                        Problem(
                            Code.BAD_STATE, "the state is behind a broken link", Place(str(file)), "mount or mend it"
                        ),
                    )
                )
            return Success({})
        except OSError as error:
            return Failure(
                (
                    Problem(
                        Code.BAD_STATE, f"cannot read the state: {error.strerror}", Place(str(file)), "make it readable"
                    ),
                )
            )

    def swap(self, change: Change) -> Result[None, Problems]:
        file = STATE / f"{change.scope}.json"
        try:
            with locked(self._project / f"{file}.lock"):
                return self.read(change.scope).bind(lambda stored: self._write(file, stored, change))
        except OSError as error:
            message = f"the state of {change.key} was not saved: {error.strerror}"
            hint = "remove the cause, then `pz retry` saves it without writing any sink again"
            return Failure((Problem(Code.STATE_NOT_SAVED, message, Place(str(file)), hint),))

    def _write(self, file: Path, stored: Mapping[str, Payload], change: Change) -> Result[None, Problems]:
        if stored.get(change.key) != change.expected:
            message = f"the state of {change.key} was changed by something else, and is left as it is"
            return Failure((Problem(Code.STATE_CONFLICT, message, Place(str(file)), "see `pz state show`"),))
        entries = {key: payload for key, payload in {**stored, change.key: change.new}.items() if payload is not None}
        replace_text(self._project / file, state_text(change.scope, entries), durable=True)
        if not stored:
            sync((self._project / STATE).parent)
        return Success(None)
