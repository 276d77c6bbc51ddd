"""The warning for SQL that combines the rows of incremental reads."""

import pytest

from pz_pure.review.lineage.partial import partial_results
from tests.lineage import files, manifest
from tests.support import compiled

LATEST = "(select id, max(at_) as at_ from @orders group by id)"
PARTIAL = {
    "select customer as id, sum(amount) as total from @orders group by 1": "sum() sees only the new rows of db.orders",
    "select at_::date as id, count(*) as n from @orders group by all": "count()",
    "select date_trunc('day', at_) as id, count(*) as n from @orders group by 1": "count()",
    "select 1 as id, mean(amount) as n from @orders": "mean()",
    "select 1 as id, amount.sum() as n from @orders": "sum()",
    "select id, min(at_) as first from @orders group by id": "min()",
    "select id, first(amount order by at_) as first from @orders group by id": "first()",
    "select at_ as id, sum(amount) as n from @orders group by rollup (at_)": "sum()",
    "select customer as id from @orders group by 1 having count(*) > 1": "count()",
    "select id, sum(amount) over (partition by customer) as n from @orders": "sum()",
    "select id, lag(amount) over (order by at_) as n from @orders": "lag()",
    "from @orders where amount > (select avg(amount) from @orders)": "avg()",
    "select id, (select count(*) from @orders o where o.customer = a.id) as n from @a a": "count()",
    "select a.x as id, count(*) as n from @orders o join @a a on a.id = o.customer group by 1": "count()",
    "select a.id, sum(amount) as n from @orders o join @a a on a.id = o.customer group by 1": "sum()",
    "select at_ as id, count(*) as n from (select at_ from @orders union all select at_ from @payments) group by 1": "count() sees only the new rows of db.orders and db.payments",
    "select k as id, sum(v) as n from @loose group by k": "sum()",
    "select a.id, sum(a.y) as n from @orders o join @a a on a.id = o.customer group by 1": "sum()",
    "select id, sum(paid) as n from @payments join @a using (id) group by 1": "sum()",
    "select o.id, sum(amount) as n from @orders o join @a a on a.x = o.id group by 1": "sum()",
    "select product_id as id, sum(p.price) as n from @loose join @products p using (product_id) group by 1": "sum()",
    "select x as id, count(*) as n from (select distinct on (id) * from @orders) join @a on x = customer group by 1": "count()",
    "select x as id, sum(y) as n from @a where id in (select id from @orders) group by 1": "GROUP BY sees only",
    "select x as id, sum(y) as n from @a a where exists (from @orders o where o.id = a.id) group by 1": "GROUP BY",
    "select x as id, count(*) as n from @a semi join @orders using (id) group by 1": "GROUP BY",
    "select id, row_number() over (partition by customer order by at_) as nth from @orders": "row_number()",
    "select id, rank() over (order by amount desc) as place from @orders": "rank()",
    "select row_number() over () as id, amount from @orders": "row_number()",
    "select distinct on (customer) customer as id, at_ from @orders order by customer, at_": "DISTINCT ON",
    "select id, y, amount from @a left join @orders using (id)": "LEFT JOIN sees only the new rows of db.orders",
    "select id, y, amount from @orders full join @a using (id)": "FULL JOIN",
    "select a.id from @a a left join @orders o on o.customer = a.id where o.id is null": "LEFT JOIN",
    "from @a anti join @orders using (id)": "ANTI JOIN",
    "select id, paid from @orders join @payments using (id)": "the new rows of db.orders are joined to only the new rows of db.payments",
    "select o.id from @orders o, @payments p where o.at_ = p.at_": "are joined",
    "select o.id from @orders o join @orders parent on parent.id = o.customer": "are joined",
    "from @orders anti join @payments using (id)": "are joined",
    "from @orders where id not in (select id from @payments)": "are joined",
    "select id from @orders except select id from @payments": "are joined",
}
SOUND = [
    "select at_ as id, customer, sum(amount) as total from @orders group by all",
    "with o as (select at_ as id, amount from @orders) select id, sum(amount) as total from o group by id",
    "select day::date as id, sum(n) as n from @daily group by 1",
    "select date_trunc('day', day) as id, sum(n) as n from @daily group by 1",
    "select day as id, sum(v) as n from (from @loose) group by day",
    "select day as id, sum(v) as n from @loose join @c using (k) group by 1",
    "select id, sum(amount) over (partition by at_) as n from @orders",
    "select id, amount, y from @orders left join @a using (id)",
    "select x as id, sum(y) as n from @a group by x",
    "select id, amount, n from @orders join (select id, sum(y) as n from @a group by id) using (id)",
    "select o.id, sum(a.y) as n from @orders o join @a a on a.x = o.id group by o.id",
    "select o.id, count(*) as n, sum(a.y * o.amount) as m from @orders o join @a a on a.x = o.id group by o.id",
    "select x as id, count(*) as n from @a where x in (select customer from @orders) group by x",
    "select x as id, count(*) as n from @a semi join @orders on x = customer group by x",
    "select x as id, count(*) as n from @a join (select distinct customer from @orders) on x = customer group by x",
    "select o.id, max(o.amount) as m, sum(a.y) as n from @orders o join @a a on a.x = o.id group by o.id",
    "select a.id, max(a.y) as n from @orders o join @a a on a.id = o.customer group by 1",
    "select a.id, count(*) as n from @a a join (select distinct customer from @orders) on a.id = customer group by 1",
    "select loose_id as id, count(*) as n from @loose join @c using (loose_id) group by 1",
    "select x as id, sum(y) as n from @a where x >= (select min(customer) from @orders) group by x",
    "select b.x as id, sum(z) as n from @a a join @b b using (x) where a.x in (select id from @orders) group by 1",
    "select a.id, sum(z) as n from @a a join @b b on b.x = a.id where a.x in (select id from @orders) group by 1",
    "select id, amount from @a left join @orders using (id) where amount is not null or y > 0",
    "select id, amount from (from @a where id in (select id from @orders)) left join @orders using (id)",
    "from @orders qualify row_number() over (partition by id order by id) = 1",
    "from @orders qualify row_number() over (order by at_ desc) = 1",
    "select distinct on (id) * from @orders order by id, at_ desc",
    "select id from @orders union select id from @payments",
    "select distinct id, amount from @orders",
    "select id, amount from @orders group by all",
    "select distinct on (id) * from @orders order by at_ desc",
    "from @orders qualify row_number() over (partition by id order by at_ desc) = 1",
    "select id, max(at_) as at_, arg_max(amount, at_) as amount, last(customer order by at_) as c from @orders group by id",
    f"select o.* from @orders o join {LATEST} using (id, at_)",
    "from @orders o where at_ = (select max(at_) from @orders where id = o.id)",
    "select * from (select id, amount from @orders) join (select id, customer from @orders) using (id)",
    "select id from (select id, sum(amount) over () as unused from @orders)",
    "select id, list_sum([amount, customer]) as n from @orders",
]


