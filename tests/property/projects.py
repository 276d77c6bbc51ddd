"""A Hypothesis strategy for whole projects. Every table has the columns id, n and s, so any query fits any input."""

from dataclasses import dataclass, replace

import yaml
from hypothesis import strategies as st

from pz_connectors.localfiles import PLUGIN
from pz_pure.spec import Capability

EARLY_WRITER = replace(PLUGIN.spec, capabilities=PLUGIN.spec.capabilities | {Capability.EARLY_WRITE})
"""Under `force_universal`, its sinks follow their sources."""
COLUMNS = {"id": "bigint", "n": "bigint", "s": "varchar"}
NUMBERS = st.sampled_from(["-1", "0", "1", "2", "3", "1.5"])
TEXTS = st.sampled_from(["a", "A", "b", "it's", ""])
ROWS = st.lists(st.tuples(st.integers(0, 3), st.none() | st.integers(-1, 3), st.none() | TEXTS), max_size=6)


def predicates(prefixes):
    """Conditions over the relations with these prefixes, such as `a.` or none. Not all of them can be pushed."""
    number = st.builds("{}{}".format, st.sampled_from(prefixes), st.sampled_from(["id", "n", "N"]))
    text = st.sampled_from(prefixes).map("{}s".format)
    quoted = TEXTS.map(lambda value: "'" + value.replace("'", "''") + "'")
    operator = st.sampled_from(["=", "<>", "!=", "<", "<=", ">", ">=", "is distinct from"])
    negation = st.sampled_from(["", "not"])
    leaves = st.one_of(
        st.builds("{} {} {}".format, number, operator, NUMBERS),
        st.builds("{} {} {}".format, NUMBERS, operator, number),
        st.builds("{} {} {}".format, number, operator, number),
        st.builds("{} {} {}".format, text, operator, quoted),
        st.builds("{} is {} null".format, number | text, negation),
        st.builds("{} {} in ({}, {})".format, number, negation, NUMBERS, NUMBERS | st.just("null")),
        st.builds("{} {} between {} and {}".format, number, negation, NUMBERS, NUMBERS),
        st.builds("{} {} {} 'a%'".format, text, negation, st.sampled_from(["like", "ilike"])),
        st.builds("coalesce({}, 0) = {}".format, number, NUMBERS),
    )
    return st.recursive(
        leaves,
        lambda inner: st.one_of(
            st.builds("{} {} {}".format, inner, st.sampled_from(["and", "and", "or"]), inner),
            st.builds("not {}".format, inner),
            st.builds("({})".format, inner),
        ),
        max_leaves=4,
    )


ONE_INPUT = [
    "select id, n, s from <0> where <p>",
    "select * from <0> where <p>",
    "select id, id + 1 as n, 'k' as s from <0> where <p>",
    "select id, id as n, 'k' as s from <0>",
    "select id, sum(n)::bigint as n, min(s) as s from <0> where <p> group by id",
    "select count(*) as id, 0::bigint as n, 'k' as s from <0> where <p>",
    "select id, count(*) over () as n, s from <0> where <p>",
    "select distinct id, n, 'k' as s from <0> where <p>",
    "with c as (select id, n, s from <0> order by id, n, s limit 3) select * from c where <p>",
    "select id, n, s from <0> where <p> union all select id, 0, 'k' from <0> where n > 1",
    "select id, (select max(n) from <0>) as n, 'k' as s from <0> where <p>",
    "select t.id, 0::bigint as n, to_json(t)::varchar as s from <0> as t where <p>",
    "select columns('^id$'), #2 as n, 'k' as s from <0> where <p>",
    "select n as id, id as n, s from <0> as t(n, id, s) where <p>",
    "select id, n, s.upper() as s from <0> where <p>",
    "select id, 0::bigint as n, 'k' as s from <0> where <p> qualify row_number() over (order by id, n, s) < 3",
]
_JOINS = ["join", "left join", "right join", "full join", "left outer join"]
TWO_INPUTS = [
    *(f"select a.id, b.n, a.s from <0> as a {join} <1> as b on a.id = b.id where <ab>" for join in _JOINS),
    *(f"select id, a.n, b.s from <0> as a {join} <1> as b using (id) where <ab>" for join in _JOINS),
    "select a.id, a.n, 'k' as s from <0> as a, <1> as b where <ab>",
    "select a.id, a.n, 'k' as s from <0> as a anti join <1> as b on a.n = b.n where <a>",
    "select a.id, a.n, 'k' as s from <0> as a semi join <1> as b on a.s = b.s where <a>",
    "select a.id, b.id as n, 'k' as s from <0> as a asof join <1> as b on a.id >= b.id where b.id > 0",
    "select a.id, b.n, c.s from <0> as a join <1> as b on a.n = b.n right join <0> as c on c.id = b.id where <ab>",
    "select a.id, a.n, 'k' as s from <0> as a where exists (select 1 from <1> as b where b.id = a.id and <ab>)",
    "select 0::bigint as id, count(*) as n, 'k' as s from <0> as a natural join <1> as b where <ab>",
]


