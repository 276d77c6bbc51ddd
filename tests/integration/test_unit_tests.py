"""A sidecar's `tests:`, and `pz test --unit`."""

import json

import pytest

from pz_shell.api import unit_testing
from pz_shell.api.compiling import Workspace
from tests.support import compiled

TYPED = "columns: {id: 'bigint', name: 'varchar', amount: 'decimal(12,2)', day: 'date'}"
COPY = f"from {{{{ source('raw', 'e', {TYPED} ) }}}}"


def write(project, sql, *cases, sidecar=""):
    tests = "".join(f"  - {{name: case {number}, {case}}}\n" for number, case in enumerate(cases))
    return project.write({"pipelines/t.sql": sql, "pipelines/t.yml": f"pipeline: t\n{sidecar}tests:\n{tests}"})


def outcomes(project, sql, *cases, **more):
    """For each case, `ok` or the code of its problem."""
    result = unit_testing.test_units(Workspace(write(project, sql, *cases, **more).path))
    assert result.value_or(None), "\n".join(map(str, result.failure()))
    return " ".join(each.problems[0].code if each.problems else "ok" for each in result.unwrap().verdicts)


def test_the_sample_needs_no_data_or_credentials_and_leaves_nothing(sample):
    connections = (sample / "connections.yml").read_text().replace("root: data", "root: ${UNSET}")
    (sample.write({"connections.yml": connections}) / "data/orders.csv").unlink()
    before = sample.files(".")
    assert sample.pz("test", "--unit").stdout.splitlines() == [
        "ok order_totals: adds up each status",
        "unit tests: 1 passed, 0 failed",
    ]
    assert sample.files(".") == before and not (sample / ".pz").exists()
    nothing = sample.pz("test", "--unit", "--select", "tag:daily")
    assert "0 passed" in nothing.stdout and "no selected pipeline" in nothing.stderr
    assert "PZ0210" in sample.pz("test", "--unit", "--select", "nope", code=2).stderr


def test_a_failure_as_events(project):
    write(project, COPY, "given: {raw.e: [{id: 1}]}, expect: {partial: true, rows: [{id: 2}]}")
    case, summary = map(json.loads, project.pz("test", "--unit", "--log-format", "json", code=1).stdout.splitlines())
    assert (case["status"], case["errors"][0]["at"], summary["failed"]) == ("failed", "pipelines/t.yml:3", 1)
    assert case["diff"]["rows"] == [{"times": 1, "cells": ["1"]}, {"times": -1, "cells": ["2"]}]


@pytest.mark.parametrize(
    ("kind", "written", "text", "other"),
    [
        ("varchar", "NO", "NO", "false"),
        ("varchar", "007", "007", "7"),
        ("varchar", "1.10", "1.10", "1.1"),
        ("varchar", "''", "", "null"),
        ("varchar", "'NULL'", "NULL", "null"),
        ("decimal(38,20)", "0.12345678901234567891", "0.12345678901234567891", "0.1234567890123456789"),
        ("bigint", "9007199254740993", "9007199254740993", "9007199254740992"),
        ("double", "0.30000000000000004", "0.30000000000000004", "0.3"),
        ("date", "2026-03-01", "2026-03-01", "2026-01-03"),
        ("timestamp", "'2026-03-01T10:00:00+02:00'", "2026-03-01 08:00:00", "'2026-03-01 10:00'"),
        ("timestamptz", "'2026-03-01 10:00:00+02'", "2026-03-01 08:00:00+00", "'2026-03-01 10:00'"),
        ("interval", "1 month", "1 month", "30 days"),
        ("varchar[]", "[1.10, null]", "[1.10, NULL]", "[1.10, 'NULL']"),
        ("struct(a int, b varchar)", "{B: 007}", "{'a': NULL, 'b': 007}", "null"),
        ("json", "{a: [0.12345678901234567891]}", '{"a":[0.12345678901234567891]}', "{a: [0.12345678901234567892]}"),
    ],
)
def test_values_stay_exact(project, kind, written, text, other):
    sql = f"select v, v::varchar as text from {{{{ source('raw', 'e', columns: {{v: '{kind}'}} ) }}}}"
    cases = (
        f"given: {{raw.e: [{{v: {written}}}]}}, expect: [{{v: {v}, text: {json.dumps(text)}}}]"
        for v in (written, other)
    )
    assert outcomes(project, sql, *cases) == "ok PZ0746"


