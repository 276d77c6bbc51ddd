"""A sidecar's `tests:` become cases."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.columns.types import Column, header_key
from pz_pure.document import Doc, Entries, Entry, Items, Scalar, Value, is_null, value_of
from pz_pure.options import Option, Schema, read_options
from pz_pure.problems import Place, Problem, Refusal
from pz_pure.project.entities import read_contract
from pz_pure.project.model import PipelineFile

CASE = (
    Option("name", "text", "what the case shows", required=True),
    Option("given", "map", "the rows of each source() or ref()"),
    Option("expect", "list", "the rows that the pipeline returns, or [] for none", required=True),
    Option("vars", "map", "overrides the project's `vars`"),
)
_CSV_OPTIONS = ("delimiter", "encoding", "skip_lines", "decimal_separator", "date_format")
_ROWS = (
    Option("rows", "list", "one map for each row"),
    Option("csv", "text", "a file under the project, or CSV text"),
    *(Option(name, "text", "as in a file read") for name in _CSV_OPTIONS),
)
GIVEN = (
    *_ROWS,
    Option("columns", "map", "the types, where no contract gives them"),
    Option("watermark", "text", "the stored watermark, or null for a first run"),
)
EXPECT = (*_ROWS, Option("partial", "boolean", "compare only the columns that the rows name"))
_FORMS = "write a list such as [{id: 1}], [] for no rows, the path of a CSV file, or a map with `rows` or `csv`"


class Csv(NamedTuple):
    text: str
    """A path, unless it has several lines."""
    options: Entries

    @property
    def is_inline(self) -> bool:
        return "\n" in self.text


class Fixture(NamedTuple):
    at: Place
    content: tuple[Entries, ...] | Csv
    columns: tuple[Column, ...] = ()
    watermark: Scalar | None = None
    partial: bool = False


class Case(NamedTuple):
    pipeline: str
    name: str
    at: Place
    given: Mapping[str, Fixture]
    """By the input's name as it was written."""
    expect: Fixture
    vars: Entries

    @property
    def overrides(self) -> dict[str, Value]:
        return {entry.key: value_of(entry.value) for entry in self.vars.entries}


def mistake(message: str, at: Place, hint: str) -> Refusal:
    return Refusal(Code.BAD_TEST, message, at, hint)


def read_cases(pipeline: PipelineFile, found: list[Problem]) -> list[Case]:
    """Those that are well formed."""
    cases: dict[str, Case] = {}
    for doc in pipeline.sidecar.tests:
        if (case := _case(pipeline.name, doc, found)) and (first := cases.setdefault(case.name, case)) is not case:
            hint = f"rename it; the first is on line {first.at.line}"
            found.append(Problem(Code.BAD_TEST, f"two tests are named {case.name!r}", case.at, hint))
    return list(cases.values())


def _case(pipeline: str, doc: Doc, found: list[Problem]) -> Case | None:
    if not isinstance(doc, Entries):
        found.append(Problem(Code.BAD_TEST, "a test must be a map", doc.at, "give it `name`, `given` and `expect`"))
        return None
    before, expected = len(found), doc.find("expect")
    # `expect` has several forms, which an option cannot.
    rest = tuple(entry._replace(value=Items(entry.at, ())) if entry is expected else entry for entry in doc.entries)
    options = read_options(Entries(doc.at, rest), CASE, "a test", Code.BAD_TEST, found)
    name = options.text("name")
    if name is not None and not re.fullmatch(r".*\S.*", name):
        found.append(Problem(Code.BAD_TEST, "a test's name must be one line of text", options.at("name"), "correct it"))
    given = {entry.key: _fixture(entry, GIVEN, found) for entry in options.section("given").entries}
    expect = expected and _fixture(expected, EXPECT, found)
    if len(found) > before or not name or not expect:
        return None
    return Case(pipeline, name, doc.at, given, expect, options.section("vars"))


def _fixture(entry: Entry, schema: Schema, found: list[Problem]) -> Fixture:
    at, what, doc = entry.at, f"`{entry.key}`", entry.value
    if not isinstance(doc, Entries):
        short = Entry(at, "rows" if isinstance(doc, Items) else "csv", doc)
        doc = Entries(at, () if is_null(doc) else (short,))
    mark = doc.find("watermark")
    first_run = mark and is_null(mark.value) and schema is GIVEN
    options = read_options(doc.without("watermark") if first_run else doc, schema, what, Code.BAD_TEST, found)
    forms = [form for form in ("rows", "csv") if form in options.values]
    if len(forms) != 1:
        found.append(Problem(Code.BAD_TEST, f"{what} needs either rows or a CSV", at, _FORMS))
    file_options = doc.only(*_CSV_OPTIONS)
    for unused in file_options.entries if forms == ["rows"] else ():
        found.append(Problem(Code.BAD_TEST, f"'{unused.key}' applies only to a CSV", unused.at, "remove it"))
    rows = tuple(_row(item, found) for item in options.elements("rows"))
    return Fixture(
        options.at("csv") if forms == ["csv"] else at,
        Csv(options.text("csv") or "", file_options) if forms == ["csv"] else rows,
        read_contract(options.section("columns"), None, found) if "columns" in options.values else (),
        mark.value if mark and isinstance(mark.value, Scalar) else None,
        options.flag("partial"),
    )


def _row(doc: Doc, found: list[Problem]) -> Entries:
    if not isinstance(doc, Entries):
        found.append(Problem(Code.BAD_TEST, "a row must be a map", doc.at, "write it like {id: 1, status: paid}"))
        return Entries(doc.at)
    seen: dict[str, Entry] = {}
    for entry in doc.entries:
        if not header_key(entry.key) or seen.setdefault(header_key(entry.key), entry) is not entry:
            message = f"column {entry.key!r} is blank, or is in the row twice"
            found.append(Problem(Code.BAD_TEST, message, entry.at, "names must differ by more than case and blanks"))
        elif isinstance(entry.value, Scalar) and not (entry.value.text or entry.value.quoted):
            # In { }, YAML reads `id:1` and the end of `1,5` as keys with no value.
            hint = "write null for NULL, put a blank after each colon, and quote a value that holds a comma"
            found.append(Problem(Code.BAD_TEST, f"column {entry.key!r} has no value", entry.at, hint))
    return doc
