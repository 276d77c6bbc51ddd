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
    book = openpyxl.Workbook()
    for cell in ("v", *cells):
        book.active.append([cell])
    (project / "data").mkdir()
    book.save(project / "data/t.xlsx")
    assert outcome in project.read("t.xlsx", None, "columns: {v: 'double'}").error()


@pytest.mark.parametrize("options", ["", "columns: {id: 'double'}"])
def test_json_keys_that_differ_in_case_are_one_column_unless_a_record_has_both(project, options):
    project.write({"data/a.json": '{"id": 1}', "data/b.json": '{"ID": 2.5}'})
    assert project.read("*.json", None, options).rows("t") == [("1.0",), ("2.5",)]
    run = project.read("both.json", '{"id": 1, "ID": 2}', options)
    assert "PZ0705" in run.error() if options else run.rows("t") == [("1", "2")]