def test_nothing_passes_by_accident(project):
    given = "given: {raw.e: [{id: 1, amount: 2.56}]}"
    cases = {
        f"{given}, expect: [{{AMOUNT: 2.560, id: 1, day: null}}]": "ok",
        f"{given}, expect: {{rows: [{{id: 1}}], partial: true}}": "ok",
        f"{given}, expect: [{{id: 1}}]": "PZ0746",
        f"{given}, expect: [{{id: 1, amount: 2.555}}]": "PZ0706",
        f"{given}, expect: [{{id: 1.2, amount: 2.56}}]": "PZ0706",
        f"{given}, expect: [{{id: 1, amount: 2.56, day: ''}}]": "PZ0706",
        f"{given}, expect: [{{id: 1, amount: 2.56, nmae: null}}]": "PZ0745",
        f"{given}, expect: [{{id: 1, amount: 2.56}}, {{id: 1, amount: 2.56}}]": "PZ0746",
        f"{given}, expect: {{rows: [{{}}], partial: true}}": "PZ0745",
        f"{given}, expect: []": "PZ0746",
        "given: {raw.e: [{id: 1, amuont: 2}]}, expect: [{id: 1}]": "PZ0745",
        "given: {raw.e: [{id: '1,234'}]}, expect: [{id: 1234}]": "PZ0706",
        "given: {raw.e: {rows: [{id: 1}], columns: {id: varchar}}}, expect: [{id: 1}]": "PZ0745",
        "given: {raw.e: []}, expect: []": "PZ0745",
    }
    assert outcomes(project, COPY, *cases).split() == list(cases.values())


def test_a_collation_hides_no_difference_and_a_query_may_have_no_input(project):
    cases = "expect: [{v: a, n: null}]", "expect: [{v: A, n: null}]", "expect: [{v: a, n: 1}]"
    assert outcomes(project, "select 'a' collate nocase as v, null as n", *cases) == "ok PZ0746 PZ0746"


def test_types_with_no_contract(project):
    sql = "select typeof(v) as type, v::varchar as v from {{ source('raw', 'e') }}"
    types = {"1": "BIGINT", "'1'": "VARCHAR", "007": "VARCHAR", "NO": "VARCHAR", "true": "BOOLEAN", "1.5": "DOUBLE"}
    types |= {"0.12345678901234567891": "DECIMAL(38,20)", "2026-03-01": "DATE"}
    cases = [f"given: {{raw.e: [{{v: {v}}}]}}, expect: [{{v: {v}, type: '{kind}'}}]" for v, kind in types.items()]
    cases += ["given: {raw.e: {columns: {v: tinyint}, rows: [{}]}}, expect: [{type: TINYINT}]"]
    cases += ["given: {raw.e: [{w: 1}]}, expect: []", "given: {raw.e: [{v: [1]}]}, expect: []"]
    assert outcomes(project, sql, *cases) == "ok " * 9 + "PZ0401 PZ0745"


@pytest.mark.parametrize("materialization", ["table", "ephemeral"])
def test_a_parent_is_given_with_its_bound_types_or_computed(project, materialization):
    parent = f"select id, amount * 2 as twice {COPY}"
    own = "tests: [{name: own, given: {raw.e: [{amount: 1}]}, expect: [{twice: 2}]}]"
    project.write(
        {"pipelines/p.sql": parent, "pipelines/p.yml": f"pipeline: p\nmaterialization: {materialization}\n{own}"}
    )
    sql = "INSERT INTO {{ sink('lake', 'o') }} select id, twice::varchar as text from {{ ref('p') }}"
    inputs = ("p: [{twice: 3}]", "\"ref('p')\": [{twice: 3}]", "\"source('raw', 'e')\": [{amount: 1.5}]")
    cases = (f"given: {{{each}}}, expect: [{{text: '3.00'}}]" for each in inputs)
    assert outcomes(project, sql, *cases) == "ok ok ok ok" and not project.files("out")


def test_vars(project):
    project.append("project.yml", "vars: {least: 2}\n")
    sql = f"select id {COPY} where id between {{{{ var('least') }}}} and {{{{ var('most', 2) }}}}"
    given = "given: {raw.e: [{id: 1}, {id: 2}, {id: 3}]}"
    cases = f"{given}, expect: [{{id: 2}}]", f"{given}, vars: {{least: 3, most: 3}}, expect: [{{id: 3}}]"
    assert outcomes(project, sql, *cases) == "ok ok"
    output = project.pz("test", "--unit", "--vars", '{"least": 1}', code=1).stdout
    assert "FAIL t: case 0" in output and "ok t: case 1" in output


