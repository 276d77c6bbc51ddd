"""A run that has ended, opened for reading. All that is needed is in its directory."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pz_connectors.abi import SqlError
from pz_pure.codes import Code
from pz_pure.problems import Refusal, suggest
from pz_pure.project.model import Engine
from pz_pure.run.journal import parse_journal
from pz_pure.samples.marks import MARKS, Marks, parse_marks
from pz_pure.sqltext import staged
from pz_shell.execute.source import unchanged
from pz_shell.store import locks
from pz_shell.store.home import Home
from pz_shell.store.local import JOURNAL, LocalStore
from pz_shell.store.runs import STAGING, shared_folder
from pz_shell.workbench.protocol import Session
from pz_shell.workbench.sealed import modest_workbench, seal

LATEST = "latest"


class EndedRun(NamedTuple):
    run_id: str
    session: Session
    marks: Marks
    tables: frozenset[str]
    rows: Mapping[str, int] | None
    """Of each node that succeeded. None if the journal is lost."""
    changed: tuple[str, ...]
    """Files that the run read in place, and that are no longer as they were."""


def _is_live(folder: Path) -> bool:
    home = folder.parent.parent
    if not (home / locks.LIVE / f"{folder.name}.json").exists():
        return False
    with locks.live_runs(home) as live:
        return folder.name in live


def _folder(home: Home, run: str | Path, code: Code) -> Path:
    if isinstance(run, Path):
        if not run.is_dir():
            raise Refusal(code, f"{run} is not a directory", None, f"name the one that holds {STAGING}")
        return run.resolve()
    ids = LocalStore(home).run_ids()
    for run_id in ids:
        if run_id == run or (run == LATEST and not _is_live(home.runs / run_id)):
            return home.runs / run_id
    message = "no run has ended here" if run == LATEST else f"there is no run {run!r} here"
    raise Refusal(code, message, None, suggest(run, [LATEST], "see `pz runs`"))


@contextmanager
def ended_run(home: Home, run: str | Path, engine: Engine | None, code: Code) -> Iterator[EndedRun]:
    """`run` is an id, LATEST or a directory. Raises Refusal with the code."""
    folder = _folder(home, run, code)
    live = Refusal(code, f"run {folder.name} is still going", None, "wait for it to end")
    if _is_live(folder):
        raise live
    if not (folder / STAGING).is_file():
        raise Refusal(code, f"{folder.name} has no {STAGING}", None, "if it was cleaned, choose a newer run")
    journal = folder / JOURNAL
    record = parse_journal(folder.name, journal.read_text("utf-8", "replace") if journal.is_file() else "")
    files = {file.path: unchanged(file) for source in record.staged.values() for file in source.files}
    parts = [str(part) for shared in shared_folder(folder) for part in shared.glob("*/*.parquet")]
    with modest_workbench(home.project, engine) as (_, session, _):
        try:
            seal(session, folder / STAGING, [path for path, same in files.items() if same] + parts)
            tables = frozenset(name for (name,) in session.rows("SELECT name FROM (SHOW TABLES FROM staging)"))
            stored = session.rows(f"FROM {staged(MARKS)}") if MARKS in tables else None
        except SqlError as error:
            cause = str(error).partition("\n")[0]
            unreadable = Refusal(code, f"run {folder.name} cannot be read: {cause}", None, "choose another run")
            raise (live if "Conflicting lock" in cause else unreadable) from None
        if not stored:
            message = f"run {folder.name} did not record which columns are redacted"
            raise Refusal(code, message, None, "choose a run that this version of pz made")
        changed = tuple(path for path, same in files.items() if not same)
        rows = None if record.damage else record.done
        yield EndedRun(folder.name, session, parse_marks(stored[0][0]), tables - {MARKS}, rows, changed)
