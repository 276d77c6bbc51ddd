"""CSV and TSV as people save them."""

import gzip

import pytest

from tests.support import query

CONTRACT = "columns: {id: 'bigint', name: 'varchar', price: 'decimal(10,2)', day: 'date'}"
CLEAN = 'id,name,price,day\n1,Zoë,1234.50,2026-03-24\n2,"Salt, coarse",-2.25,2026-04-02\n'
SEMI = "id;name;price;day\n1;Zoë;1234.50;2026-03-24\n2;Salt, coarse;-2.25;2026-04-02\n"
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
SAVED = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": HEADER + FIRST.replace("\n", "\r\n") + SECOND,
    "no final newline": CLEAN.rstrip(),
    "semicolons": SEMI,
    "tabs": SEMI.replace(";", "\t"),
    "decimal commas": SEMI.replace(".", ","),
    "thousands points": SEMI.replace(".", ",").replace("1234", "1.234"),
    "thousands blanks": SEMI.replace(".", ",").replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.50", '"1,234.50"'),
    "sep line": "sep=;\n" + SEMI,
    "empty rows": "\n" + HEADER + "\n" + FIRST + ",,,\n   \n" + SECOND + ",,,\n\n",
    "title": "Sales, March\n\n" + SEMI,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "quoted title": '"Sales\nin March"\n' + CLEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "trailing separator in header": HEADER.replace("\n", ",\n") + FIRST + SECOND,
    "blank after separator": 'id, name, price, day\n1, Zoë, 1234.50, 2026-03-24\n2,"Salt, coarse", -2.25, 2026-04-02\n',
    "blanks in header": " ID ,Name ,price,day \n" + FIRST + SECOND,
    "blanks around numbers": CLEAN.replace("1234.50", " 1234.50 "),
    "exponent": CLEAN.replace("1234.50", "1.2345E+03"),
    "day first": CLEAN.replace("2026-03-24", "24/03/2026").replace("2026-04-02", "02/04/2026"),
    "month first": CLEAN.replace("2026-03-24", "3/24/2026").replace("2026-04-02", "4/2/2026"),
    "month names": CLEAN.replace("2026-03-24", "24 Mar 2026").replace("2026-04-02", "2-Apr-2026"),
}


def column(project, values, kind=None, options="", filler=0, plain="1"):
    """Reads the values as the column v, after `filler` plain ones."""
    lines = [f"{n},{value}\n" for n, value in enumerate([plain] * filler + values)]
    contract = f"columns: {{v: '{kind}'}}, " if kind else ""
    return project.read("t.csv", "n,v\n" + "".join(lines), contract + options)


def last(run, count):
    return [row[-1] for row in run.rows("t")[-count:]]


@pytest.mark.parametrize("options", [CONTRACT, ""], ids=["contract", "inferred"])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(project, form, options):
    run = project.read("t.csv", SAVED[form], options)
    price = "1234.50" if options else "1234.5"
    assert run.rows("t") == [("1", "Zoë", price, "2026-03-24"), ("2", "Salt, coarse", "-2.25", "2026-04-02")]
    assert list(run.types("t").values()) == ["BIGINT", "VARCHAR", "DECIMAL(10,2)" if options else "DOUBLE", "DATE"]
    assert any("title" in note for note in run.notes) == ("title" in form)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0), ""),
        ("T.TSV", SEMI.replace(";", "\t"), ""),
        ("t.txt", SEMI.replace(";", "~"), "delimiter: '~'"),
        ("t.csv", CLEAN.encode("cp1252"), "encoding: 'cp1252'"),
        ("t.csv", CLEAN.encode("utf-16"), "encoding: 'utf-16'"),
        ("t.csv", "a,b,c,d\ne,f,g,h\n" + CLEAN, "skip_lines: 2"),
    ],
    ids=["gzip", "tsv", "delimiter", "cp1252", "utf-16", "skip_lines"],
)
def test_options_and_extensions(project, name, content, options):
    assert [row[1] for row in project.read(name, content, options).rows("t")] == ["Zoë", "Salt, coarse"]


