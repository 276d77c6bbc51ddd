"""Column lineage, held against DuckDB."""

from collections import Counter

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Pipeline
from pz_pure.plan.analysis import parse
from pz_pure.review.lineage.expressions import is_aggregate
from pz_pure.review.lineage.project import lineage_of
from pz_pure.review.lineage.tracing import above, keys_of, trace
from tests.lineage import brief, files, manifest

CASES = {
    "select id, x + y as s, 1 as one from @a where y > 0": "id=a.id s=a.x+a.y one= | a.y",
    "select X as n, n * 2 as m from @a": "n=a.x m=a.x",
    "select y as x, x + 1 as n from @a": "x=a.y n=a.x",
    "select * from @a join @b using (id)": "id=a.id x=a.x y=a.y x_1=b.x z=b.z | a.id+b.id",
    "select id, z from @a right join @b using (id)": "id=b.id z=b.z | a.id+b.id",
    "select id, x from @a natural full join @b": "id=a.id+b.id x=a.x+b.x | a.id+a.x+b.id+b.x",
    "select r.z from @a l, @b m join @b r using (id)": "z=b.z | b.id",
    "select * from @a l semi join @b r on l.id = r.z": "id=a.id x=a.x y=a.y | a.id+b.z",
    "select y, z from (@a l join @b r on l.x = r.x), range(2)": "y=a.y z=b.z | a.x+b.x",
    "select * exclude (id) replace (x + y as x) rename (y as w) from @a": "x=a.x+a.y w=a.y",
    "select * rename (x as y, y as x) from @a": "id=a.id y=a.x x=a.y",
    "select * exclude (l.id, l.x) from @a l, @b r": "y=a.y id=b.id x=b.x z=b.z",
    "from @a q(p, id)": "p=a.id id=a.x y=a.y",
    "with a(n) as (select y from @a), unused as (from @b where z > 1) select n from a": "n=a.y",
    "select id, y from @a union all select z, x from @b": "id=a.id+b.z y=a.y+b.x",
    "select y, x from @a union all by name select x, z from @b": "y=a.y x=a.x+b.x z=b.z",
    "select x from @a except select z from @b": "x=a.x | a.x+b.z",
    "select x from @a union all select z from @b order by 1 limit 1": "x=a.x+b.z | a.x+b.z",
    "select x, count(*) as n from @a group by all having sum(y) > 1": "x=a.x n= | a.x+a.y",
    "select x + sum(y) as n from @a group by all": "n=a.x+a.y | a.x",
    "select sum(x) filter (y > 0) over w as n from @a window w as (partition by id)": "n=a.id+a.x+a.y",
    "select distinct on (id) x from @a order by y": "x=a.x | a.id+a.y",
    "select (select max(z) from @b r where r.id = l.id) as m from @a l": "m=a.id+b.id+b.z",
    "select id from @a where exists (from @b where z = y)": "id=a.id | a.y+b.z",
    "select n from @a, lateral (select y + 1 as n)": "n=a.y",
    "with recursive r(p, q) as (select x, y from @a union all select q, p from r where p < 0) select p from r": "p=a.x+a.y | a.x+a.y",
    "from (values (1, 2)) v(n)": "n= col1=",
    "select count(*), current_date as d from @a": "count(*)= d=",
    # What sqlglot's own qualifier misses.
    "select k.upper() as u, t.k.lower() as v, to_json(t) as w from (select k, day from @nested) t": "u=nested.k v=nested.k w=nested.day+nested.k",
    "select s.f, upper(j -> 'a') as u, date_trunc(k, day) as d, date_trunc('day', day) as e from @nested": "f=nested.s u=nested.j d=nested.day+nested.k e=nested.day",
    "select list_transform(l, lambda k: k + s.f) as m, [day for day in l] as n, {k: j} as o from @nested": "m=nested.l+nested.s n=nested.l o=nested.j",
    "select upper(j -> k) as u, upper(j -> 'a' ->> 'b') as v, map {k: day} as m from @nested": "u=nested.j+nested.k v=nested.j m=nested.day+nested.k",
    "select unnest(l) as n, k from @nested": "n=nested.l k=nested.k | nested.l",
    "select n from @nested, unnest(l) u(n)": "n=nested.l | nested.l",
    "select s.* from @nested": "*=nested.s?",
    "select id, columns('x|y') from @a": "id=a.id *=a.?",
    "select * like 'x%' from @a": "*=a.?",
    "select #2 as n from @a": "n=a.?",
    "select rowid as n, nothing as m from @a": "n=a.? m=a.?",
    "pivot @a on x using sum(y)": "*=a.? | a.?",
    "select n from (unpivot @a on x, y into name k value n)": "n=a.? | a.?",
    "from @a unpivot (n for k in (x, y))": "*=a.? | a.?",
    "select min from (summarize @a)": "min=a.? | a.?",
    "select n from read_csv('x.csv')": "n=.? | .?",
    "select x ^^^ from @a": "*=a.? | a.?",
    # Sources with no contract.
    "select p, lower(q) as q from @c where q <> ''": "p=c.p q=c.q | c.q",
    "select user, current_user as me from @c": "user=c.user me=",
    "select user from @a": "user=",
    "select p + 1 as n from @c where n > 0": "n=c.p | c.n?+c.p?",
    "select * exclude (p) from @c where p > q": "q=c.q *=c.* | c.p+c.q",
    "select p, d.q from @c c, @d d": "p=c.p?+d.p? q=d.q",
    "select p, y from @c join @a using (id)": "p=c.p y=a.y | a.id+c.id",
    "select *, p + 1 as n from @c": "n=c.p+c.n? p=c.p *=c.*",
    "select x from @a union all from @c": "x=a.x+c.?",
    "select n_1, n_2 from (select *, x as n, y as n from @c, @a)": "n_1=a.y+a.x?+c.?+c.n?+c.n_1? n_2=a.x?+a.y?+c.?+c.n?+c.n_1?+c.n_2?",
    "from @c q(n)": "*=c.? | c.?",
    # What comes from the environment.
    "select x, '{{ env('V') }}' as v from @a": "x=a.x v=",
    "select x + {{ env('V') }} as n, y as col_{{ env('V') }} from @a": "n=a.x+a.? col_${V}=a.y",
    "select {{ env('V') }} from @a": "*=a.?",
}


