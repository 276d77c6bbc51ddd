"""The comparison of two versions of a project, and of two versions of a sink's rows."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from pz_pure.artifacts.outline import Entry, outline_of, parse_manifest
from pz_pure.artifacts.target import manifest_json
from pz_pure.review.diff import rows
from pz_pure.review.diff.changes import Version
from pz_pure.review.diff.report import compare
from pz_pure.review.diff.sql_lines import sql_difference
from pz_pure.sqltext import meaning
from pz_shell.workbench.duck import open_in_memory
from tests.property.projects import ROWS, projects, queries
from tests.support import compiled


def version(spec):
    return Version(outline_of(compiled(spec.files()).unwrap()))


@st.composite
def pairs(draw):
    """Two unrelated projects, whose names overlap, or one and an edit of it."""
    spec = draw(projects())
    pipeline = draw(st.sampled_from(spec.pipelines))
    edits = [{"sql": draw(queries(["{{ source('raw', 'e0') }}"]))}, {"checks": ()}, {"sinks": ()}, {"tags": ("new",)}]
    edited = replace(pipeline, **draw(st.sampled_from(edits)))
    near = replace(spec, pipelines=tuple(edited if each is pipeline else each for each in spec.pipelines))
    return version(spec), version(draw(st.just(near) | projects()))


@given(projects())
def test_a_project_does_not_differ_from_itself_however_it_is_laid_out_or_saved(spec):
    noisy = spec
    for pipeline in spec.pipelines:
        noisy = noisy.with_sql(pipeline.name, "-- why\n" + pipeline.sql.replace(" from ", "\n  /* it's */ from   "))
    saved = Version(parse_manifest(manifest_json(compiled(spec.files()).unwrap())))
    assert saved == version(spec)
    assert compare(saved, version(spec)).is_empty and compare(saved, version(noisy)).is_empty


@given(pairs())
def test_exactly_the_nodes_whose_ids_differ_are_listed_and_each_change_says_what_it_is(pair):
    base, head = pair
    ids = [{name: entry.id for name, entry in side.outline.items()} for side in pair]
    nodes = compare(base, head).nodes
    assert sorted(node.name for node in nodes) == sorted({name for name, _ in ids[0].items() ^ ids[1].items()})
    for node in nodes:
        assert bool(node.sql or node.options) == (node.change != "downstream")
        assert (node.name in ids[0], node.name in ids[1]) == (node.change != "added", node.change != "removed")


@given(pairs())
def test_swapping_the_sides_swaps_added_and_removed(pair):
    swapped = {"added": "removed", "removed": "added"}
    there = {
        n.name: (swapped.get(n.change, n.change), [(o.name, o.after, o.before) for o in n.options])
        for n in compare(*pair).nodes
    }
    assert there == {node.name: (node.change, list(node.options)) for node in compare(*pair[::-1]).nodes}


def test_a_long_chain_with_a_source_a_check_and_a_sink_at_each_link_is_compared_in_time():
    def chain(mark, links=600):
        entries, checks = [], ()
        for n in range(links):
            rule, write = {"type": "not_null", "columns": ["id"], "on_fail": "block"}, {"pipeline": f"p{n}"}
            above, checks = (f"s{n}", *[f"p{n - 1}"] * bool(n)), (*checks, f"c{n}")
            entries += [
                Entry(f"s{n}", "source_load", "", "", (), "", {"sync": "feed"}),
                Entry(f"p{n}", "pipeline", mark, mark * (not n), above, "", {}, f"select {mark * (not n)}"),
                Entry(f"c{n}", "check", mark, "", (f"p{n}",), "", rule),
                Entry(f"t{n}", "sink_write", mark, "", (f"p{n}", *checks), "", write),
            ]
        return Version({entry.name: entry for entry in entries})

    before, after, began = chain("1"), chain("2"), time.process_time()
    assert len(compare(before, after).hazards) == 600 and time.process_time() - began < 10


LINES = st.lists(st.sampled_from(["select a,", "  b -- c", "/* x", "*/ from t", "'", "", "where a  = 1"]), max_size=6)


@given(LINES, LINES)
def test_sql_differs_in_some_line_just_if_it_differs_in_meaning(before, after):
    before, after = "\n".join(before), "\n".join(after)
    assert any(line[0] in "+-" for line in sql_difference(before, after)) == (meaning(before) != meaning(after))


@given(ROWS, ROWS, st.sampled_from([(), ("id",), ("S", "n")]))
def test_rows_are_counted_as_multisets_and_paired_by_key(before, after, keys):
    with closing(open_in_memory(Path())) as workbench, closing(workbench.session()) as session:

        def table(values, items):
            cells = [", ".join("NULL" if v is None else f"$${v}$$" for v in row) for row in [(0, 0, ""), *values]]
            sql = f"SELECT {items} FROM (VALUES ({'), ('.join(cells)})) t(id, n, s) OFFSET 1"
            return rows.Table(sql, session.columns(sql))

        old = table(before, "id::int AS id, n::decimal(5,2) AS n, s COLLATE nocase AS s, 1 AS gone")
        compared = rows.comparison(old, table(after, "s AS S, n::double AS n, id::int AS id"), [("absent",), keys])
        found = Counter(row[0] for row in session.rows(compared.sql))

    def by_key(surplus):
        return Counter(tuple(row[["id", "n", "s"].index(key.lower())] for key in keys) for row in surplus.elements())

    gone, new = by_key(Counter(before) - Counter(after)), by_key(Counter(after) - Counter(before))
    paired = (gone & new).total() if keys else 0
    assert found == Counter(added=new.total() - paired, removed=gone.total() - paired, changed=paired)


def test_a_double_that_prints_with_an_exponent_equals_its_decimal():
    with closing(open_in_memory(Path())) as workbench, closing(workbench.session()) as session:
        values = "['0.00001', '-0.0000125', '150000000000000000000', '-10000000000000000', '100', '0', '2.5', NULL]"
        sqls = (f"SELECT unnest({values})::{kind} AS n" for kind in ("double", "decimal(38,9)"))
        compared = rows.comparison(*(rows.Table(sql, session.columns(sql)) for sql in sqls), [])
        assert session.rows(compared.sql) == []
