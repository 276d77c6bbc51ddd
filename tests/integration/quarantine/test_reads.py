"""`on_error: quarantine` on files: what is set aside, and what still fails."""

import gzip
import io
import json

import openpyxl
import pytest

from pz_pure.sqltext import literal
from tests.quarantine import ON, counts, places, stored
from tests.support import query

READ = ON + ", columns: {id: 'bigint', v: 'decimal(6,2)'}"
MIXED = 'id,v,note\n1,1.5,"two\nlines"\n2,x,b\n\n3,3\n4,4,"open\n5,5,e,f\n,,\n6, 6 ,g\n7,1.239,"h\n""i"""\n8,8,j'


@pytest.mark.parametrize("tier", ["threads: 2", "force_universal: true"])
@pytest.mark.parametrize("saved", [str.encode, lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()])
def test_csv(project, saved, tier):
    run = project.engine(tier).read("e.csv.gz", gzip.compress(saved(MIXED)), READ)
    assert run.rows("t") == [("1", "1.50"), ("6", "6.00"), ("8", "8.00")] and counts(run) == (3, 5)
    assert [(line, record.replace("\r", "")) for line, record in places(project)] == [
        (4, "2,x,b"),
        (6, "3,3"),
        (7, '4,4,"open'),
        (8, "5,5,e,f"),
        (11, '7,1.239,"h\n""i"""'),
    ]
    first, short, quote, *_ = stored(project)
    assert first[:3] == (run.outcome.run_id, "src_raw__e", "data/e.csv.gz")
    assert (
        "'v' is not exactly a DECIMAL(6,2)" in first.reason and "2 field(s)" in short.reason and "quote" in quote.reason
    )


@pytest.mark.parametrize(
    ("name", "text", "rejected"),
    [
        ("e.tsv", "id\tv\n1\t1\nx\ty\n2\t2\n", [(3, "x\ty")]),
        ("e.csv", "Sales\n\nid;v\n1;1,5\n3;?\n2;2,25\n", [(5, "3;?")]),
        ("e.csv", "id,v\n1,1,\n3,x,\n2,2,\n", [(3, "3,x,")]),
        ("e.csv", 'id, v\n1, "1"\n3, x\n2, 2\n', [(3, "3, x")]),
        ("e.csv", "id,v\r1,1\r3,x\r2,2\r", [(3, "3,x")]),
        ("e.jsonl", '{"id": 0,\n{"id":1,"v":1}\n\n[]\n{"id":3,"v":1.005}\r\n{"id":2}\n{"id":4,"id":4}\n{"i', None),
        (
            "e.json",
            '[\n {"id":1,"v":1},\n 7,\n {"id":3,\n"v":"x"},\n {"id":2}\n]',
            [(3, "7"), (4, '{"id":3,\n"v":"x"}')],
        ),
    ],
)
def test_other_texts(project, name, text, rejected):
    assert [row[0] for row in project.read(name, text, READ).rows("t")] == ["1", "2"]
    assert places(project) == (rejected or [(n, text.splitlines()[n - 1]) for n in (1, 4, 5, 7, 8)])


def test_nested_values_are_checked_to_the_bottom(project):
    text = '{"a":[1,null],"s":{"d":"2026-01-01"}}\n{"a":[1,2.5]}\n{"s":{"d":"no"}}\n{"a":null}\n{"a":3}\n'
    run = project.read("e.json", text, ON + ", columns: {a: 'int[]', s: 'struct(d date)'}")
    assert run.rows("t") == [("[1, NULL]", "{'d': 2026-01-01}"), (None, None)]
    assert [line for line, _ in places(project)] == [2, 3, 5]


def test_parquet(project):
    rows = "(1, 1.5, 'a'), (2, 12345678901234567.891, 'b'), (NULL, NULL, NULL)"
    (project / "data").mkdir()
    query(f"COPY (FROM (VALUES {rows}) t(id, v, t)) TO {literal(str(project / 'data/e.parquet'))}")
    assert project.read("e.parquet", None, READ).rows("t") == [("1", "1.50"), (None, None)]
    assert places(project) == [(2, '{"id":2,"v":"12345678901234567.891","t":"b"}')]


def test_xlsx(project):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "v"], [1, 1.5], [], [2, "a,b"], [3, 3], [4, "#DIV/0!"]):
        book.active.append(row)
    book.save(saved)
    assert counts(project.read("e.xlsx", saved.getvalue(), READ)) == (2, 2)
    assert places(project) == [(4, '2,"a,b"'), (6, "4,#DIV/0!")]


