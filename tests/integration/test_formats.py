"""JSON, Parquet and xlsx."""

import datetime as dt
import gzip
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

LINES = '{"id": 1, "name": "Zoë", "day": "2026-03-24"}\n{"name": "007", "id": 2}\n'
ARRAY = "[\n" + LINES.replace("}\n{", "},\n{") + "]"


@pytest.mark.parametrize("options", ["", "columns: {ID: 'bigint', name: 'varchar', day: 'date'}"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", LINES),
        ("t.jsonl", "\ufeff" + LINES.replace("\n", "\r\n  \r\n")),
        ("t.ndjson.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("t.json", ARRAY),
        ("t.json", "\ufeff" + ARRAY),
        ("t.json", LINES.replace(", ", ",\n  ")),
    ],
    ids=["lines", "windows", "gzip", "array", "array with bom", "indented"],
)
def test_json_layouts(project, name, content, options):
    run = project.read(name, content, options)
    assert run.rows("t") == [("1", "Zoë", "2026-03-24"), ("2", "007", None)]
    assert list(run.types("t").values()) == ["BIGINT", "VARCHAR", "DATE"]


@pytest.mark.parametrize(
    ("first", "late", "kind", "text"),
    [
        ("1", "2.6", "DOUBLE", "2.6"),
        ("1", "1e30", "DOUBLE", "1e+30"),
        ("1", "12345678901234567.89", "DECIMAL(38,2)", "12345678901234567.89"),
        ("1", "123456789012345678901234", "DECIMAL(38,0)", "123456789012345678901234"),
        ("0.5", "9007199254740993", "DECIMAL(38,1)", "9007199254740993.0"),
        ("1", '"x"', "JSON", '"x"'),
        ('"1"', '"2"', "VARCHAR", "2"),
        ('"2026-01-01"', '"soon"', "VARCHAR", "soon"),
        ('"a"', '"x: 12345678901234567.89, \\"y"', "VARCHAR", 'x: 12345678901234567.89, "y'),
        ('"2026-01-01"', '""', "VARCHAR", ""),
        ("null", "true", "BOOLEAN", "true"),
        (
            '{"b": 1}',
            '{"a": [0.30000000000000004]}',
            "STRUCT(b BIGINT, a DOUBLE[])",
            "{'b': NULL, 'a': [0.30000000000000004]}",
        ),
        ('{"a": 1}', '{"a": 12345678901234567.89}', "JSON", '{"a":12345678901234567.89}'),
    ],
)
def test_json_types_widen_to_fit_the_last_record(project, first, late, kind, text):
    run = project.read("t.json", f'{{"v": {first}}}\n' * 25_000 + f'{{"v": {late}}}\n')
    assert (run.types("t")["v"], run.rows("t")[-1]) == (kind, (text,))


def test_a_json_key_that_first_appears_late_is_kept(project):
    assert project.read("t.json", '{"a": 1}\n' * 25_000 + '{"b/~": 2}\n').rows("t")[-1] == (None, "2")


def test_a_json_number_declared_as_text_keeps_its_spelling(project):
    run = project.read(
        "t.json", '{"p": 19.90, "s": {"Name": 1e2}}', "columns: {p: 'varchar', s: 'struct(name varchar)'}"
    )
    assert run.rows("t") == [("19.90", "{'name': 1e2}")]


def test_json_larger_than_the_memory_limit(project):
    project.engine("duckdb: {memory_limit: 256MiB, threads: 2}")
    run = project.read("t.json", f'{{"id": 1, "s": "{"y" * 100}", "p": 2.5}}\n' * 1_500_000)
    assert run.ok().nodes["t"].work.rows == 1_500_000


def test_long_rows_are_written_within_the_memory_limit(project):
    project.engine("duckdb: {memory_limit: 256MiB, threads: 2}")
    project.sql(
        "INSERT INTO <sink('lake', 't')> select id, repeat(md5(id::varchar), 128) as v from range(80000) t(id)"
    ).ok()
    assert project.written("t", "count(*), min(length(v))") == [(80000, 4096)]


def test_nested_json_contracts(project):
    contract = "columns: {s: 'struct(a int, \"b c\" date[])', m: 'map(varchar, decimal(20,2))', p: 'int[2]', j: 'json'}"
    record = '{"s": {"b c": ["2026-01-01"], "z": 0}, "m": {"k": 12345678901234567.89}, "p": [1, 2], "j": {"x": null}}'
    assert project.read("t.json", record + '\n{"s": null, "j": null}', contract).rows("t") == [
        ("{'a': NULL, 'b c': [2026-01-01]}", "{k=12345678901234567.89}", "[1, 2]", '{"x":null}'),
        (None, None, None, None),
    ]


@pytest.mark.parametrize(
    ("content", "kind", "cause"),
    [
        ('{"v": 1}\n\n{"v": 2.6}\n', "bigint", "PZ0706: data/t.json:3: column 'v'"),
        ('[\n{"v": 1},\n{"v": 2.6}\n]', "bigint", "PZ0706: data/t.json:3: column 'v'"),
        ('{"v": {"a": 2.6}}', "struct(a int)", "PZ0706: data/t.json:1: column 'v'"),
        ('{"v": 5}', "int[]", "PZ0706: data/t.json:1: column 'v'"),
        ('{"w": 5}', "int", "PZ0331"),
        ('{"v": 1}\n\n{"v": 2\n', "int", "PZ0704: data/t.json:3: invalid JSON"),
        ('{"v": 1}\nnull\n', "int", "data/t.json:2: the record is not an object"),
        ('{"v": 1}\n{"v": 1, "v": 2}\n', "int", "data/t.json:2: the record has the key 'v' twice"),
        ('[{"v": 1},', "int", "not closed"),
        ('[\n{"v": 1},\n]', "int", "data/t.json:2: invalid JSON: no record follows the comma"),
        (b'{"v": "\xe9"}', "varchar", "`encoding`"),
    ],
)
def test_bad_json_names_the_place_and_cause(project, content, kind, cause):
    assert cause in project.read("t.json", content, f"columns: {{v: '{kind}'}}").error()


def parquet(project, name, **columns):
    (project / "data").mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), project / f"data/{name}")


