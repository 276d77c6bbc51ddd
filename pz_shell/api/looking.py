"""`preview` from a run, and `staging query`. Neither needs the project to be sound, or to be there at all."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from returns.result import Failure, Result, Success

from pz_connectors.abi import SqlError
from pz_pure.codes import Code
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.project import compile_project
from pz_pure.masking import Masker
from pz_pure.problems import Problem, Problems, Refusal, listed, suggest
from pz_pure.samples import guard
from pz_pure.samples.cells import DEFAULT_ROWS, MOST_ROWS, Heading, Sample, headings, sample_of, sample_sql
from pz_pure.samples.choosing import previewed
from pz_pure.samples.marks import Marked
from pz_pure.samples.privacy import hidden_by, redactions, secrets_of, without_values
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


class Private(NamedTuple):
    tables: Mapping[str, Sequence[Marked]]
    secrets: set[str]
    variables: Mapping[str, str]


def out_of_range(flag: str, value: int, most: int, code: Code) -> Problems:
    problem = Problem(code, f"{flag} must be a whole number from 1 to {most}", None, "correct it, or leave it out")
    return () if 1 <= value <= most else (problem,)


def take_sample(session: Session, sql: str, limit: int, marks: Sequence[Marked], private: Private) -> Sample:
    columns = _headings(session, sql, marks)
    rows = session.rows(sample_sql(sql, columns, limit, private.secrets))
    return sample_of(columns, rows, limit, private.secrets, private.variables)


def _headings(session: Session, sql: str, marks: Sequence[Marked]) -> tuple[Heading, ...]:
    columns = session.columns(sql)
    return headings(columns, hidden_by(marks, columns))


def preview(
    workspace: Workspace, node: str, run: str | Path = LATEST, limit: int = DEFAULT_ROWS
) -> Result[Preview, Problems]:
    """`run` is an id, or a run's directory."""

    def look(ended: EndedRun, private: Private, name: str) -> Preview:
        if name not in ended.tables or (ended.rows is not None and name not in ended.rows):
            message = f"run {ended.run_id} has no rows of {name}: it failed, was skipped or was not part of the run"
            raise Refusal(Code.NOTHING_TO_PREVIEW, message, None, "choose another run, or use --fresh")
        sample = take_sample(ended.session, f"FROM {staged(name)}", limit, private.tables.get(fold(name), ()), private)
        return Preview(name, sample, ended.run_id, ended.rows[name] if ended.rows else ended.session.count(name))

    if problems := out_of_range("--limit", limit, MOST_ROWS, Code.PREVIEW_ARGUMENTS):
        return Failure(problems)
    codes = Code.NOTHING_TO_PREVIEW, Code.NOTHING_TO_PREVIEW
    return _reading(workspace, run, *codes, lambda e, h: previewed(e.marks, node).map(lambda name: look(e, h, name)))


def staging_query(
    workspace: Workspace, sql: str, run: str | Path = LATEST, limit: int = DEFAULT_ROWS
) -> Result[Answer, Problems]:
    def answer(ended: EndedRun, private: Private) -> Result[Answer, Problems]:
        session, query, masked = ended.session, guard.one_query(sql), []
        for table in sorted(guard.mentioned(query, {*map(fold, ended.tables)})):
            columns = _headings(session, f"FROM {staged(table)}", private.tables.get(table, ()))
            session.rows(guard.stand_in(table, columns))
            masked += [(table, column.name) for column in columns if column.redacted]
        query = guard.redirected(query, {table for table, _ in masked})
        sources = {fold(marked.key): name for name, marked in ended.marks.items() if marked.key}
        guard.check_tree(session.rows(f"SELECT json_serialize_sql({literal(query)})")[0][0], private.tables, sources)
        sample = take_sample(session, query, limit, [Marked("", tuple(column for _, column in masked))], private)
        mask = Masker(private.secrets, private.variables)
        return Success(Answer(ended.run_id, sample, tuple(f"{table}.{mask(column)}" for table, column in masked)))

    if problems := out_of_range("--limit", limit, MOST_ROWS, Code.QUERY_ARGUMENTS):
        return Failure(problems)
    return _reading(workspace, run, Code.NOTHING_TO_QUERY, Code.QUERY_FAILED, answer)


def _reading(
    workspace: Workspace,
    run: str | Path,
    absent: Code,
    failed: Code,
    action: Callable[[EndedRun, Private], Result[T, Problems]],
) -> Result[T, Problems]:
    project = load_project(workspace).value_or(None)
    secrets = secrets_of(project, workspace.environ) if project else set()
    manifest = compile_project(project, workspace.environ, RunConstants()).value_or(None) if project else None
    variables = manifest.variables if manifest else project.variables if project else {}
    try:
        with ended_run(workspace.home, run, project.engine if project else None, absent) as ended:
            private = Private(redactions(ended.marks, project, manifest), secrets, variables)
            try:
                return stoppable(lambda: action(ended, private), ended.session.interrupt)
            except SqlError as error:
                # A view is computed from the real values as it is read.
                said = without_values(str(error)) if private.tables else str(error)
                problem = _explained(said, ended, absent, failed)
    except Refusal as refusal:
        problem = refusal.problem
    mask = Masker(secrets, variables)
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