def test_without_a_contract_types_widen_and_only_malformed_rows_go(project):
    run = project.read("e.csv", "id,v\n" + "1,1\n" * 200 + "2,x\n3,3,3\n", ON)
    assert counts(run) == (201, 1) and run.types("t") == {"id": "BIGINT", "v": "VARCHAR"}


def test_each_file_of_a_glob_keeps_its_own_habits(project):
    project.write({"data/a.csv": "id,v\n1,1.5\n2,x\n", "data/b.csv": "v;id\n2,5;3\n1;y\n", "data/c.csv": "id,v\n5,5\n"})
    run = project.read("*.csv", None, READ + ", file_column: 'f'")
    assert sorted(run.rows("t")) == [("1", "1.50", "a.csv"), ("3", "2.50", "b.csv"), ("5", "5.00", "c.csv")]
    assert [reject.place for reject in stored(project)] == ["data/a.csv:3", "data/b.csv:3"]


@pytest.mark.parametrize("shape", ["{},{},n", '{},{},"a\nb"'])
def test_bad_rows_far_into_a_large_file_are_found(project, shape):
    rows, height = [shape.format(n, 1) for n in range(150_000)], 1 + shape.count("\n")
    for n, text in ((70_000, "x"), (70_001, "1,1"), (149_999, "y")):
        rows[n] = shape.format(n, text)
    assert counts(project.read("e.csv", "\n".join(["id,v,n", *rows]), READ)) == (149_997, 3)
    assert places(project) == [(2 + n * height, rows[n]) for n in (70_000, 70_001, 149_999)]


@pytest.mark.parametrize(
    ("name", "content", "options", "code"),
    [
        ("e.csv", "id\n1\n", READ, "has no column 'v'"),
        ("e.csv", None, READ, "PZ0703"),
        ("e.csv", "d\n2026-01-01\n03/04/2026\n", ON + ", columns: {d: 'date'}", "PZ0705: data/e.csv:3"),
        ("e.csv", b"id,v\n" + b"1,1\n" * 200 + b"2,caf\xe9\n", READ, "not UTF-8"),
        ("e.json", b'{"id":1,"v":1}\n{"id":"caf\xe9"}\n', READ, "not UTF-8"),
        ("e.csv.gz", gzip.compress(b"id,v\n1,1\n")[:-4], READ, "not a whole gzip"),
        ("e.json", '[{"id":1,"v":1},{"id"]', READ, "PZ0704"),
        ("e.json", "<html>\nBad gateway\n</html>\n", READ, "PZ0704"),
        ("e.parquet", "PAR1", READ, "PZ0704"),
        ("e.csv", "id,v\n1,a\n2,b\n", READ, "PZ0762: all 2 row(s)"),
        ("e.csv", "id,v\n1,1\n2,a\n3\n", READ + ", max_rejects: 1", "max_rejects (1) allows\ndata/e.csv:3: column 'v'"),
        ("e.csv", "id,v\n1,1\n2\n3\n", READ + ", max_rejects: 1", "allows\ndata/e.csv:3: the row has"),
        ("e.csv", "id,v\n1,1\n" + "2,a\n" * 101, READ, "max_rejects (100)"),
    ],
)
def test_what_still_fails(project, name, content, options, code):
    assert code in project.read(name, content, options).error() and not (project / ".pz/rejects").exists()


def test_exactly_the_limit_passes_and_a_clean_file_stores_nothing(project):
    assert counts(project.read("e.csv", "id,v\n1, 1\n", READ)) == (1, 0) and not (project / ".pz/rejects").exists()
    assert counts(project.read("e.csv", "id,v\n1,1\n2,a\n3\n", READ + ", max_rejects: 2")) == (1, 2)


@pytest.mark.parametrize("pushdown", ["true", "false"])
def test_every_reader_sees_the_same_rows(project, pushdown):
    project.engine(f"pushdown: {pushdown}").write({"data/e.csv": "id,v\n1,1\n2,x\n3,3\n4,y\n"})
    project.write({"pipelines/u.sql": "select id from {{ source('raw', 'e') }} where id = 4"})
    run = project.sql(f"select id from <source('raw', 'e', {READ} )> where id < 3")
    assert (run.rows("t"), run.rows("u"), counts(run)) == ([("1",)], [], (2, 2))


def test_the_counts_are_in_the_console_the_events_and_the_results(project):
    project.read("e.csv", MIXED, READ)
    out = project.pz("run").stdout
    assert "\n  8 read = 3 passed + 5 rejected\n" in out and "PZ0763: src_raw__e rejected 5 row(s)" in out
    events = map(json.loads, project.pz("run", "--log-format", "json").stdout.splitlines())
    told = [each.get("quarantine") for each in (*events, *project.results()["nodes"])]
    assert list(filter(None, told)) == [{"read": 8, "passed": 3, "rejected": 5}] * 2
