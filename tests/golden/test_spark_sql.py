"""What the translator writes, promises and refuses. None of this needs Spark."""

import pytest

from pz_pure.columns.types import Column, DataType
from pz_pure.compile.manifest import Check
from pz_pure.project.model import AcceptedValues, CheckRule, Freshness, NotNull, RowCount, Unique
from pz_pure.run.checks import check_sql
from pz_pure.spark.keywords import KEYWORDS
from pz_pure.spark.translate import translate
from tests.engines import Tables, shapes
from tests.expressions import COLUMNS, expressions
from tests.golden.test_golden import EXPECTED, expect

TRANSLATED = r"""
select id / customer_id as ratio, id // 2 as half, amount * 1.5 as more, amount::int as whole from @orders
select lower(status) as status, substr(note, 2, 3) as part, note like 'a\_%' as odd, 'it''s `@0` ${x}' as text from @orders
select regexp_replace(note, '(\w+)\s.$', '\1$') as first, regexp_matches(note, 'k', 'i') as any_case from @orders
select placed + interval '1 month 2 hours' as later, date_diff('day', placed, now()) as age from @orders order by placed desc
select status, count(*), sum(id), avg(amount) from @orders where amount > 5 group by all having count(*) > 1 order by all
select id from @orders qualify row_number() over (partition by customer_id order by placed desc) = 1
with orders as (select customer_id as id from @orders) select * from orders full join @customers using (id)
select id from @orders union select id from @customers order by 1 limit 3
select name from @customers c where not exists (select 1 from @orders where customer_id = c.id) and true /* watermark */
"""
REFUSED_UNSEEN = r"""
select hash(id) as h from @orders
select random() as r
select reverse(note) as r from @orders
select note.upper() as u from @orders
select list_transform([id], x -> x + 1) as l from @orders
select id::time as t from @orders
select regexp_matches(note, '(a*)*') as m from @orders
select regexp_matches(note, '(?m)^a') as m from @orders
select regexp_replace(note, 'a*', '', 'g') as r from @orders
select strftime(placed, '%U') as week from @orders
select placed at time zone 'EST' as local from @orders
select placed + interval '1.5 days' as later from @orders
select interval 1 day as i
select id = 1 = true as chained from @orders
select case when id > 1 then 1 end from @orders
select string_agg(note) as notes from @orders
select row_number() over () as n from @orders
select sum(id) over (order by id rows 1 preceding exclude current row) as s from @orders
select distinct on (status) id from @orders
select * from (from @orders order by id) limit 1
select * from @orders asof join @customers on placed > since
select * from @orders using sample 2
select * from read_csv('orders.csv')
select * from staging.ordres
with recursive r(n) as (select 1 union all select n + 1 from r where n < 3) from r
pivot @orders on status using sum(amount)
select 1 as a; select 2 as b
select from where
"""
REFUSED_BY_COLUMNS = """
select opens from @odd
select * from @odd
select placed - placed as waited from @orders
select regexp_matches(note, status) as m from @orders
select coalesce(id, note) as mixed from @orders
select try_cast(note as hugeint) as h from @orders
select date_sub('hour', ts, tz) as hours from @edge
select tags = tags as same from @edge
select quantile_cont(amount, 0.9) as q from @orders
select (select name from @customers c where c.id = o.customer_id order by name limit 1) as n from @orders o
select id in (select max(id) from @customers c where c.id = o.id) as known from @orders o
select (select sum(c.id + o.id) from @customers c) as s from @orders o
select 1 as a from @orders o where exists (from @customers where exists (from @edge e where e.id = o.id))
select 1 as a union all select 2.50 union all select 'x'
"""


def queries(text):
    return [line.replace(" @", " staging.") for line in text.strip().splitlines()]


@pytest.fixture(scope="module")
def tables():
    found = Tables()
    found.tables["odd"] = (Column("opens", DataType("TIME")),)
    return found


def unseen(sql, tables):
    return translate(sql, dict.fromkeys(tables.tables))


def test_translations_are_pinned(tables):
    pairs = (f"-- {sql}\n{translate(sql, tables.tables).unwrap().sql};\n" for sql in queries(TRANSLATED))
    expect(EXPECTED / "spark_translations.sql", "\n".join(pairs))


def test_refusals_are_pinned(tables):
    refusals = ((sql, tables.translate(sql).failure()) for sql in queries(REFUSED_UNSEEN) + queries(REFUSED_BY_COLUMNS))
    expect(
        EXPECTED / "spark_refusals.txt",
        "".join(f"{sql}\n    {why.construct}\n    {why.hint}\n" for sql, why in refusals),
    )


@pytest.mark.parametrize("sql", queries(REFUSED_UNSEEN))
def test_what_no_types_could_save_is_refused_before_they_are_known(tables, sql):
    assert unseen(sql, tables).failure() == tables.translate(sql).failure()


@pytest.mark.parametrize(
    ("sql", "line"),
    [
        ("select id,\n  1 +\n  hash(id) as h\nfrom staging.orders", 3),
        ("select id\nfrom staging.orders\nasof join staging.customers on placed > since", 3),
        ("select 1 as a,\n  id % 2\nfrom staging.orders", 2),
        ("with a as (\n  select 1 as n\n)\nselect n from a\nwhere (n", 5),
    ],
)
def test_a_refusal_has_its_line(tables, sql, line):
    assert tables.translate(sql).failure().line == line


def test_a_refusal_never_shows_part_of_a_string(tables):
    assert "secret" not in tables.translate(f"select '{'secret ' * 20}' collate nocase as a").failure().construct


def generated():
    return (f"select {each} as v from staging.edge" for depth in (0, 2) for each in expressions(depth, depth))


def test_the_promised_columns_are_duckdbs(tables):
    for sql in (*shapes(), *generated()):
        translation = tables.translation(sql)
        assert (translation.columns, translation.provisional) == (tables.columns(sql), False), sql


def test_unknown_columns_refuse_nothing_that_translates(tables):
    for sql in (*shapes(), *generated()):
        assert unseen(sql, tables).map(lambda each: each.provisional).value_or(None) == ("staging." in sql), sql


@pytest.mark.parametrize("column", COLUMNS)
def test_every_check_translates_for_every_type(tables, column):
    rules = [NotNull((column,)), Unique((column, "id")), AcceptedValues(column, ("a", "1.50")), RowCount(1, 5)]
    for rule in rules + [Freshness(column, 1000, "1s")] * (column in ("dt", "ts", "tz")):
        sql = check_sql(Check("edge", CheckRule("", rule, "fail", True, None), ()), 0).violations
        assert tables.translation(sql).columns == tables.columns(sql)


def test_deep_nesting_stays_small_or_is_refused(tables):
    def nested(depth):
        return tables.translate(f"select {'round(' * depth}x{' / y, 2)' * depth} as v from staging.edge")

    assert len(nested(12).unwrap().sql) < 50_000
    assert nested(2000).value_or(None) is None
    chain = tables.translate(f"select {' + '.join(['x'] * 2000)} as v from staging.edge")
    assert chain.failure().construct == "a query nested this deeply"


def test_the_keywords_are_duckdbs(tables):
    assert {
        word for (word,) in tables.duck.execute("SELECT keyword_name FROM duckdb_keywords()").fetchall()
    } == KEYWORDS