def test_parquet_files_bind_by_name_and_widen(project):
    parquet(project, "a.parquet", id=pa.array([1], pa.int32()), v=[1], file_index=[7])
    parquet(project, "b.parquet", v=[2.6], id=[2**40], file_index=[8])
    assert project.read("*.parquet", None).rows("t") == [("1", "1.0", "7"), (str(2**40), "2.6", "8")]
    assert "PZ0706: data/b.parquet, row 1: column 'v'" in project.read("*.parquet", None, "columns: {v: 'int'}").error()


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (pa.array([1], pa.int32()), "bigint", "1"),
        ([Decimal("0.10")], "double", "0.1"),
        ([1.234], "decimal(6,3)", "1.234"),
        ([1000.0], "bigint", "1000"),
        ([dt.datetime(2026, 1, 1, 10, tzinfo=dt.timezone(dt.timedelta(hours=2)))], "timestamp", "2026-01-01 08:00:00"),
        (["12"], "int", "12"),
        (["é".encode()], "varchar", "é"),
        ([b"\xe9"], "varchar", None),
        ([Decimal("12345678901234567.89")], "double", None),
        ([Decimal("1.239")], "decimal(10,2)", None),
        ([2**53 + 1], "double", None),
        ([dt.datetime(2026, 1, 1, 10)], "date", None),
        (pa.array([1], pa.timestamp("ns")), "timestamp", None),
        ([[2.6]], "int[]", None),
        (pa.array([Decimal("1" * 45)], pa.decimal256(50, 0)), "varchar", None),
    ],
)
def test_a_contract_on_parquet_converts_exactly_or_fails(project, value, kind, text):
    parquet(project, "t.parquet", V=value, extra=[1])
    run = project.read("t.parquet", None, f"columns: {{v: '{kind}'}}")
    assert run.rows("t") == [(text,)] if text else "PZ0706: data/t.parquet" in run.error()


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_a_file_in_another_format_is_refused(project, name):
    assert f"PZ0704: data/{name} is not" in project.read(name, "id,name\n1,just some text\n").error()


