"""A value arrives exactly or not at all, however the file is written."""

import csv
import io
import tempfile
from decimal import Decimal
from functools import cache
from pathlib import Path

import duckdb
from hypothesis import given, settings
from hypothesis import strategies as st

from pz_pure.columns.from_text import from_plain_text, from_text
from pz_pure.columns.infer import Style
from pz_pure.columns.shapes import PATTERNS, shape_of, shape_sql, trimmed
from pz_pure.columns.types import parse_type
from tests.support import Project

NUMERIC = st.one_of(
    st.from_regex(r"[-+ ]?[0-9]{0,20}(\.[0-9]{0,20})?([eE][-+]?[0-9]{1,3})? ?", fullmatch=True),
    st.text("0123456789._exb-", max_size=6),
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
)


@cache
def connection():
    return duckdb.connect()


def evaluate(expression, text):
    return (
        connection().execute(f"SELECT ({expression})::VARCHAR FROM (SELECT ?::VARCHAR AS x)", [text]).fetchall()[0][0]
    )


@settings(max_examples=max(500, settings().max_examples))
@given(NUMERIC, st.sampled_from(["bigint", "utinyint", "decimal(10,2)", "decimal(38,9)", "double"]), st.booleans())
def test_a_number_converts_exactly_or_not_at_all(text, kind, declared):
    target = parse_type(kind)
    careful = evaluate(from_text("x", target, Style(), lambda _: "NULL"), text)
    quick = evaluate(from_plain_text("x", f"TRY_CAST(x AS {target})", target, declared, lambda _: "NULL"), text)
    assert quick in (None, careful)
    if careful is not None:
        exact = Decimal(text.strip())
        printed = [careful, *(f"{float(careful):.{n}e}" for n in (15, 16, 18) if kind == "double")]
        assert exact in map(Decimal, printed)


@given(st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False))
def test_what_python_prints_converts(whole, fraction):
    assert int(evaluate(from_text("x", parse_type("bigint"), Style(), lambda _: "NULL"), str(whole))) == whole
    assert float(evaluate(from_text("x", parse_type("double"), Style(), lambda _: "NULL"), repr(fraction))) == fraction


@given(st.one_of(NUMERIC, st.text(max_size=8), *(st.from_regex(p, fullmatch=True) for p in PATTERNS.values())))
def test_python_and_sql_see_the_same_shape(text):
    assert int(evaluate(shape_sql(f"({trimmed('x')})"), text)) == shape_of([text])


FIELDS = st.text(st.sampled_from('ab ,;\t"\n\r#\\é\0'), max_size=5)


@settings(max_examples=max(120, settings().max_examples // 4))
@given(
    st.lists(st.tuples(FIELDS, FIELDS, st.sampled_from(["\n", "\r\n", "\r"])), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([0, 130]),
    st.booleans(),
    st.booleans(),
)
def test_any_table_reads_back_as_it_was_written(rows, delimiter, newline, filler, mixed, quote_all):
    """The filler puts the rows past the lines that pz looks at first."""

    def line(*fields, end=newline):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerow(
            fields
        )
        return text.getvalue()[:-2] + end

    content = line("id", "a", "b") + line("0", "x", "y") * filler
    content += "".join(line(str(n), a, b, end=end if mixed else newline) for n, (a, b, end) in enumerate(rows))
    empty = "" if quote_all else None
    expected = [("0", "x", "y")] * filler + [(str(n), a or empty, b or empty) for n, (a, b, _) in enumerate(rows)]
    with tempfile.TemporaryDirectory() as temporary:
        run = Project(Path(temporary)).read("t.csv", content, "columns: {id: 'int', a: 'varchar', b: 'varchar'}")
        assert run.rows("t") == expected