@st.composite
def queries(draw, inputs):
    """A query over one or two of the inputs, each of which is template text such as `{{ ref('p0') }}`."""
    sql = draw(st.sampled_from(ONE_INPUT + TWO_INPUTS))
    for hole, prefixes in (("<p>", [""]), ("<a>", ["a."]), ("<ab>", ["a.", "b."])):
        if hole in sql:
            sql = sql.replace(hole, draw(predicates(prefixes)))
    for hole in ("<0>", "<1>"):
        sql = sql.replace(hole, draw(st.sampled_from(inputs)))
    return sql


@dataclass(frozen=True)
class PipelineSpec:
    name: str
    sql: str
    materialization: str | None = None
    checks: tuple = ()
    sinks: tuple = ()
    tags: tuple = ()


@dataclass(frozen=True)
class ProjectSpec:
    sources: dict
    """Entity -> rows."""
    pipelines: tuple
    engine: dict
    caps: dict

    def with_engine(self, **settings):
        return replace(self, engine={**self.engine, **settings})

    def with_sql(self, name, sql):
        return replace(self, pipelines=tuple(replace(p, sql=sql) if p.name == name else p for p in self.pipelines))

    def files(self, shuffle=list):
        """The project's texts. `shuffle` orders the files, and the keys of every map whose order means nothing."""

        def mixed(value, key=None):
            if isinstance(value, dict) and key != "columns":
                return {name: mixed(value[name], name) for name in shuffle(list(value))}
            return dict(value) if isinstance(value, dict) else value

        def text(value):
            return yaml.safe_dump(mixed(value), sort_keys=False)

        entities = {name: {"read": {"columns": COLUMNS, "format": "csv"}} for name in self.sources}
        connections = {
            "raw": {"connector": "localfiles", "root": "data", "entities": entities},
            "lake": {"connector": "localfiles", "root": "out"},
        }
        for name, cap in self.caps.items():
            connections[name]["max_concurrency"] = cap
        files = {
            "project.yml": text({"name": "generated", "version": 1, "engine": self.engine}),
            "connections.yml": text(connections),
        }
        for pipeline in self.pipelines:
            options = ", ".join(shuffle(["strategy: 'replace'", "format: 'parquet'"]))
            sinks = ", ".join(f"{{{{ sink('lake', '{name}', {options}) }}}}" for name in pipeline.sinks)
            files[f"pipelines/{pipeline.name}.sql"] = (f"INSERT INTO [{sinks}]\n" if sinks else "") + pipeline.sql
            sidecar = {"pipeline": pipeline.name, "checks": list(pipeline.checks), "tags": list(pipeline.tags)}
            sidecar |= {"materialization": pipeline.materialization} if pipeline.materialization else {}
            files[f"pipelines/configs/{pipeline.name}.yml"] = text(sidecar)
        return {name: files[name] for name in shuffle(list(files))}

    def data(self):
        def cell(value):
            return "" if value is None else f'"{value}"'

        return {
            f"data/{name}.csv": "id,n,s\n" + "".join(",".join(map(cell, row)) + "\n" for row in rows)
            for name, rows in self.sources.items()
        }


_CHECKS = st.builds(
    lambda rule, on_fail: {**rule, "on_fail": on_fail},
    st.sampled_from([{"not_null": ["n"]}, {"unique": ["id"]}, {"row_count": {"min": 1}}]),
    st.sampled_from(["block", "block", "alarm", "warn"]),
)


@st.composite
def projects(draw, most_pipelines=6):
    sources = {f"e{number}": draw(ROWS) for number in range(draw(st.integers(1, 3)))}
    solid = [f"{{{{ source('raw', '{name}') }}}}" for name in sources]
    ephemeral, pipelines = [], []
    for number in range(draw(st.integers(1, most_pipelines))):
        name = f"p{number}"
        kind = draw(st.sampled_from([None, None, None, None, "table", "view", "ephemeral"]))
        if kind == "ephemeral":
            pipelines.append(PipelineSpec(name, draw(queries(solid)), kind))
            ephemeral.append(f"{{{{ ref('{name}') }}}}")
            continue
        # Plain chains are what the planner fuses, so they must be common.
        sql = draw(queries(solid + ephemeral) | st.just(f"select id, n, s from {solid[-1]}"))
        checks = draw(st.just([]) | st.lists(_CHECKS, max_size=2, unique_by=lambda check: next(iter(check))))
        sinks = tuple(f"{name}_{index}" for index in range(draw(st.integers(0, 2))))
        tags = draw(st.lists(st.sampled_from(["daily", "hourly"]), unique=True))
        pipelines.append(PipelineSpec(name, sql, kind, tuple(checks), sinks, tuple(tags)))
        solid.append(f"{{{{ ref('{name}') }}}}")
    caps = draw(st.just({}) | st.dictionaries(st.sampled_from(["raw", "lake"]), st.integers(1, 2)))
    return ProjectSpec(sources, tuple(pipelines), {"threads": draw(st.integers(1, 4))}, caps)