def save_sheet(project, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    (project / "data").mkdir()
    book.save(project / "data/t.xlsx")


@pytest.fixture
def workbook(project):
    book = openpyxl.Workbook()
    book.active.title = "hidden"
    sheet = book.create_sheet("Sales")
    for row in (
        [None, "Sales in March"],
        [],
        [None, "id", "zip", "price", "at", "ok", "note"],
        [None, 1, "01220", 1.234, dt.datetime(2026, 3, 4), True, 'two\n"lines"'],
        [],
        [None, 2, "10115", 1234, dt.datetime(2026, 3, 4, 10, 30), False, "#DIV/0!"],
    ):
        sheet.append(row)
    book.create_sheet("Bare").append([1, "x"])
    book.active = sheet
    book["hidden"].sheet_state = "hidden"
    (project / "data").mkdir()
    book.save(project / "data/t.xlsx")


@pytest.mark.usefixtures("workbook")
def test_xlsx(project):
    assert project.read("t.xlsx", None).rows("t") == [
        ("1", "01220", "1.234", "2026-03-04 00:00:00", "true", 'two\n"lines"'),
        ("2", "10115", "1234.0", "2026-03-04 10:30:00", "false", "#DIV/0!"),
    ]
    assert project.read("t.xlsx", None, "sheet: 'Bare', header: false").types("t") == {"A1": "BIGINT", "B1": "VARCHAR"}
    assert "data/t.xlsx:6: column 'at'" in project.read("t.xlsx", None, "columns: {at: 'date'}").error()
    assert any("only the first of the sheets Sales, Bare" in note for note in project.read("t.xlsx", None).notes)
    assert "did you mean Sales" in project.read("t.xlsx", None, "sheet: 'Sale'").error()


@pytest.mark.parametrize(
    ("cells", "outcome"),
    [
        (["1,234", "2,500"], "`decimal_separator`"),
        ([1.234, "2,5"], "PZ0706"),
        (["=1+1"], "cell A2 has no saved result"),
    ],
)
def test_xlsx_cells_are_never_guessed(project, cells, outcome):
    save_sheet(project, ["v"], *([cell] for cell in cells))
    assert outcome in project.read("t.xlsx", None, "columns: {v: 'double'}").error()


@pytest.mark.parametrize("options", ["", "columns: {id: 'double'}"])
def test_json_keys_that_differ_in_case_are_one_column_unless_a_record_has_both(project, options):
    project.write({"data/a.json": '{"id": 1}', "data/b.json": '{"ID": 2.5}'})
    assert project.read("*.json", None, options).rows("t") == [("1.0",), ("2.5",)]
    run = project.read("both.json", '{"id": 1, "ID": 2}', options)
    assert "PZ0705" in run.error() if options else run.rows("t") == [("1", "2")]


NESTED = '{"s": {"l": [{"y": 1}]}}\n' * 60 + '{"s": {"l": [{"y": null, "y": 2}]}}\n'


@pytest.mark.parametrize(
    "options",
    ["", "columns: {s: 'struct(l struct(y int)[])'},", "columns: {s: 'map(varchar, map(varchar, int)[])'},"],
    ids=["as parsed", "struct", "map"],
)
def test_a_key_repeated_in_a_nested_object_fails_or_is_quarantined(project, options):
    error = project.read("t.json", NESTED, options).error()
    assert "PZ0704: data/t.json:61: an object in column 's' has the key 'y' twice" in error
    run = project.read("t.json", None, options + "on_error: 'quarantine'")
    assert len(run.rows("t")) == 60 and "t.json:61: the record has a key twice" in run.notes[0]


def test_a_json_column_keeps_a_repeated_key(project):
    assert project.read("t.json", NESTED, "columns: {s: 'json'}").rows("t")[-1] == ('{"l":[{"y":null,"y":2}]}',)


def test_a_contracts_key_that_a_whole_json_file_lacks_gets_a_warning(project):
    late = '{"id": 2}\n' * 9000 + '{"id": 2, "Total": 1}'
    renamed = '{"id": 3, "sum": {"total": 1}}'
    project.write({"data/a.json": '{"id": 1, "total": null}', "data/b.json": late, "data/c.json": renamed})
    project.write({"data/d.json": f"[{renamed}]", "data/e.json": ""})
    run = project.read("*.json", None, "columns: {id: 'int', total: 'int'}").ok()
    assert run.notes == ["no record of data/c.json, data/d.json has total, so those rows get NULL"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "day,id,most\n20260304,10000101,20260304\n20261231,10000102,20260231\n"),
        ("t.json", '{"day":20260304,"id":10000101,"most":20260304}\n{"day":20261231,"id":10000102,"most":20260231}'),
    ],
)
def test_a_date_format_of_bare_digits_types_only_the_columns_that_it_fits(project, name, content):
    assert project.read(name, content, "date_format: 'yyyyMMdd'").rows("t") == [
        ("2026-03-04", "10000101", "20260304"),
        ("2026-12-31", "10000102", "20260231"),
    ]


def test_xlsx_text_keeps_a_last_zero(project):
    save_sheet(project, ["version", "count"], [1.1, "7"], ["1.10", 8])
    run = project.read("t.xlsx", None)
    assert (run.rows("t"), run.types("t")["count"]) == ([("1.1", "7"), ("1.10", "8")], "BIGINT")
    assert "column 'version' stays text" in run.notes[0]
    assert project.read("t.xlsx", None, "columns: {version: 'double'}").rows("t") == [("1.1",), ("1.1",)]


def test_a_decimal_comma_in_one_xlsx_column_leaves_the_others_alone(project):
    save_sheet(project, ["v", "text", "number"], ["1,5", "a", 1.234], ["2,5", 1.234, 2])
    assert project.read("t.xlsx", None).rows("t") == [("1.5", "a", "1.234"), ("2.5", "1.234", "2.0")]
    assert "PZ0706: data/t.xlsx:2" in project.read("t.xlsx", None, "columns: {number: 'int'}").error()


def test_an_xlsx_result_is_not_rounded_to_what_the_cell_shows(project):
    save_sheet(project, ["sum", "third", "large"], [0.1 + 0.7, 1 / 3, 123456789012345.6])
    assert project.read("t.xlsx", None, "columns: {sum: 'double'}").rows("t") == [("0.7999999999999999",)]
    for contract in ("sum: 'decimal(12,2)'", "third: 'decimal(12,2)'", "large: 'bigint'"):
        assert "PZ0706" in project.read("t.xlsx", None, f"columns: {{{contract}}}").error()