def warnings(ephemeral=(), **pipelines):
    return [str(each) for each in partial_results(manifest(files(ephemeral, **pipelines)))]


@pytest.mark.parametrize("sql", PARTIAL)
def test_a_partial_result_is_warned_of(sql):
    (warning,) = warnings(t=f">>merge\n{sql}")
    assert (
        PARTIAL[sql] in warning and "PZ0720" in warning and "db.t_out" in warning and "(pipelines/t.sql:2)" in warning
    )


@pytest.mark.parametrize("sql", SOUND)
def test_a_sound_one_is_not(sql):
    assert warnings(t=f">>merge {sql}") == []


def test_an_append_may_hold_each_runs_aggregates_but_not_a_join_of_slices():
    assert warnings(t=">>append select count(*) as n from @orders") == []
    assert len(warnings(t=">>append select id from @orders join @payments using (id)")) == 1


@pytest.mark.parametrize("ephemeral", [(), ["q"]])
def test_it_is_found_across_pipelines_and_told_once_where_it_is(ephemeral):
    sums = "-- totals\nselect id,\n  sum(amount) as n\nfrom @@p group by id"
    (warning,) = warnings(ephemeral, p="from @orders", q=sums, t=">>merge from @@q", u=">>merge from @@q")
    assert "q: sum()" in warning and "(pipelines/q.sql:3)" in warning


def test_a_drop_folder_is_a_slice_and_each_file_is_whole():
    def found(key):
        source = "{{ source('raw', 'e', path: '*.csv', sync: {mode: 'files'}, file_column: 'file') }}"
        sql = f"with t as (from {source}) select l.k from t l join t r on l.{key} = r.file"
        sink = "INSERT INTO {{ sink('lake', 'o', strategy: 'append', duplicates: 'accept') }}"
        return partial_results(compiled({"pipelines/t.sql": f"{sink} {sql}"}).unwrap())

    assert (len(found("k")), len(found("file"))) == (1, 0)
