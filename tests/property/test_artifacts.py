import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pz_pure.artifacts.plan_json import plan_json
from pz_pure.artifacts.target import compiled_sql, manifest_json
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Check, Pipeline, SinkWrite
from pz_pure.plan.plan import plan
from pz_pure.plan.selection import with_ancestors
from tests.property.projects import projects
from tests.support import Project, compiled

COMMENTS = ["-- note\n", "/* a /* nested */ 'comment */", "-- {{ ref('absent') }} {% if %} it's\n", "\n\n\t", "  "]


def artifacts(files):
    manifest = compiled(files).unwrap()
    return manifest_json(manifest), plan_json(plan(manifest).unwrap()), compiled_sql(manifest)


def ids(spec):
    return {name: node.id for name, node in compiled(spec.files()).unwrap().nodes.items()}


@given(projects(), st.randoms(use_true_random=False))
def test_artifacts_do_not_depend_on_the_order_of_files_or_keys(spec, random):
    assert artifacts(spec.files(lambda items: random.sample(items, len(items)))) == artifacts(spec.files())


@settings(max_examples=6)
@given(projects(most_pipelines=10), st.integers(1, 1000))
def test_artifacts_do_not_depend_on_the_hash_seed_or_the_directory(spec, seed):
    def target(folder, hash_seed):
        with tempfile.TemporaryDirectory() as temporary:
            project = Project(Path(temporary, folder), spec.files())
            project.pz("plan", env={"PYTHONHASHSEED": str(hash_seed)})
            return {name: (project / f".pz/target/{name}").read_bytes() for name in project.files(".pz/target")}

    first = target("one", 0)
    assert "plan.json" in first
    assert target("another/place", seed) == first


@given(projects(), st.data())
def test_comments_and_layout_change_no_id(spec, data):
    pipeline = data.draw(st.sampled_from(spec.pipelines))
    before, middle, after = (data.draw(st.sampled_from(COMMENTS)) for _ in range(3))
    end = data.draw(st.sampled_from(["", ";", "; -- done"]))
    sql = before + pipeline.sql.replace(" from ", f" {middle} from\n", 1) + after + end
    assert ids(spec.with_sql(pipeline.name, sql)) == ids(spec)


@given(projects(), st.data())
def test_an_edit_changes_exactly_the_ids_at_and_below_it(spec, data):
    pipeline = data.draw(st.sampled_from(spec.pipelines))
    manifest = compiled(spec.files()).unwrap()
    edited = {
        name
        for name, node in manifest.nodes.items()
        if isinstance(node.work, Pipeline) and pipeline.name in (name, *(each.name for each in node.work.inlined))
    }
    after = compiled(spec.with_sql(pipeline.name, f"select * from ({pipeline.sql})").files()).unwrap().nodes
    assert {n for n, node in manifest.nodes.items() if node.fingerprint != after[n].fingerprint} == edited
    assert {n for n, node in manifest.nodes.items() if node.id != after[n].id} == reachable(
        edited, manifest.children.get
    )


@given(projects())
def test_parents_come_first_and_every_blocking_check_above_a_sink_gates_it(spec):
    manifest = compiled(spec.files()).unwrap()
    order = list(manifest.nodes)
    blocking = [n for n in manifest.nodes.values() if isinstance(n.work, Check) and n.work.check.on_fail == "block"]
    for node in manifest.nodes.values():
        assert all(order.index(parent) < order.index(node.name) for parent in node.parents)
        if isinstance(node.work, SinkWrite):
            above = with_ancestors(manifest, [node.work.pipeline])
            assert set(node.parents) == {node.work.pipeline, *(c.name for c in blocking if c.work.pipeline in above)}