@pytest.mark.parametrize(
    ("condition", "watermark", "kept"),
    [
        ("id > W", "", "1 2 3 4 null"),
        ("id > W", ", watermark: 2", "3 4 null"),
        ("id >= W", ", watermark: 2", "2 3 4 null"),
        ("id > W - 2", ", watermark: 3", "2 3 4 null"),
        ("id > coalesce(W, 1) and id <= coalesce(W, 1) + 2", ", watermark: null", "2 3 null"),
    ],
)
def test_a_watermark_bounds_the_given_rows(project, condition, watermark, kept):
    def rows(ids):
        return "[" + ", ".join(f"{{id: {each}}}" for each in ids.split()) + "]"

    sql = f"{COPY} where " + condition.replace("W", "{{ watermark('raw', 'e') }}")
    case = f"given: {{raw.e: {{rows: {rows('1 2 3 4 null')}{watermark}}}}}, expect: {rows(kept)}"
    assert outcomes(project, sql, case, "given: {raw.e: {rows: [{}], watermark: 1.5}}, expect: []") == "ok PZ0745"


def test_csv_fixtures(project):
    files = {
        "plain": "name,amount,day\n007,1234.50,2026-04-13\n",
        "excel": "\ufeffOrders\r\n\r\nDay;Name;Amount\r\n13.04.2026;007;1.234,50\r\n;;\r\n",
        "export": "id,name,amount,day,unused\n,007,1234.5,2026-04-13,x\n",
        "unclear": "name,amount,day\n007,1234.50,04/05/2026\n",
        "typo": "nmae,amount,day\n007,1234.50,2026-04-13\n",
    }
    project.write({f"tests/{name}.csv": text for name, text in files.items()})
    cases = [f"given: {{raw.e: tests/{name}.csv}}, expect: tests/plain.csv" for name in (*files, "absent")]
    cases += [f"given: {{raw.e: tests/plain.csv}}, expect: tests/{name}.csv" for name in ("excel", "export")]
    cases += [
        "given: {raw.e: {csv: tests/unclear.csv, date_format: '%d/%m/%Y'}}, "
        'expect: "name,amount,day\\n007,1234.5,2026-05-04\\n"'
    ]
    assert outcomes(project, COPY, *cases) == "ok ok ok PZ0705 PZ0745 PZ0703 ok PZ0745 ok"


def test_values_from_the_environment_stay_out_of_a_diff(project):
    write(project, "select '{{ env('TOKEN') }}' as v", "expect: [{v: x}]")
    output = project.pz("test", "--unit", code=1, env={"TOKEN": "hunter22"}).stdout
    assert "${TOKEN}" in output and "hunter22" not in output


def test_tests_change_no_id_and_a_broken_one_stops_no_run(project):
    def ids(sidecar):
        manifest = compiled({"pipelines/t.sql": COPY, "pipelines/t.yml": f"pipeline: t\n{sidecar}"}).unwrap()
        return [node.id for node in manifest.nodes.values()]

    assert ids("") == ids("tests: [{name: a, given: {raw.e: [{id: 1}]}, expect: []}]")
    assert write(project, "select 1 as v", "expcet: []").run().statuses == {"t": "success"}
    assert "did you mean expect" in project.pz("test", "--unit", code=2).stderr


def test_a_column_with_no_value_and_no_type_suits_any_use(project):
    sql = "select coalesce(price, 0) * qty as total, upper(note) as note from {{ source('raw', 'e') }}"
    cases = {
        "given: {raw.e: [{price: null, qty: 2, note: null}]}, expect: [{total: 0}]": "ok",
        'given: {raw.e: "price,qty,note\\n,2,\\n"}, expect: [{total: 0}]': "ok",
        'given: {raw.e: "price,qty,note\\n,2,\\n"}, expect: [{total: null}]': "PZ0746",
        "given: {raw.e: {rows: [{qty: 2, note: null}], columns: {price: text}}}, expect: [{total: 0}]": "PZ0401",
    }
    assert outcomes(project, sql, *cases) == " ".join(cases.values())