@pytest.mark.parametrize("filler", [0, 30_000])
@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        ("2.6", "DOUBLE", "2.6"),
        ("01220", "VARCHAR", "01220"),
        ("+4912345", "VARCHAR", "+4912345"),
        ("12E3", "VARCHAR", "12E3"),
        ("1_000", "VARCHAR", "1_000"),
        ("0x10", "VARCHAR", "0x10"),
        ("9007199254740993", "BIGINT", "9007199254740993"),
        ("123456789012345678901234", "DECIMAL(38,0)", "123456789012345678901234"),
        ("12345678901234567.89", "DECIMAL(38,2)", "12345678901234567.89"),
        ("0.30000000000000004", "DOUBLE", "0.30000000000000004"),
        ("9" * 40, "VARCHAR", "9" * 40),
        ("1.5e999", "VARCHAR", "1.5e999"),
    ],
)
def test_inferred_types_widen_to_fit_the_whole_input(project, value, kind, text, filler):
    run = column(project, ["1", value], filler=filler)
    assert (run.types("t")["v"], last(run, 1)) == (kind, [text])


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["true", "FALSE"], "BOOLEAN"),
        (["yes", "no"], "VARCHAR"),
        (["t", "f"], "VARCHAR"),
        (["Nan", "Inf"], "VARCHAR"),
        (["1.5", "NaN"], "DOUBLE"),
        (["192.168.100.200"], "VARCHAR"),
        (["2026-01-01", "2026-02-30"], "VARCHAR"),
        (["2026-01-01 10:00", "infinity"], "TIMESTAMP"),
        (["2026-01-01", "NaN"], "VARCHAR"),
        (["2026-01-01", "2026-01-01T10:00:00"], "TIMESTAMP"),
        (["2026-01-01 10:00:00.1234567"], "TIMESTAMP_NS"),
        (["2026-01-01 10:00:00+02:00", "2026-01-01T10:00Z"], "TIMESTAMP WITH TIME ZONE"),
        (["2026-01-01 10:00:00+02:00", "2026-01-01 10:00:00"], "VARCHAR"),
        ([""] * 200 + ["5"], "BIGINT"),
        (["", ""], "VARCHAR"),
    ],
)
def test_inference(project, values, kind):
    assert column(project, values).types("t")["v"] == kind


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        ("timestamp", "2026-01-01 10:00+02:00", "2026-01-01 08:00:00"),
        ("timestamp", "2026-01-01T10:00:00.5000000Z", "2026-01-01 10:00:00.5"),
        ("timestamp", "1/13/2026 1:05 PM", "2026-01-13 13:05:00"),
        ("timestamptz", "2026-01-01 10:00:00 +0200", "2026-01-01 08:00:00+00"),
        ("timestamptz", "2026-01-01", "2026-01-01 00:00:00+00"),
        ("timestamp_ns", "2026-01-01 10:00:00.123456789+01", "2026-01-01 09:00:00.123456789"),
        ("date", "2026-01-01 00:00:00", "2026-01-01"),
        ("date", "infinity", "infinity"),
        ("bigint", "12.0", "12"),
        ("bigint", "007", "7"),
        ("bigint", '""', None),
        ("decimal", "1.5", "1.500000000"),
        ("decimal(10,2)", "1.2300", "1.23"),
        ("double", "0.10000000000000001", "0.1"),
        ("float", "0.1", "0.1"),
        ("boolean", "Yes", "true"),
        ("varchar", '""', ""),
        ("varchar", "", None),
        ("varchar", " a ", " a "),
        ("time", "10:00", "10:00:00"),
        ("int[]", '"[1,null]"', "[1, NULL]"),
        ("struct(a decimal(20,2))", '"{""a"":12345678901234567.89}"', "{'a': 12345678901234567.89}"),
    ],
)
def test_a_contract_converts_where_no_value_changes(project, kind, value, text):
    assert column(project, [value], kind).rows("t") == [(text,)]


