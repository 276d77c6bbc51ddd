"""The store: state, the claims of live runs, and past runs. This one keeps them under .pz, and the others extend it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from returns.result import Failure

from pz_connectors.durable import replace_text, sync
from pz_pure.artifacts.events import RunEvent
from pz_pure.codes import Code
from pz_pure.problems import Place, Problem
from pz_pure.state.entries import Change, Payload, Scope, parse_state, state_text
from pz_shell.store import locks
from pz_shell.store.home import Home

RESULTS, JOURNAL = "run_results.json", "journal.ndjson"


class StoreError(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


def conflict(change: Change) -> StoreError:
    message = f"the state of {change.key} was changed by something else, and is left as it is"
    return StoreError(
        Problem(
            Code.STATE_CONFLICT,
            message,
            None,
            "if two runs overlapped, a target may hold the older rows; load it again with --full-refresh",
        )
    )


class Mirror:
    """Gets a copy of what a run records. A local run's directory is all there is, so this one does nothing."""

    def journal(self, lines: str, durable: bool) -> None:
        """A durable line comes before a commit. If it cannot be kept, this raises, and nothing commits."""

    def results(self, text: str) -> None: ...

    def event(self, event: RunEvent) -> None: ...

    def flush(self) -> None: ...


class LocalStore:
    """Every method may raise StoreError."""

    warnings: tuple[Problem, ...] = ()

    def __init__(self, home: Home) -> None:
        self.home = home

    @property
    def rejects(self) -> Path:
        """Beside the runs, where no sweep reaches."""
        return self.home.folder / "rejects"

    def read(self, scope: Scope) -> Mapping[str, Payload]:
        """State that cannot be read is an error, never an empty map."""
        file = self.home.state / f"{scope}.json"
        shown = self.home.shown(file)
        try:
            parsed = parse_state(scope, file.read_bytes(), shown)
        except FileNotFoundError:
            if any(path.is_symlink() and not path.exists() for path in (file, *file.parents)):
                message = "the state is behind a broken link"
                raise StoreError(Problem(Code.BAD_STATE, message, Place(shown), "mount or mend it")) from None
            return {}
        except OSError as error:
            message = f"cannot read the state: {error.strerror}"
            raise StoreError(Problem(Code.BAD_STATE, message, Place(shown), "make it readable")) from None
        if isinstance(parsed, Failure):
            raise StoreError(parsed.failure()[0])
        return parsed.unwrap()

    def swap(self, change: Change) -> None:
        """Durably, and only if the entry is still the expected one."""
        file = self.home.state / f"{change.scope}.json"
        try:
            with locks.locked(file.with_suffix(".json.lock")):
                stored = self.read(change.scope)
                if stored.get(change.key) != change.expected:
                    raise conflict(change)
                entries = {key: payload for key, payload in {**stored, change.key: change.new}.items() if payload}
                replace_text(file, state_text(change.scope, entries), durable=True)
                if not stored:
                    sync(self.home.folder)
        except OSError as error:
            message = f"the state of {change.key} was not saved: {error.strerror}"
            hint = "remove the cause, then `pz retry` saves it without writing any sink again"
            raise StoreError(Problem(Code.STATE_NOT_SAVED, message, Place(self.home.shown(file)), hint)) from None

    def verify(self, changes: Iterable[Change]) -> None:
        """Before a commit, raises if another run has overtaken this one. Claims make that needless."""

    def check_keys(self, keys: Iterable[str]) -> None:
        """Raises if one could not be saved, before anything is written on the strength of it."""

    def live_runs(self) -> AbstractContextManager[dict[str, list[str]]]:
        """Each live run's claims. No run can begin while this is held."""
        return locks.live_runs(self.home.folder)

    def claiming(self, run_id: str, wanted: Mapping[str, str]) -> AbstractContextManager[dict[str, str]]:
        return locks.claiming(self.home.folder, run_id, wanted)

    def mirror(self, run_id: str) -> Mirror:
        return Mirror()

    def run_ids(self) -> list[str]:
        """Newest first."""
        folder = self.home.runs
        return (
            sorted((each.name for each in folder.iterdir() if each.is_dir()), reverse=True) if folder.is_dir() else []
        )

    def _texts(self, ids: Iterable[str], name: str) -> Iterator[tuple[str, str]]:
        for run_id in ids:
            with suppress(FileNotFoundError):
                yield run_id, (self.home.runs / run_id / name).read_text(encoding="utf-8", errors="replace")

    def journals(self, ids: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each with its run's id, in the order given."""
        return self._texts(ids, JOURNAL)

    def results(self, ids: Iterable[str]) -> Iterator[tuple[str, str]]:
        return self._texts(ids, RESULTS)

    def forget(self, run_id: str) -> bool:
        """Removes what is kept of a run outside its directory. Returns whether there was anything."""
        return False
