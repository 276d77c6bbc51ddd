"""Lands a unit test's rows as a table. A CSV goes through the file reader of every other source."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from pz_connectors.abi import ConnectorError, ReadRequest, Scan, SqlError, persisting
from pz_connectors.localfiles import PLUGIN
from pz_pure.cases import values
from pz_pure.cases.reading import Csv, Fixture, mistake
from pz_pure.codes import Code
from pz_pure.columns.types import Column, header_key
from pz_pure.document import Entries, Entry, Scalar
from pz_pure.options import Options, read_options
from pz_pure.problems import Problem, Refusal
from pz_pure.project.model import Read
from pz_pure.spec import Side
from pz_pure.sqltext import identifier, staged
from pz_shell.execute.job import Job


class Fixtures:
    """Each method may raise Refusal."""

    def __init__(self, job: Job, project: Path) -> None:
        self._job, self._files = job, PLUGIN.connect(Options(), project)

    def land(
        self, table: str, fixture: Fixture, known: Sequence[Column] | None, owner: str, spare: bool = False
    ) -> list[Column]:
        """Returns the columns that the fixture names. With `spare`, a CSV that has all the known ones may have more."""
        if known:
            values.check_declared(fixture, known, owner)
        if not isinstance(fixture.content, Csv):
            return self._rows(table, fixture, fixture.content, known, owner)
        path = self._job.scratch() if fixture.content.is_inline else None
        if path:
            path.write_text(fixture.content.text, encoding="utf-8")
        options = _file_options(fixture, fixture.content, path)
        try:
            try:
                return self._csv(table, fixture, options, known, owner)
            except (ConnectorError, Refusal):
                if known and spare:
                    with suppress(ConnectorError):
                        return self._file(table, options, known, known)
                raise
        except ConnectorError as error:
            code, message, hint = error.error
            if path:
                message = _in_sidecar(message, path, fixture)
            if code is Code.FILE_MISSING and "`root`" in (hint or ""):
                hint = "give its path from the project's directory"
            elif code is Code.INEXACT_VALUE:
                hint = re.sub(r",? (?:or )?declare .*", "", hint or "")
            raise Refusal(code, message, fixture.at, hint or "correct the CSV") from None

    def untype_empty(self, table: str, fixture: Fixture) -> None:
        """A column with no value was inferred as text. As a bare NULL it suits numbers too."""
        staging = self._job.staging
        names = [column.name for column in staging.columns(f"FROM {staged(table)}")]
        (counts,) = staging.rows(f"SELECT count(COLUMNS(*)) FROM {staged(table)}")
        for name in _undeclared((name for name, count in zip(names, counts, strict=True) if not count), fixture):
            staging.rows(f'ALTER TABLE {staged(table)} ALTER {identifier(name)} TYPE "NULL" USING NULL')

    def _rows(
        self, table: str, fixture: Fixture, rows: Sequence[Entries], known: Sequence[Column] | None, owner: str
    ) -> list[Column]:
        names = values.names_in(rows)
        columns = known or [*fixture.columns, *(self._inferred(name, rows) for name in _undeclared(names, fixture))]
        if not columns:
            raise mistake(f"the columns of {owner} are not known", fixture.at, "add `columns` beside `rows`")
        named = values.known_as(names, columns, owner)
        read = named or columns[:1]
        try:
            self._job.staging.create_table(table, values.padded(values.rows_sql(rows, read), read, columns))
        except SqlError as error:
            if problem := values.misfit(str(error), read, fixture.at.file):
                raise Refusal(problem.code, problem.message, problem.at, problem.hint) from None
            raise
        return named

    def _inferred(self, name: str, rows: Sequence[Entries]) -> Column:
        *narrow, widest = values.possible_types(name, values.cells_of(rows, name))
        for column in (Column(name, kind) for kind in narrow):
            with suppress(SqlError):
                self._job.staging.rows(values.rows_sql(rows, [column]))
                return column
        return Column(name, widest)

    def _csv(
        self, table: str, fixture: Fixture, options: Options, known: Sequence[Column] | None, owner: str
    ) -> list[Column]:
        scan = self._scan(options, None)
        names = {column.name: fixture.at for column in scan.columns}
        if known:
            return self._file(table, options, values.known_as(names, known, owner), known)
        if not fixture.columns:
            return self._file(table, options, None, None)
        # The reader takes a whole contract or none, so it infers the other types first.
        others = _undeclared(names, fixture)
        inferred = self._file(table, options, None, None) if others else []
        self._job.staging.rows(f"DROP TABLE IF EXISTS {staged(table)}")
        columns = [*fixture.columns, *(column for column in inferred if column.name in others)]
        return self._file(table, options, values.known_as(names, columns, owner), columns)

    def _scan(self, options: Options, contract: Sequence[Column] | None) -> Scan:
        request = ReadRequest("fixture", Read(tuple(contract) if contract else None, options))
        return cast(Scan, self._files.read(request, self._job))

    def _file(
        self, table: str, options: Options, contract: Sequence[Column] | None, columns: Sequence[Column] | None
    ) -> list[Column]:
        def create(scan: Scan) -> list[Column]:
            self._job.staging.create_table(table, values.padded(scan.sql, scan.columns, columns or scan.columns))
            return list(scan.columns)

        return persisting(self._scan(options, contract), create)


def _undeclared(names: Iterable[str], fixture: Fixture) -> list[str]:
    declared = {header_key(column.name) for column in fixture.columns}
    return [name for name in names if header_key(name) not in declared]


def _file_options(fixture: Fixture, csv: Csv, scratch: Path | None) -> Options:
    found: list[Problem] = []
    path, spec = str(scratch or csv.text), PLUGIN.spec
    doc = Entries(fixture.at, (Entry(fixture.at, "path", Scalar(fixture.at, path, path)), *csv.options.entries))
    options = read_options(doc, spec.read, "a test's CSV", Code.BAD_TEST, found)
    found += spec.review(Side("read", "fixture", options, Options())) if spec.review else ()
    if found:
        raise Refusal(found[0].code, found[0].message, found[0].at, found[0].hint)
    return options


def _in_sidecar(message: str, scratch: Path, fixture: Fixture) -> str:
    """A message about the copy of CSV text, in terms of the sidecar. The text starts below its key."""

    def place(found: re.Match[str]) -> str:
        return str(fixture.at._replace(line=(fixture.at.line or 0) + int(found[1]))) if found[1] else "the CSV"

    return re.sub(rf"{re.escape(str(scratch))}(?::(\d+))?", place, message)