@pytest.mark.parametrize(
    ("kind", "plain", "value"),
    [
        ("bigint", "1", "2.6"),
        ("bigint", "1", "1_0"),
        ("bigint", "1", "n/a"),
        ("int", "1", "2147483648"),
        ("decimal(10,2)", "1", "1.239"),
        ("double", "1", "9007199254740993"),
        ("double", "1", "1e-999"),
        ("float", "1", "16777217"),
        ("date", "2026-01-01", "2026-01-01 10:00:00"),
        ("date", "2026-01-01", "26-01-01"),
        ("timestamp", "2026-01-01", "2026-01-01 10:00:00.1234567"),
        ("timestamp_s", "2026-01-01", "2026-01-01 10:00:00.5"),
        ("time", "10:00", "10:00:00+02"),
        ("interval", "1.5 seconds", "0.0000001 seconds"),
        ("boolean", "true", "maybe"),
        ("int[]", "[1]", "[2.6]"),
    ],
)
def test_a_value_that_does_not_fit_fails_with_file_line_and_column(project, kind, plain, value):
    error = column(project, [value], kind, filler=5000, plain=plain).error()
    assert error.startswith("PZ0706: data/t.csv:5002: column 'v' holds")


def test_the_line_counts_titles_empty_rows_and_quoted_newlines(project):
    content = 'Report\n\nid,note\n1,"two\nlines"\n\n,\n2.5,x\n'
    assert "data/t.csv:8: column 'id'" in project.read("t.csv", content, "columns: {id: 'int'}").error()


@pytest.mark.parametrize(
    ("kind", "value", "option", "settled"),
    [
        ("date", "03/04/2026", "date_format: '%d/%m/%Y'", "2026-04-03"),
        ("timestamp", "03/04/2026 10:30", "date_format: 'MM/dd/yyyy'", "2026-03-04 10:30:00"),
        ("date", "03/04/26", "date_format: '%d/%m/%y'", "2026-04-03"),
        ("double", '"1,234"', "decimal_separator: ','", "1.234"),
        ("double", '"1,234"', "decimal_separator: '.'", "1234.0"),
        ("bigint", "1.000", "decimal_separator: ','", "1000"),
    ],
)
def test_what_is_ambiguous_fails_and_names_the_option_that_settles_it(project, kind, value, option, settled):
    error = column(project, [value], kind).error()
    assert "data/t.csv:2" in error and option.partition(":")[0] in error
    assert column(project, [value], kind, option).rows("t") == [(settled,)]


def test_the_date_format_that_a_failure_suggests_fits_the_file(project):
    assert "such as '%d.%m.%Y'" in column(project, ["03.04.2026"], "date").error()
    assert "from '%d/%m/%Y'" in column(project, ["03.04.2026"], "date", "date_format: '%d/%m/%Y'").error()
    assert column(project, ["03.04.2026"], "date", "date_format: '%d.%m.%Y'").rows("t") == [("2026-04-03",)]


def test_without_a_contract_what_is_ambiguous_stays_text_with_a_warning(project):
    run = project.read("t.csv", "d;n\n03/04/2026;1,234\n")
    assert run.rows("t") == [("03/04/2026", "1,234")]
    assert run.ambiguous_dates == ["d"] and "decimal_separator" in run.notes[0]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("note\nrye\nsalt;flour\n", [("rye",), ("salt;flour",)]),
        ("a,b\n#1,x\n# two,y\n", [("#1", "x"), ("# two", "y")]),
        ('"a\nx",b\r\n1,2\r\n', [("1", "2")]),
        ("a,b\n5\" disk,'x'\n", [('5" disk', "'x'")]),
        (",a\nx,y\nz,w\n", [("x", "y"), ("z", "w")]),
        ("a,b\n", []),
        ("name;price\nrye;1,5\noats;2,5\nsalt;3,5\n", [("rye", "1.5"), ("oats", "2.5"), ("salt", "3.5")]),
        ("note\nsalt;flour\nrye;oats\n", [("salt;flour",), ("rye;oats",)]),
        ("name,,\nx,red,big\ny,blue,small\n", [("x", "red", "big"), ("y", "blue", "small")]),
        ("name,\nx,y\nz,3\n", [("x", "y"), ("z", "3")]),
        ("Sales\n\nregion,2025,2026\nEU,1,2\n", [("EU", "1", "2")]),
        ('id,note\n1, "big\n2,y\n3,tv 55"\n', [("1", ' "big'), ("2", "y"), ("3", 'tv 55"')]),
        ("a\n1\n\n2\n\n", [("1",), (None,), ("2",)]),
        ("a,b\n1," + "x" * 3_000_000 + "\n", [("1", "x" * 3_000_000)]),
    ],
    ids=range(14),
)
def test_no_row_is_dropped(project, content, rows):
    assert project.read("t.csv", content).rows("t") == rows