@pytest.mark.parametrize("sql", CASES)
def test_a_query(sql):
    assert brief(lineage_of(manifest(files(t=sql), {"V": "y"}))["t"]) == CASES[sql]


@pytest.mark.parametrize("start", ["", "with own as (select 1) ", "with recursive own as (select 1) "])
def test_an_ephemeral_pipeline_is_a_node_of_its_own(start):
    sql = {
        "e": "select x as n from @a -- )",
        "f": "select ')' as m from @c",
        "t": f"{start}select n, m, z from @@e, @@f, @b",
    }
    whole = lineage_of(manifest(files(["e", "f"], **sql)))
    assert [whole[name].parents for name in "eft"] == [("src_db__a",), ("src_db__c",), ("e", "f", "src_db__b")]
    assert (brief(whole["e"]), brief(whole["t"])) == ("n=a.x", "n=e.n m=f.m z=b.z")
    assert whole["t"].sql == f"{start}select n, m, z from __pz_cte__e, __pz_cte__f, staging.src_db__b"


def test_a_column_that_is_named_far_below_is_traced_through_every_star():
    project = manifest(files(p="from @c", q="from @@p", t="select lower(Email) as e from @@q", u=">>append from @@p"))
    traced = trace(project, "db.c", "email").unwrap()
    assert {name: list(table.columns) for name, table in traced.items()} == {
        **{name: ["email"] for name in ("src_db__c", "p", "q", "u", "db.u_out")},
        "t": ["e"],
    }


def test_a_long_chain_and_a_long_union():
    chain = {f"p{n}": f"select x from @@p{n - 1}" if n else "from @c" for n in range(3000)}
    union = " union all ".join(f"select x from @@p{n}" for n in range(1500))
    assert len(trace(manifest(files(**chain, t=union)), "p2999", "x").unwrap()) == 3001


