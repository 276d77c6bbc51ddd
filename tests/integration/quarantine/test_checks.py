"""`on_fail: quarantine`, and `rejects()`."""

import json

import pytest

from tests.quarantine import ON, counts, stored
from tests.support import compiled

DATA = "id,status,amount\n1,new,5\n,new,5\n3,odd,-1\n4,,1\n5,new,1\n5,paid,2\n7,paid,-2\n"
CHECKS = [
    "not_null: [id]",
    "unique: [id]",
    "accepted_values: {column: status, values: [new, paid]}",
    "custom_sql: {name: positive, sql: \"select id, 'why' as why from staging.t where amount < 0\"}",
]


def sidecar(checks, more=""):
    lines = "".join(f"  - {{{check}{', on_fail: quarantine' * ('on_fail' not in check)}}}\n" for check in checks)
    return {"pipelines/configs/t.yml": f"pipeline: t\n{more}\nchecks:\n{lines}"}


@pytest.fixture
def checked(project):
    return project.write(
        {
            "data/e.csv": DATA,
            "pipelines/t.sql": "select * from {{ source('raw', 'e') }}",
            "pipelines/u.sql": "INSERT INTO {{ sink('lake', 'o', strategy: 'replace') }} select * from {{ ref('t') }}",
            "pipelines/r.sql": "INSERT INTO {{ sink('lake', 'bad') }} select * from {{ rejects('t') }}",
            **sidecar(CHECKS),
        }
    )


def test_several_checks_reject_each_row_once(checked):
    run = checked.write(sidecar([*CHECKS, "row_count: {max: 2}, on_fail: block"])).run()
    assert counts(run, "t") == (2, 5) and checked.written("o") == [1, 4]
    reasons = {reject.record: reject.reason for reject in stored(checked, "t")}
    assert reasons['{"id":3,"status":"odd","amount":-1}'] == "check_t_accepted_values_status, check_t_positive"
    assert checked.written("bad", "record") == sorted(reasons) and len(reasons) == 5
    assert [run.nodes[f"check_t_{name}"].work.rows for name in ("not_null_id", "unique_id", "positive")] == [1, 2, 2]


@pytest.mark.parametrize(
    ("check", "error"),
    [
        ("unique: [id], max_rejects: 1", "PZ0762: unique on t: 2 violation(s)"),
        ("custom_sql: {name: c, sql: from staging.t}", "all 7 row(s)"),
        ("custom_sql: {name: c, sql: select id + 100 as id from staging.t where id = 1}", "PZ0761"),
        ("custom_sql: {name: c, sql: select 1 as one}", "PZ0761"),
        ("not_null: [nope]", "check_t_not_null_nope: Binder Error"),
    ],
)
def test_what_still_blocks_the_sinks(checked, check, error):
    assert error in checked.write(sidecar([check])).run().error() and not checked.files() and not stored(checked, "t")


def test_a_view_above_keeps_its_true_count(checked):
    checked.write({"data/e.csv": "id\n" + "".join(f"{n}\n" for n in range(120_000)), **sidecar(["not_null: [id]"])})
    checked.write({"pipelines/s.sql": "select id from {{ source('raw', 'e') }}"})
    run = checked.sql("select nullif(id, 7) as id from {{ ref('s') }}")
    assert run.nodes["s"].work.staged_as == "view" and counts(run, "s")[0] == 120_000
    assert counts(run, "t") == (119_999, 1)


def test_a_retry_stores_the_same_rejects_once(checked):
    checked.write({"out": "a file"}).run()
    (checked / "out").unlink()
    assert counts(checked.retry(), "t") == (2, 5) and len(stored(checked, "t")) == 5 == len(
        checked.written("bad", "node")
    )


def test_other_verbs_leave_the_rows_out_and_store_nothing(checked):
    case = "tests: [{name: n, given: {raw.e: [{id: 1, status: new, amount: 1}, {id: 2, status: x, amount: 1}]}, expect: %s}]"
    checked.write(sidecar(CHECKS, case % "[{id: 1, status: new, amount: 1}]"))
    checked.write({"pipelines/configs/r.yml": "pipeline: r\n" + case % "{partial: true, rows: [{node: t}]}"})
    assert "2 passed" in checked.pz("test", "--unit").stdout
    assert "7 read = 2 passed + 5 rejected" in checked.pz("test").stdout
    for name, rows in (("u", 2), ("r", 5)):
        assert len(json.loads(checked.pz("preview", name, "--fresh", "--json").stdout)["rows"]) == rows
    checked.pz("lineage"), checked.pz("docs")
    assert not (checked / ".pz/rejects").exists()


SOURCE = "select * from {{ source('raw', 'e', %s) }}"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (sidecar(["row_count: {min: 1}"]), "no row to quarantine"),
        (sidecar(["unique: [id]"], "materialization: view"), "out of a view"),
        (sidecar(["unique: [id], on_fail: warn, max_rejects: 1"]), "no effect"),
        ({"pipelines/t.sql": SOURCE % "max_rejects: 3"}, "no effect"),
        ({"pipelines/t.sql": SOURCE % f"{ON}, max_rejects: -1"}, "at least 0"),
        ({"pipelines/r.sql": "from {{ rejects('t') }}"}, "rejects no rows"),
        ({"pipelines/r.sql": "from {{ rejects('raw', 'e') }}"}, "rejects no rows"),
        ({"pipelines/r.sql": "from {{ rejects('raw', 'f') }}"}, "neither a pipeline nor a source"),
        ({"pipelines/t.sql": "from {{ rejects('t') }}", **sidecar(["unique: [id]"])}, "cycle"),
    ],
)
def test_mistakes(files, message):
    (error,) = (p for p in compiled({"pipelines/t.sql": SOURCE % "", **files}).failure() if not p.code.is_warning)
    assert message in error.message and error.at


def test_a_macro_named_rejects_still_works():
    files = {
        "macros/m.sql": "{% macro rejects(n) %}{{ n }}{% endmacro %}",
        "pipelines/t.sql": "select {{ rejects(1) }}",
    }
    assert compiled(files).unwrap().nodes["t"].work.sql == "select 1"


def test_a_check_quarantines_only_by_tables_above_its_pipeline(checked):
    orphans = "custom_sql: {name: c, sql: from staging.t anti join staging.Known using (id)}"
    checked.write({"pipelines/known.sql": "select 1 as id", **sidecar([orphans])})
    said = checked.pz("validate", code=2).stderr
    assert "PZ0761: this check quarantines by staging.known" in said and "t.yml:4" in said
    joined = "select e.* from {{ source('raw', 'e') }} e left join {{ ref('known') }} using (id)"
    assert counts(checked.write({"pipelines/t.sql": joined}).run(), "t") == (1, 6)