@pytest.mark.parametrize("filler", [1, 20_000])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"2,Smith, John,x\n", "4 field(s)"),
        (b"2,Smith, John,\n", "4 field(s)"),
        (b'2,Smith, John,\n3,"",\n', "4 field(s)"),
        (b"2,x\n", "2 field(s)"),
        (b'2,"open,x\n3,y,z\n', "quote"),
        (b"2,Zo\xeb,x\n", "`encoding`"),
    ],
)
def test_a_damaged_row_fails_with_its_line(project, row, cause, filler):
    error = project.read("t.csv", b"id,name,note\n" + b"1,a,b\n" * filler + row + b"4,c,d\n").error()
    assert f"data/t.csv:{filler + 2}:" in error and cause in error


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "v\n1,5\n", "`decimal_separator`"),
        ("t.csv", "name\nSmith, John\nDoe, Jane\n", "t.csv:2"),
        ("t.csv", "a,b\n1,2,3\n4,5,6\n", "t.csv:2"),
        ("t.csv", "name,city\nx,y,z\nu,v,w\n", "t.csv:2"),
        ("t.csv", "name;price, EUR\nrye;1,5\n", "`delimiter`"),
        ("t.csv", "a,b\n1,2\n".encode("utf-16"), "`encoding`"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-8] + bytes(8), "gzip"),
        ("absent.csv", None, "PZ0703"),
    ],
    ids=range(9),
)
def test_an_unreadable_file_names_the_cause(project, name, content, cause):
    assert cause in project.read(name, content).error()


def test_each_file_of_a_glob_binds_by_its_own_header_and_dialect(project):
    project.write({"data/a.csv": "id,qty,price\n1,2,1.234\n", "data/b/c.csv": "extra;ID;price;qty\nx;2;2,5;7\n"})
    project.write({"data/.hidden.csv": "junk", "data/b/~$lock.csv": "junk"})
    contract = "columns: {id: 'int', qty: 'int', price: 'double'}"
    assert project.read("**/*.csv", None, contract).rows("t") == [("1", "2", "1.234"), ("2", "7", "2.5")]
    error = project.write({"data/d.csv": "id,qtty,price\n"}).run().error()
    assert "PZ0331: data/d.csv has no column 'qty'" in error and "did you mean qtty" in error


def test_one_file_does_not_settle_the_date_order_of_another(project):
    project.write({"data/a.csv": "n,d\n1,13/04/2026\n", "data/b.csv": "n,d\n2,03/04/2026\n"})
    assert "PZ0705: data/b.csv:2" in project.read("*.csv", None, "columns: {d: 'date'}").error()


def test_files_without_a_contract_are_united_by_name(project):
    project.write({"data/a.csv": "id,x,x\n1,a,b\n", "data/b.csv": "y,ID\nc,2.5\n"})
    run = project.read("[a-b].csv", None)
    assert run.rows("t") == [("1.0", "a", "b", None), ("2.5", None, None, "c")]
    assert list(run.types("t")) == ["id", "x", "x_1", "y"]


@pytest.mark.parametrize("filler", [3, 5000])
def test_a_stray_value_among_numbers_gets_a_warning(project, filler):
    (warning,) = column(project, ["Total"], filler=filler).ok().notes
    assert "column 'v' stays text" in warning


def test_brackets_in_a_path_are_text(project):
    project.write({"data/o 2/x.csv": "a,b\nwrong,1\n", "data/day=1/x.csv": "day,b\nright,1\n"})
    assert "PZ0703" in project.read("o [2026]/x.csv", None).error()
    assert project.read("o [2026]/x.csv", "a,b\nright,1\n").rows("t") == [("right", "1")]
    assert project.read("day=1/x.csv", None).rows("t") == [("right", "1")]