def test_every_aggregate_of_duckdb_is_known_and_no_function_loses_an_argument():
    listing = "SELECT DISTINCT function_name, function_type = 'aggregate', len(parameters) FROM duckdb_functions()"
    every = duckdb.sql(f"{listing} WHERE function_type IN ('aggregate', 'scalar', 'macro')").fetchall()
    calls = {
        f"{name}({', '.join('pqrstuvw'[:n])})": (aggregates, n)
        for name, aggregates, n in every
        if name.isidentifier() and n < 9
    }
    calls = {call: facts for call, facts in calls.items() if parse(f"select {call}")}
    assert not [
        call
        for call, (aggregates, _) in calls.items()
        if aggregates and not any(map(is_aggregate, parse(f"select {call}").walk()))
    ]
    whole = lineage_of(manifest(files(**{f"p{at}": f"select {call} as n from @c" for at, call in enumerate(calls)})))
    traced = ((call, column) for at, call in enumerate(calls.items()) for column in whole[f"p{at}"].columns.values())
    assert not [call for (call, (_, n)), column in traced if len(column.inputs) < n and column.origin != "unknown"]


SOURCES = {"a": ["id", "x", "y"], "b": ["id", "x", "z"], "c": ["id", "y", "w"], "d": ["x", "w", "v"]}


class Writer:
    """Writes valid queries over whole numbers, and knows their columns."""

    def __init__(self, random, tables):
        self.random, self.tables, self.pick = random, tables, random.choice

    def value(self, columns):
        a, b, c = (self.pick(columns) for _ in range(3))
        table, own = self.pick(list(self.tables.items()))
        forms = [a, a, f"{a} + {b}", f"case when {a} > 1 then {b} else {c} end", f"({a}).abs()", "7"]
        forms += [f"sum({a}) over (partition by {b})", f"list_sum([n + {a} for n in [{b}]])"]
        return self.pick([*forms, f"(select max(s.{self.pick(own)}) from {table} s where s.{self.pick(own)} < {a})"])

    def relation(self, depth):
        if depth and self.random.random() < 0.4:
            sql, columns = self.query(depth - 1)
            return f"({sql})", columns
        return self.pick(list(self.tables.items()))

    def joined(self, depth):
        """A FROM clause, the ways to name its columns, and what `*` gives."""
        (left, ours), (right, theirs) = self.relation(depth), self.relation(depth)
        kind, shared = (
            self.pick(["", "", "inner", "left", "right", "full", "semi", "anti"]),
            [n for n in ours if n in theirs],
        )
        names, start = [f"l.{n}" for n in ours], f"{left} l {kind} join {right} r"
        if not kind:
            return f"{left} l", names + ours, ours
        using = [self.pick(shared)] if shared and self.random.random() < 0.5 else []
        start += f" using ({using[0]})" if using else f" on l.{self.pick(ours)} = r.{self.pick(theirs)}"
        if kind in ("semi", "anti"):
            return start, names, ours
        star = ours + [n for n in theirs if n not in using]
        return start, names + [f"r.{n}" for n in theirs] + [n for n in star if star.count(n) == 1], star

    def select(self, depth, width=None):
        source, names, star = self.joined(depth)
        own = self.random.sample(["id", "x", "y", "z", "w", "n"], width or self.random.randint(1, 3))
        source += self.pick(
            [
                "",
                "",
                f" where {self.pick(names)} > 0",
                f" where {self.pick(names)} in (select {self.pick(names)} from {source})",
            ]
        )
        items, one = ", ".join(f"{self.value(names)} as {name}" for name in own), self.pick(star)
        qualified = [name for name in names if "." in name]
        keys = ", ".join(
            f"{f'sum({self.pick(qualified)})' if at else self.pick(qualified)} as {n}" for at, n in enumerate(own)
        )
        forms = [(f"{items} from {source}", own)] * 2 + [(f"distinct {items} from {source}", own)]
        forms += [
            (f"{keys} from {source} group by {self.pick(['all', '1'])}", own),
            (f"{items} from {source} order by all limit 3", own),
        ]
        forms += [(f"{items} from {source} qualify rank() over (order by {self.pick(qualified)}) < 3", own)]
        if not width:
            forms += [
                (f"* from {source}", star),
                (f"*, {items} from {source}", star + own),
                (f"{items}, * from {source}", own + star),
            ]
            if star.count(one) == 1 and len(star) > 1:
                forms += [(f"* exclude ({one}) from {source}", [n for n in star if n != one])]
                forms += [(f"* replace ({self.value(names)} as {one}) from {source}", star)]
                forms += [(f"* rename ({one} as n) from {source}", ["n" if n == one else n for n in star])]
        sql, columns = self.pick(forms)
        return f"select {sql}", columns

    def query(self, depth):
        sql, columns = self.select(depth)
        form = self.pick(["", "", "", "cte", "union", "union all", "except", "intersect", "union all by name"])
        if form == "union all by name" and len(set(columns)) == len(columns):
            other, theirs = self.select(0, 2)
            return f"({sql}) {form} ({other})", columns + [n for n in theirs if n not in columns]
        columns = [name for (name, *_) in DATABASE.execute(f"describe from ({plain(sql)})").fetchall()]
        if form == "cte":
            outer, columns = Writer(self.random, {**self.tables, f"cte{depth}": columns}).outer(f"cte{depth}")
            return f"with cte{depth} as ({sql}) {outer}", columns
        if form and "name" not in form and len(columns) < 7:
            return f"({sql}) {form} ({self.select(0, len(columns))[0]})", columns
        return sql, columns

    def outer(self, table):
        return Writer(self.random, {table: self.tables[table]}).select(0, 2)


