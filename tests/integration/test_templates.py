"""What templates render, and what stays out of artifacts."""

import pytest

from pz_pure.artifacts.target import compiled_sql
from pz_pure.project.settings import parse_vars
from tests.support import compiled

VARS = parse_vars('{"s": "it\'s", "l": ["a", 1, null], "n": -1, "big": 12345678901234567.89, "on": true}').unwrap()
MACROS = "{% macro cents(column, scale=100) %}({{ column }} * {{ scale }}){% endmacro %}\n"
MACROS += "{% macro up() %}{{ ref('up') }} /* {{ ref('absent') }} */{% endmacro %}"


def manifest(template, environ=None, **files):
    files = {"pipelines/p.sql": template, "pipelines/up.sql": "select 1", "macros/m.sql": MACROS, **files}
    return compiled(files, VARS, environ).unwrap()


@pytest.mark.parametrize(
    ("template", "sql"),
    [
        ("select {{ var('s') | literal }}", "select 'it''s'"),
        ("select 1 in ({{ var('l') | literal }})", "select 1 in ('a', 1, NULL)"),
        ("select 1 -{{ var('n') | literal }}", "select 1 -(-1)"),
        (
            "select {{ var('big') }}, {{ -12345678901234567.89 }}, {{ 1.50 }}",
            "select 12345678901234567.89, -12345678901234567.89, 1.50",
        ),
        ("select {{ var('on') }}, {{ var('absent', 5) }}, {{ null }}", "select true, 5, NULL"),
        ("select '{{ this }}'", "select 'staging.p'"),
        ("select {% for n in range(3) %}{{ n }}{{ ',' if not loop.last }}{% endfor %}", "select 0,1,2"),
        ("select {% if var('on') %}1{% else %}{{ ref('absent') }}{% endif %}", "select 1"),
        ("{% set end = 3 %}select {{ end }}, {{ cents('a', scale: 10) }}", "select 3, (a * 10)"),
        ("{% from 'macros/m.sql' import cents as c %}select {{ c('a') }}", "select (a * 100)"),
        ("from {{ up() }}", "from staging.up /* {{ ref('absent') }} */"),
        ("select '--', {{ 1 }} -- {{ ref('absent') }} {% if", "select '--', 1 -- {{ ref('absent') }} {% if"),
        ("-- a\nINSERT INTO {{ sink('lake',\n 'o',\n format='csv') }}\nselect ';'; -- b\n", "-- a\nselect ';' -- b"),
    ],
)
def test_rendering(template, sql):
    assert manifest(template).nodes["p"].work.sql == sql


@pytest.mark.parametrize(
    "consumer",
    ["from <e>", "-- c\nwith x as (from <e>) from x;", "WITH RECURSIVE x as (from <e>) from x", "(from <e>)"],
)
def test_an_ephemeral_is_inlined(project, consumer):
    project.write(
        {
            "pipelines/e.sql": "with y as (select 7 as n) from y; -- seven",
            "pipelines/p.sql": consumer.replace("<e>", "{{ ref('e') }}"),
        }
    )
    run = project.write({"pipelines/configs/e.yml": "pipeline: e\nmaterialization: ephemeral"}).run()
    assert (list(run.nodes), run.rows("p")) == (["p"], [("7",)])


@pytest.mark.parametrize(
    ("expression", "real"),
    [
        ("'{{ env('KEY') }}'", "'hunter42'"),
        ("{{ env('KEY') | literal }}", "'hunter42'"),
        ("{{ ('x' ~ env('KEY')) | upper }}", "XHUNTER42"),
        ("{{ env('KEY').replace('4', '5')[:7] }}", "hunter5"),
        ("{{ env('KEY')[6:] | int + 1 }}", "43"),
        ("{{ cents(env('KEY')) }}", "(hunter42 * 100)"),
        ("{% set k %} {{ env('KEY') }}{% endset %}{{ k | trim }}", "hunter42"),
        ("{% for part in env('KEY').split('4') %}{{ part }}{% endfor %}", "hunter2"),
        ("{{ [env('KEY')] | map('upper') | join }}", "HUNTER42"),
        ("{{ {k: env('KEY')} | tojson }}", '{"k": "hunter42"}'),
        ("{{ '%s' % env('KEY') }}", "hunter42"),
        ("{{ var('key') }}", "hunter42"),
        ("{{ {k: env('KEY')}.values() | join }}", "hunter42"),
    ],
)
def test_environment_values_run_but_stay_out_of_artifacts_and_ids(expression, real):
    settings = {"project.yml": "name: x\nversion: 1\nvars:\n  key: ${KEY}"}
    first, second = (manifest(f"select {expression}", {"KEY": key}, **settings) for key in ("hunter42", "castle41"))
    assert first.nodes["p"].work.sql == f"select {real}"
    assert compiled_sql(first) == compiled_sql(second) and first.nodes["p"].id == second.nodes["p"].id


def test_run_constants_reach_the_data(project):
    run = project.write(
        {"pipelines/p.sql": "select '{{ run_id }}' as id, '{{ run_started_at }}'::timestamptz <= now() as t"}
    ).run()
    assert run.rows("p") == [(run.outcome.run_id, "true")]
    assert run.outcome.run_id not in (project / ".pz/target/compiled/p.sql").read_text()


@pytest.mark.parametrize(
    ("first", "second"),
    [("1 << 2", "1 < < 2"), ("'a'\n'b'", "'a' 'b'"), ("'a b'", "'a  b'"), ("1e5", "1 e5"), ("$$--a$$", "$$--b$$")],
)
def test_layout_that_has_a_meaning_changes_the_id(first, second):
    assert manifest(f"select {first}").nodes["p"].id != manifest(f"select {second}").nodes["p"].id


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{{ 'a' * 10000000000 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'a'.zfill(10000000000) }}",
        "{{ '%9999999999d' % 1 }}",
        "{% set n = namespace(s='ab') %}{% for _ in range(60) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{% set n = namespace(s=[1]) %}{% for _ in range(60) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s }}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(50) }}",
    ],
)
def test_a_runaway_template_is_refused(template):
    assert [problem.code for problem in compiled({"pipelines/p.sql": f"select {template}"}).failure()] == ["PZ0701"]


def test_a_long_chain_compiles_and_runs(project):
    chain = {f"pipelines/p{n}.sql": f"select n + 1 as n from {{{{ ref('p{n - 1}') }}}}" for n in range(1, 3000)}
    assert project.write({"pipelines/p0.sql": "select 0 as n", **chain}).run().rows("p2999") == [("2999",)]
