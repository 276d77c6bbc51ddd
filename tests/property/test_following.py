"""A sink that follows its source gets, piece by piece, just what it would have got afterwards."""

from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pz_connectors.batches import pieces
from pz_pure.plan.plan import plan
from pz_shell.workbench.duck import open_in_memory
from tests.property.projects import EARLY_WRITER, PipelineSpec, ProjectSpec, queries
from tests.support import compiled

SOURCE = "{{ source('raw', 'e') }}"
ROW_WISE = [
    "select * from <0>",
    "select id, n, s, null as nothing from <0> -- the end",
    "select t.id, n + 1 as n, upper(s) as s, id, id + 1 from <0> as t where n is distinct from 1",
    "select id, n, s::enum('a', 'b') as s, 1.50 as d from <0>",
]


def followed(first, second):
    """Compares the two ways, and returns whether the plan allows the early one."""
    pipelines = (PipelineSpec("p", first), PipelineSpec("q", second, sinks=("out",)))
    spec = ProjectSpec({"e": []}, pipelines, {"force_universal": True}, {})
    planned = plan(compiled(spec.files(), spec=EARLY_WRITER).unwrap()).unwrap()
    if (follows := planned.steps["lake.out"].follows) is None:
        return False
    with closing(open_in_memory(Path())) as workbench, closing(workbench.session()) as session:
        rows = "SELECT i % 4 AS id, nullif(i % 5, 4) AS n, ['a', 'b', NULL][1 + i % 3] AS s FROM range(30) t(i)"
        session.create_table(follows.source, rows)
        early = [follows.sql(f"rowid // 7 = {piece}") for piece in range(5)]
        columns, found = session.columns(early[0]), [row for sql in early for row in session.rows(sql)]
        for name in "pq":
            session.create_table(name, planned.manifest.nodes[name].work.sql)
        assert (columns, found) == (session.columns("FROM staging.q"), session.rows("FROM staging.q"))
    return True


@given(queries([SOURCE]), queries(["{{ ref('p') }}"]) | st.just("from {{ ref('p') }}"))
def test_pieces_add_up_to_the_table(first, second):
    followed(first, second)


@pytest.mark.parametrize("sql", ROW_WISE)
def test_row_wise_pipelines_are_followed(sql):
    assert followed(sql.replace("<0>", SOURCE), "select * from {{ ref('p') }}")


@pytest.mark.parametrize("items", ["random()", "count(*)", "row_number() over ()", "staging.src_raw__e.id"])
def test_other_pipelines_are_not(items):
    assert not followed(f"select {items} from {SOURCE}", "select * from {{ ref('p') }}")


@given(st.lists(st.integers(0, 9)), st.integers(1, 9))
def test_batches_are_cut_into_pieces_of_the_size_asked_for(sizes, size):
    numbers = iter(range(sum(sizes)))
    batches = [pa.record_batch({"n": pa.array([next(numbers) for _ in range(rows)], "int64")}) for rows in sizes]
    found = [[n for batch in piece for n in batch["n"].to_pylist()] for piece in pieces(batches, lambda: size)]
    assert found == [list(range(sum(sizes)))[at : at + size] for at in range(0, sum(sizes) or 1, size)]
    assert len(list(pieces(batches, lambda: size))) == len(found)
