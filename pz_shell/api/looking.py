"""`preview` from a run, and `staging query`. Neither needs the project to be sound, or to be there at all."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple, TypeVar

from returns.result import Failure, Result, Success

from pz_connectors.abi import SqlError
from pz_pure.codes import Code
from pz_pure.masking import Masker
from pz_pure.problems import Problem, Problems, Refusal, listed, suggest
from pz_pure.samples import guard
from pz_pure.samples.cells import DEFAULT_ROWS, MOST_ROWS, Sample, headings, sample_of, sample_sql
from pz_pure.samples.choosing import previewed
from pz_pure.samples.privacy import redactions, secrets_of
from pz_pure.sqltext import fold, literal, staged
from pz_shell.api.compiling import Workspace, load_project
from pz_shell.execute.ended import LATEST, EndedRun, ended_run
from pz_shell.execute.stoppable import stoppable
from pz_shell.workbench.protocol import Session

T = TypeVar("T")


class Preview(NamedTuple):
    node: str
    sample: Sample
    run_id: str | None = None
    total_rows: int | None = None
    """None if it is fresh."""
    sliced: bool = False
    """Whether a source had more rows than were read."""
    notes: tuple[str, ...] = ()


class Answer(NamedTuple):
    run_id: str
    sample: Sample
    masked: tuple[str, ...]
    """The redacted columns of the tables that the query names, as `table.column`."""


class _Hidden(NamedTuple):
    columns: dict[str, set[str]]
    secrets: set[str]


def out_of_range(flag: str, value: int, most: int, code: Code) -> Problems:
    problem = Problem(code, f"{flag} must be a whole number from 1 to {most}", None, "correct it, or leave it out")
    return () if 1 <= value <= most else (problem,)


def take_sample(session: Session, sql: str, limit: int, redacted: Collection[str], secrets: Collection[str]) -> Sample:
    columns = headings(session.columns(sql), redacted)
    return sample_of(columns, session.rows(sample_sql(sql, columns, limit, secrets)), limit, secrets)


def preview(
    workspace: Workspace, node: str, run: str | Path = LATEST, limit: int = DEFAULT_ROWS
) -> Result[Preview, Problems]:
    """`run` is an id, or a run's directory."""

    def look(ended: EndedRun, hidden: _Hidden, name: str) -> Preview:
        if name not in ended.tables or (ended.rows is not None and name not in ended.rows):
            message = f"run {ended.run_id} has no rows of {name}: it failed, was skipped or was not part of the run"
            raise Refusal(Code.NOTHING_TO_PREVIEW, message, None, "choose another run, or use --fresh")
        redacted = hidden.columns.get(fold(name), ())
        sample = take_sample(ended.session, f"FROM {staged(name)}", limit, redacted, hidden.secrets)
        return Preview(name, sample, ended.run_id, ended.rows[name] if ended.rows else ended.session.count(name))

    if problems := out_of_range("--limit", limit, MOST_ROWS, Code.PREVIEW_ARGUMENTS):
        return Failure(problems)
    codes = Code.NOTHING_TO_PREVIEW, Code.NOTHING_TO_PREVIEW
    return _reading(workspace, run, *codes, lambda e, h: previewed(e.marks, node).map(lambda name: look(e, h, name)))


def staging_query(
    workspace: Workspace, sql: str, run: str | Path = LATEST, limit: int = DEFAULT_ROWS
) -> Result[Answer, Problems]:
    def answer(ended: EndedRun, hidden: _Hidden) -> Result[Answer, Problems]:
        session, query, masked = ended.session, guard.one_query(sql), []
        for table in sorted(guard.mentioned(query, {*map(fold, ended.tables)})):
            columns = headings(session.columns(f"FROM {staged(table)}"), hidden.columns.get(table, ()))
            session.rows(guard.stand_in(table, columns))
            masked += [(table, column.name) for column in columns if column.redacted]
        query = guard.redirected(query, {table for table, _ in masked})
        guard.check_tree(session.rows(f"SELECT json_serialize_sql({literal(query)})")[0][0], hidden.columns)
        sample = take_sample(session, query, limit, [column for _, column in masked], hidden.secrets)
        return Success(Answer(ended.run_id, sample, tuple(map(".".join, masked))))

    if problems := out_of_range("--limit", limit, MOST_ROWS, Code.QUERY_ARGUMENTS):
        return Failure(problems)
    return _reading(workspace, run, Code.NOTHING_TO_QUERY, Code.QUERY_FAILED, answer)


def _reading(
    workspace: Workspace,
    run: str | Path,
    absent: Code,
    failed: Code,
    action: Callable[[EndedRun, _Hidden], Result[T, Problems]],
) -> Result[T, Problems]:
    project = load_project(workspace).value_or(None)
    secrets = secrets_of(project, workspace.environ) if project else set()
    try:
        with ended_run(workspace.home, run, project.engine if project else None, absent) as ended:
            try:
                hidden = _Hidden(redactions(ended.marks, project), secrets)
                return stoppable(lambda: action(ended, hidden), ended.session.interrupt)
            except SqlError as error:
                problem = _explained(str(error), ended, absent, failed)
    except Refusal as refusal:
        problem = refusal.problem
    mask = Masker(secrets, project.variables if project else {})
    return Failure((Problem(problem.code, mask(problem.message), None, mask(problem.hint)),))


def _explained(error: str, ended: EndedRun, absent: Code, failed: Code) -> Problem:
    if ended.changed and error.startswith("Permission Error"):
        files = listed((Path(path).name for path in ended.changed), 3)
        message = f"run {ended.run_id} read {files} in place, and it has since changed or gone"
        return Problem(absent, message, None, "run again, or use `pz preview --fresh`")
    first, hint = error.partition("\n")[0], "correct the SQL"
    if table := re.search(r'Table with name "?(?:staging\.)?(.*?)"? does not exist', first):
        hint = suggest(table[1], ended.tables)
    elif near := re.search(r'Candidate bindings:[ :]*"([^"]+)"', error):
        hint = f"did you mean {near[1]}?"
    return Problem(failed, first[:1000], None, hint)
