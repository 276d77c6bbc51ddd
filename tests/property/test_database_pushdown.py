"""On real databases, a pushed filter or bound changes no result."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pz_connectors.abi import ReadRequest, SqlError
from pz_connectors.databases.options import table_of
from pz_connectors.databases.selecting import row_filter, wanted_fields
from pz_pure.plan.predicate import Combine, Compare, Constant
from pz_pure.plan.pushdown import Pushdown
from pz_pure.project.model import Read
from pz_pure.run.landing import landing
from pz_pure.state.marks import parse_mark
from pz_pure.state.slices import Bounds, Edge

TEXTS = ["", " ", "a", "A", "a ", "ab", "a_", "a%", "á", "B", "b", "~", "a\\", "o'k", "10", "9", "ß", "ss"]
NUMBERS = ["0", "1", "-1", "2.5", "0.1", "16777217", "9007199254740993", "9007199254740992", "0.30000000000000004"]
TIMES = [
    "2026-01-01",
    "2026-01-01 00:00:00",
    "2026-01-01 10:00:00",
    "2026-01-01 10:00:00.000001",
    "2026-01-02",
    "0001-01-01",
]
COLUMNS = {
    "n": ("bigint", ["0", "1", "-1", "9007199254740993", "9007199254740992"]),
    "d": ("decimal(9,2)", ["0.10", "2.50", "-1.00"]),
    "x": ("double precision", ["0.1", "2.5", "0.30000000000000004", "9007199254740992"]),
    "f": ("float(24)", ["0.1", "16777216"]),
    "t": ("varchar(9) {collation}", TEXTS),
    "c": ("char(3) {collation}", ["a", "A", "ab"]),
    "b": ("boolean", ["1", "0"]),
    "day": ("date", ["2026-01-01", "2026-01-02", "0001-01-01"]),
    "at": ("{moment}", TIMES),
}
SPELLING = {
    "postgres": {"collation": "COLLATE nocase", "moment": "timestamptz"},
    "mysql": {"collation": "COLLATE utf8mb4_general_ci", "moment": "datetime(6)"},
    "sqlite": {"collation": "COLLATE nocase", "moment": "timestamp"},
    "duckdb": {"collation": "COLLATE nocase", "moment": "timestamp"},
}
numbers = st.builds(Constant, st.just("number"), st.sampled_from(NUMBERS))
texts = st.builds(Constant, st.just("text"), st.sampled_from(TEXTS))
times = st.builds(
    Constant,
    st.sampled_from(["text", "DATE", "TIMESTAMP", "TIMESTAMPTZ"]),
    st.sampled_from([*TIMES, "2026-01-01 12:00:00+02", "2026-01-01 10:00:00.0000014"]),
)
booleans = st.builds(Constant, st.just("boolean"), st.sampled_from(["true", "false"]))
CONSTANTS = {**dict.fromkeys("ndxf", numbers), "t": texts, "c": texts, "b": booleans, "day": times, "at": times}


@st.composite
def comparisons(draw):
    column = draw(st.sampled_from([*COLUMNS, "t", "t", "at"]))
    operator = draw(st.sampled_from(["=", "<>", "<", "<=", ">", ">=", "IN", "IS NULL", *["LIKE"] * (column in "tc")]))
    count = {"IN": draw(st.integers(1, 3)), "IS NULL": 0}.get(operator, 1)
    return Compare(column, operator, tuple(draw(CONSTANTS[column]) for _ in range(count)))


predicates = st.recursive(
    comparisons(),
    lambda inner: (
        st.builds(Combine, st.sampled_from(["AND", "OR"]), st.tuples(inner, inner))
        | st.builds(Combine, st.just("NOT"), st.tuples(inner))
    ),
    max_leaves=3,
)


@st.composite
def bounds(draw):
    cursor = draw(st.sampled_from(["n", "d", "day", "at"]))
    marks = st.sampled_from([*TIMES, "2026-01-01 10:00:00.000000001"] if cursor in ("day", "at") else NUMBERS).map(
        parse_mark
    )
    edges = st.none() | st.builds(Edge, marks, st.booleans())
    return Bounds(
        cursor, draw(edges), draw(edges), draw(st.booleans()), draw(st.sampled_from([None, parse_mark(TIMES[2])]))
    )


def fill(db):
    if db.kind == "postgres":
        db("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
    columns = ", ".join(f'"{name}" {kind}' for name, (kind, _) in COLUMNS.items()).format(**SPELLING[db.kind])
    quoted = [["'" + value.replace("'", "''") + "'" for value in values] + ["NULL"] for _, values in COLUMNS.values()]
    rows = (", ".join([str(n), *(values[n % len(values)] for values in quoted)]) for n in range(60))
    db(f"CREATE TABLE e (id int, {columns})", f"INSERT INTO e VALUES {', '.join(f'({row})' for row in rows)}")


def test_pushdown_on_and_off_agree(db):
    fill(db)
    trial, pushed = db.trial(Path(tempfile.gettempdir())), []
    everything = ReadRequest("e", Read(None, trial.read_options("e")), native=False)
    with trial.context() as context, trial.context() as engine:
        whole = engine.sql.receive(trial.connector.read(everything, context))
        engine.sql.rows(f"CREATE TABLE whole AS {whole.sql}")
        with trial.connector.briefly(False) as link:
            dialect, fields = link.dialect, link.target(table_of("e", link.dialect.default_schema)).fields

        def ids(sql, request):
            staged = landing(sql, whole.columns, None, request.pushdown, False, request.bounds)
            return engine.sql.rows(f"SELECT id FROM ({staged.sql}) ORDER BY id")

        @settings(max_examples=max(150, settings().max_examples))
        @given(st.none() | predicates, st.none() | st.none() | bounds())
        def agree(predicate, within):
            request = everything._replace(pushdown=Pushdown(None, predicate), bounds=within)
            try:
                expected = ids("FROM whole", request)
            except SqlError:
                return
            pushed.append(row_filter(dialect, wanted_fields(fields, request, ""), request))
            with trial.context() as reading:
                assert ids(engine.sql.receive(trial.connector.read(request, reading)).sql, request) == expected, pushed[
                    -1
                ]

        agree()
    assert sum(map(bool, pushed)) > len(pushed) / 3
