"""A source waits for the sinks that write what it reads."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pz_connectors import localfiles, postgres, sqlite
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.project import compile_project
from pz_pure.plan.plan import plan
from pz_pure.project.load import load
from pz_pure.run import dispatcher
from pz_pure.run.messages import Commit, Finished, Prepared, Start
from pz_pure.run.results import Work
from tests.support import BASE

SPECS = {each.PLUGIN.spec.name: each.PLUGIN.spec for each in (localfiles, postgres, sqlite)}
CONNECTIONS = """
lake: {connector: localfiles, root: "${ROOT}/out"}
deeper: {connector: localfiles, root: "${ROOT}/out/t"}
elsewhere: {connector: localfiles, root: "${OTHER}/out"}
db: {connector: postgres, host: "${HOST}", database: a}
reader: {connector: postgres, host: "${HOST}", database: a, user: reader}
other: {connector: postgres, host: "${HOST}", database: ab}
file: {connector: sqlite, path: a.db}
copy: {connector: sqlite, path: b.db}
"""
REPLACE, APPEND = "'lake', 't', strategy: 'replace'", "'lake', 't'"


def planned(**pipelines):
    files = {f"pipelines/{name}.sql": sql for name, sql in pipelines.items()}
    project = load(BASE | files | {"connections.yml": CONNECTIONS}, SPECS, {}, {}).unwrap()
    return plan(compile_project(project, {}, RunConstants()).unwrap()).unwrap()


@pytest.mark.parametrize(
    ("sink", "source", "waits"),
    [
        ("'db', 't'", "'db', 't'", True),
        ("'db', 't'", "'reader', 'public.t'", True),
        ("'db', 't'", "'db', 't_old'", False),
        ("'db', 't'", "'other', 't'", False),
        ("'db', 'core.t'", "'db', 'q', query: 'select * from core.T'", True),
        ("'db', 'core.t'", "'db', 'q', query: 'select * from core.t_old'", False),
        ("'other', 't'", "'db', 'q', query: 'select * from t'", False),
        ("'file', 't'", "'file', 'T'", True),
        ("'file', 't'", "'file', 'q', query: 'select * from t'", True),
        ("'file', 't'", "'copy', 't'", False),
        (REPLACE, "'lake', 'e', path: 't/t.parquet'", True),
        (REPLACE, "'deeper', 't', format: 'parquet'", True),
        (REPLACE, "'elsewhere', 'e', path: 't/t.parquet'", False),
        (REPLACE, "'lake', 'e', path: '**/*.parquet'", True),
        (REPLACE, "'lake', 'e', path: '*.parquet'", False),
        (REPLACE, "'lake', 'e', path: 't/*.csv'", False),
        (REPLACE + ", partition_by: 'n'", "'lake', 'e', path: 't/n=1/*.parquet'", True),
        (REPLACE + ", partition_by: 'n', path: 't/{yyyy}'", "'lake', 'e', path: 't/202[0-9]/t.parquet'", True),
        (APPEND, "'lake', 'e', path: 't/t-*.parquet'", True),
        (APPEND, "'lake', 'e', path: 't/u*.parquet'", False),
        (APPEND, "'lake', 'e', path: 't/t.parquet'", False),
    ],
)
def test_a_source_waits_only_for_a_sink_at_its_place(sink, source, waits):
    whole = planned(w=f"INSERT INTO {{{{ sink({sink}) }}}} select 1 as n", r=f"from {{{{ source({source}) }}}}")
    assert [bool(step.after) for step in whole.steps.values() if step.node.kind == "SourceLoad"] == [waits]


@given(st.lists(st.integers(0, 5), min_size=1, max_size=5), st.data())
def test_copies_between_tables_all_end_and_read_after_the_write_unless_they_form_a_ring(read_by, data):
    copy = "INSERT INTO {{{{ sink('db', 't{}') }}}} from {{{{ source('db', 't{}') }}}}"
    whole = planned(**{f"p{table}": copy.format(table, read) for table, read in enumerate(read_by)})
    state, commands = dispatcher.begin(whole, frozenset(whole.steps))
    busy, history = [], []
    while not state.done:
        for command in commands:
            if isinstance(command, Start | Commit):
                writes = isinstance(command, Start) and command.node.startswith("db.")
                busy.append((Prepared if writes else Finished)(command.node, Work()))
                history.append(("start", command.node))
        assert busy, "the run is stuck"
        event = busy.pop(data.draw(st.integers(0, len(busy) - 1)))
        history += [("end", event.node)] * isinstance(event, Finished)
        state, commands = dispatcher.step(state, event)
    for table in {read for read in read_by if read < len(read_by)}:
        origins = [read_by[table]]
        while origins[-1] < len(read_by) and len(origins) <= len(read_by):
            origins.append(read_by[origins[-1]])
        if table not in origins:
            assert history.index(("end", f"db.t{table}")) < history.index(("start", f"src_db__t{table}"))