def test_a_row_that_the_filter_rejects_still_widens_or_fails(project):
    project.write({"data/e.csv": "k,v\n" + "a,1\n" * 5000 + "b,2.6\n"})
    sql = "select v from {{ source('raw', 'e'%s) }} where k = 'a'"
    run = project.write({"pipelines/t.sql": sql % ""}).run()
    assert (run.types("t"), run.nodes["src_raw__e"].work.rows) == ({"v": "DOUBLE"}, 5000)
    assert "e.csv:5002" in project.write({"pipelines/t.sql": sql % ", columns: {k: 'text', v: 'int'}"}).run().error()


def test_a_large_file_whose_quoted_values_look_like_rows(project):
    value = "1,a,b\n2,c,d\n3,e,f\n4," + "x" * 80 + "\n5,g,h"
    run = project.read("t.csv", "id,a,b\n" + "".join(f'{n},{"y" * 20},"{value}"\n' for n in range(400_000)))
    assert query("SELECT count(DISTINCT id), list(DISTINCT b) FROM staging.t", run.ok().staging) == [(400_000, [value])]


SMALL_FILES = {f"data/{n:02}.csv": f"id,v\n{n},a\n" for n in range(20)}


def test_a_long_row_and_a_short_one_among_many_small_files_do_not_cancel_out(project):
    project.write({**SMALL_FILES, "data/z.csv": "id,v\n1,a,x\n2\n20,b\n"})
    assert "PZ0704: data/z.csv:2: the row has 3 field(s)" in project.read("*.csv", None).error()
    assert len(project.read("*.csv", None, "on_error: 'quarantine'").rows("t")) == 21


@pytest.mark.parametrize(("path", "rows"), [("'*.csv'", "21"), ("'z.csv', columns: {id: 'int'}", "1")])
def test_an_empty_row_is_skipped_when_only_the_files_name_is_read(project, path, rows):
    project.write({**SMALL_FILES, "data/z.csv": "id,v\n,\n20,b\n"})
    run = project.sql(f"select count(f) from <source('raw', 'e', path: {path}, file_column: 'f')>")
    assert run.rows("t") == [(rows,)]


def test_tsv_that_never_quotes(project):
    content = '\ufeffid\ttitle\r\n1\t"Heat" again\r\n2\t"Up"\r\n3\t12" single\r\n4\t"\r\n'
    assert "set `quotes` to false" in project.read("t.tsv", content).error()
    titles = [title for _, title in project.read("t.tsv", None, "quotes: false").rows("t")]
    assert titles == ['"Heat" again', '"Up"', '12" single', '"']


def test_commas_in_a_file_named_tsv_get_a_warning(project):
    assert "set `format` to csv" in project.read("t.tsv", "id,v\n1,a\n").ok().notes[0]


@pytest.mark.parametrize("rest", ['"x\n3,b\n', '"cut off', '"', '"""a"" b\n3,""\n'])
def test_a_quote_that_is_never_closed_in_one_of_many_files(project, rest):
    project.engine("duckdb: {threads: 1}").write({**SMALL_FILES, "data/z.csv": "id,v\n" + "1,a\n" * 200 + "2," + rest})
    assert "PZ0704: data/z.csv:202: a quote is never closed" in project.read("*.csv", None).error()
    assert len(project.read("*.csv", None, "on_error: 'quarantine'").rows("t")) == 220 + rest.count("3,")


@pytest.mark.parametrize("last", ["x" * 9000, "2," + "x" * 9 * 2**20 + "\n"], ids=["short of a field", "long"])
def test_a_last_row_across_two_of_duckdbs_buffers_is_not_dropped(project, last):
    run = project.read("t.csv", "id,v\n" + f"1,{'a' * 4093}\n" * 4095 + last)
    assert run.ok().nodes["t"].work.rows == 4096 if "," in last else "PZ0704: data/t.csv:4097" in run.error()
