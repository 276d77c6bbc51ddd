import re
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from pz_pure.compile.manifest import Pipeline, SourceLoad
from pz_pure.plan.analysis import analyse
from pz_pure.plan.needs import of_plain_copy
from pz_pure.plan.plan import plan
from pz_pure.plan.pushdown import Pushdown
from pz_pure.run.landing import landing
from pz_pure.sqltext import literal
from pz_shell.workbench.duck import open_in_memory
from tests.property.projects import ONE_INPUT, TWO_INPUTS, PipelineSpec, ProjectSpec, projects
from tests.support import Project, compiled, query


def tables(spec, pushing):
    """Each pipeline's rows, with the sources landed from memory."""
    found = {}
    with closing(open_in_memory(Path.cwd())) as workbench:
        session = workbench.session()
        for name, step in plan(compiled(spec.files()).unwrap()).unwrap().steps.items():
            if isinstance(work := step.node.work, SourceLoad):
                cells = [["NULL" if v is None else literal(str(v)) for v in row] for row in spec.sources[work.entity]]
                rows = "".join(" UNION ALL SELECT {}::BIGINT, {}::BIGINT, {}".format(*row) for row in cells)
                sql = f"(SELECT 0::BIGINT AS id, 0::BIGINT AS n, '' AS s LIMIT 0){rows}"
                pushdown = step.pushdown if pushing else Pushdown()
                session.create_table(name, landing(sql, work.read.contract, work.read.contract, pushdown, False).sql)
            elif isinstance(work, Pipeline):
                session.create_table(name, work.sql)
                found[name] = session.rows(f"FROM staging.{name} ORDER BY ALL")
    return found


@settings(max_examples=max(400, settings().max_examples))
@given(projects(most_pipelines=2))
def test_pushdown_on_and_off_give_the_same_rows(spec):
    assert tables(spec, pushing=True) == tables(spec, pushing=False)


RICH = {
    "e0": [(0, None, None), (1, 1, "a"), (1, 2, "A"), (2, 3, "b"), (4, 0, "a")],
    "e1": [(0, 2, "a"), (1, None, "b"), (2, 3, None), (3, 1, "a")],
}


@pytest.mark.parametrize("shape", ONE_INPUT + TWO_INPUTS)
def test_every_shape_of_query_survives_the_filters_that_expose_a_wrong_push(shape):
    """Random rows seldom match across a join, and random filters seldom accept the NULLs that it pads with."""
    sql = shape.replace("<0>", "{{ source('raw', 'e0') }}").replace("<1>", "{{ source('raw', 'e1') }}")
    for test in ("{a}n is null", "{b}n is null", "{a}id > 0 and {b}s = 'a'"):
        holes = {
            "<p>": test.format(a="", b=""),
            "<a>": test.format(a="a.", b="a."),
            "<ab>": test.format(a="a.", b="b."),
        }
        filled = re.sub("<p>|<a>|<ab>", lambda hole, holes=holes: holes[hole[0]], sql)
        spec = ProjectSpec(RICH, (PipelineSpec("p", filled),), {}, {})
        assert tables(spec, pushing=True) == tables(spec, pushing=False)


def outcome(spec):
    with tempfile.TemporaryDirectory() as temporary:
        project = Project(Path(temporary), {**spec.files(), **spec.data()})
        run = project.run()
        for name, result in run.nodes.items():
            if result.status == "success" and isinstance(result.node.work, SourceLoad | Pipeline):
                event(f"staged as {result.work.staged_as}")
                assert query(f"SELECT count(*) FROM staging.{name}", run.staging) == [(result.work.rows,)]
        counts = {name: r.work.rows for name, r in run.nodes.items() if not isinstance(r.node.work, SourceLoad)}
        return run.statuses, counts, {n: query(f"FROM '{project / 'out' / n}' ORDER BY ALL") for n in project.files()}


@settings(max_examples=40)
@given(projects())
def test_skipped_copies_pushdown_and_the_arrow_tier_change_no_result(spec):
    plainest = outcome(spec.with_engine(pushdown=False, stage="always"))
    assert outcome(spec.with_engine(force_universal=True)) == plainest
    with patch("pz_pure.run.landing.LARGE_BYTES", 0), patch("pz_pure.run.dispatcher.LARGE_ROWS", 0):
        assert outcome(spec) == plainest


@given(
    st.lists(
        st.sampled_from(["select", "*", "FROM staging.T", "from staging.t", "-- c\n", "t", ",", "limit 1"]), max_size=4
    )
)
def test_the_shortcut_for_a_plain_copy_agrees_with_the_parser(words):
    for sql in (" ".join(words), "select * " + " ".join(words)):
        assert of_plain_copy(sql) in (None, analyse(sql))
    assert of_plain_copy("SELECT * -- all\nFROM staging.T") == analyse("from staging.t")