DATABASE = duckdb.connect(config={"threads": 1})
DATABASE.execute("CREATE SCHEMA staging")


def plain(sql):
    return sql.replace("@@", "staging.").replace("@", "staging.src_db__")


def fill(source, rows):
    values = ", ".join(f"({', '.join(map(str, row))})" for row in rows)
    DATABASE.execute(
        f"CREATE OR REPLACE TABLE staging.src_db__{source} AS FROM (VALUES {values}) v({', '.join(SOURCES[source])})"
    )


def results(project):
    """Each column's values, in no order."""
    found = {}
    for name, node in project.nodes.items():
        if isinstance(node.work, Pipeline):
            rows = DATABASE.execute(
                f"CREATE OR REPLACE TABLE staging.{name} AS {node.work.sql}; FROM staging.{name}"
            ).fetchall()
            found |= {
                (name, column[0]): Counter(row[at] for row in rows) for at, column in enumerate(DATABASE.description)
            }
    return found


def may_affect(whole, node, column):
    """The source columns that lineage does not rule out."""
    tables = reachable([node], lambda name: whole[name].parents)
    choosing = [each for name in tables for each in whole[name].rows]
    keys = above(whole, [(node, column), *keys_of(whole, choosing)])
    inputs = [*choosing, *(each for name, key in keys for each in whole[name].columns[key].inputs)]
    unknown = {each.node for each in inputs if not list(keys_of(whole, [each]))}
    anything = reachable(unknown, lambda name: whole[name].parents)
    return keys | {(f"src_db__{s}", c) for s in SOURCES if f"src_db__{s}" in anything for c in SOURCES[s]}


@settings(max_examples=max(60, settings().max_examples // 2))
@given(st.randoms(use_true_random=True), st.sampled_from(["ab", "ab", "ac", "cd"]), st.booleans())
def test_a_column_that_is_no_input_changes_no_value(random, sources, ephemeral):
    data = {source: [[random.randint(0, 3) for _ in range(3)] for _ in range(6)] for source in sources}
    for source, rows in data.items():
        fill(source, rows)
    tables, pipelines = {f"@{source}": SOURCES[source] for source in sources}, {}
    for name in "pq":
        pipelines[name], _ = Writer(random, tables).query(1)
        DATABASE.execute(f"CREATE OR REPLACE TABLE staging.{name} AS {plain(pipelines[name])}")
        tables = {**tables, f"@@{name}": DATABASE.table(f"staging.{name}").columns}
    project = manifest(files(["p"] * ephemeral, **pipelines))
    before, whole = results(project), lineage_of(project)
    if sources == "ab":
        assert [(name, key) for name in project.nodes if name in pipelines for key in whole[name].columns] == list(
            before
        )
        assert not [
            each
            for table in whole.values()
            for c in table.columns.values()
            for each in (*c.inputs, *table.rows)
            if each.doubt
        ]
    inputs = {
        key: may_affect(whole if key[1] in whole[key[0]].columns else lineage_of(project, key), *key) for key in before
    }
    for source, rows in data.items():
        for at, column in enumerate(SOURCES[source]):
            fill(source, [[random.randint(0, 4) if n == at else cell for n, cell in enumerate(row)] for row in rows])
            changed = [key for key, values in results(project).items() if values != before[key]]
            assert not [key for key in changed if (f"src_db__{source}", column) not in inputs[key]], (column, pipelines)
        fill(source, rows)
