"""How rows are compared in unit tests, and shown in previews."""

import json
from collections import Counter
from decimal import Decimal

import duckdb
from hypothesis import given, settings
from hypothesis import strategies as st

from pz_pure.cases.comparing import difference_of, difference_sql
from pz_pure.cases.values import rows_sql
from pz_pure.columns.types import VARCHAR, Column, decimal
from pz_pure.document import doc_of
from pz_pure.problems import Place
from pz_pure.samples.cells import WIDTH, document, grid, headings, sample_of, sample_sql
from pz_pure.samples.marks import parse_marks
from pz_pure.sqltext import literal

ENGINE = duckdb.connect(config={"threads": 1})
COLUMNS = (Column('a"b; --', VARCHAR), Column("v0", VARCHAR))
TEXTS = st.text(st.characters(codec="utf-8"), max_size=8)
ROWS = st.lists(st.tuples(*[st.sampled_from([None, "", "NULL", "a", "A"])] * 2), max_size=6)


def written(rows, columns=COLUMNS):
    docs = [doc_of({c.name: v for c, v in zip(columns, row, strict=True)}, Place("t.yml", 1)) for row in rows]
    return f"({rows_sql(docs, columns)})"


def sampled(sql, columns, secrets=()):
    heads = headings(columns, ())
    return sample_of(heads, ENGINE.execute(sample_sql(sql, heads, 9, secrets)).fetchall(), 9, secrets)


@settings(max_examples=60)
@given(ROWS, ROWS, st.data())
def test_the_difference_is_that_of_two_multisets(actual, more, data):
    expected = data.draw(st.permutations(actual))[: data.draw(st.integers(0, 6))] + more[: data.draw(st.integers(0, 2))]
    found = difference_of(
        COLUMNS, ENGINE.execute(difference_sql(written(actual), written(expected), COLUMNS)).fetchall()
    )
    surplus = Counter(actual)
    surplus.subtract(expected)
    assert (found is None) == (Counter(actual) == Counter(expected))
    if found:
        assert {row.cells: row.times for row in found.rows} == {row: n for row, n in surplus.items() if n}
        assert (found.missing, found.unexpected) == ((-surplus).total(), (+surplus).total())


@settings(max_examples=40)
@given(st.lists(st.tuples(st.none() | TEXTS, st.integers(-(10**37), 10**37)), max_size=4), st.sampled_from([0, 9, 38]))
def test_written_values_come_out_unchanged_and_printable(rows, scale):
    columns = (Column("text\n", VARCHAR), Column("number", decimal(38, scale)))
    exact = [[text, Decimal(f"{digits}e-{scale}")] for text, digits in rows]
    sample = sampled(f"FROM {written([(text, f'{number:f}') for text, number in exact], columns)}", columns)
    text = document({"before": 1}, sample, {"after": 2})
    assert json.loads(text, parse_float=Decimal) == {"before": 1, "rows": exact, "after": 2}
    assert text.isprintable() and all(cell.isprintable() for line in grid(sample) for cell in line)


@settings(max_examples=60)
@given(st.text("STUV", min_size=4, max_size=40), st.integers(WIDTH - 45, WIDTH + 2), st.integers(0, 3))
def test_the_cut_leaves_no_part_of_a_secret(secret, offset, earlier):
    text = f"{secret}." * earlier
    text = text.ljust(offset, ".") + secret + "." * 50
    ((shown,),) = sampled(f"SELECT {literal(text)}", COLUMNS[:1], [secret]).rows
    assert set(shown) <= set(".*…") and len(shown) <= WIDTH + 1 and shown.endswith("…")


def test_the_marks_of_an_earlier_version_still_open():
    assert parse_marks('{"t":["Pipeline",["ssn"],null]}')["t"].hidden(["id", "ssn"]) == ("ssn",)
