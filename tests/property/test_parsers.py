"""Whatever text pz is given, it answers with a value or a problem, and never raises."""

import re

import duckdb
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from returns.result import Failure, Success

from pz_pure.columns.types import parse_type
from pz_pure.masking import Masker
from pz_pure.plan.plan import plan
from pz_pure.plan.selection import Selection, select, with_ancestors
from pz_pure.problems import Refusal
from pz_pure.units import duration_ms, percentage, size_bytes
from pz_shell.store.variables import read_variables
from tests.property.projects import projects
from tests.support import compiled

PIECES = [*"{}[]():,'\"\n;-*&!|#", "{{", "}}", "{%", "%}", "--", "/*", " ", "  ", ": ", "- ", "null", "1", "$$", "${X}"]
PIECES += ["ref(", "source(", "sink(", "var(", "env(", "this", "'raw'", "columns", "if ", "for ", "select ", "<<", "é"]


def soup(pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join)


@settings(max_examples=max(500, settings().max_examples))
@given(projects(most_pipelines=3), soup(PIECES), st.data())
def test_a_damaged_project_gets_problems_with_a_place_and_a_next_step(spec, noise, data):
    files = spec.files()
    name = data.draw(st.sampled_from(sorted(files)))
    start = data.draw(st.integers(0, len(files[name])))
    files[name] = files[name][:start] + noise + files[name][start + data.draw(st.integers(0, 8)) :]
    result = compiled(files).bind(plan)
    for problem in result.failure() if isinstance(result, Failure) else ():
        assert problem.hint and problem.at.file in files and problem.at.line >= 1


@given(projects(), soup([*"+*, :", "p0", "p1", "tag:", "daily", "source:", "raw.e0", "lake.", "["]))
def test_a_selector_gives_nodes_or_problems(spec, selector):
    manifest = compiled(spec.files()).unwrap()
    result = select(manifest, Selection(selector=selector))
    if isinstance(result, Success):
        assert result.unwrap() and result.unwrap() <= with_ancestors(manifest, result.unwrap()) <= manifest.nodes.keys()
    else:
        assert {problem.code for problem in result.failure()} == {"PZ0210"}


@given(soup([*"()[],", " ", "int", "struct", "map", "decimal", "enum", "a ", '"b c" ', "'x'", "2", "99", "timestamp"]))
def test_a_type_is_refused_or_prints_as_itself(text):
    try:
        parsed = parse_type(text)
    except Refusal as refusal:
        assert refusal.problem.code == "PZ0368"
    else:
        assert parse_type(str(parsed)) == parsed


@given(st.text(min_size=6, alphabet="pa@s w/'\"\\%é9"), st.text(max_size=3, alphabet="user:"))
def test_no_encoding_of_a_secret_survives(secret, prefix):
    from base64 import b64encode
    from urllib.parse import quote, quote_plus

    mask = Masker([secret], {})
    for text in (
        secret,
        quote(secret),
        quote_plus(secret),
        repr(secret),
        b64encode((prefix + secret).encode()).decode(),
    ):
        assert "***" in mask(f"<{text}>") and text not in mask(f"<{text}>")


DUCKDB = duckdb.connect()
ODD_WORDS = ["1_0", "٣", "²", "+1", "-1", "0", "1.0", "1e1", "010", "38", "39", '"a""b"', "é", "'x'", "'it''s'", "''"]
TYPES = st.recursive(
    st.sampled_from(["int", "Double Precision", "timestamp with time zone", "varchar", "json", "time_ns"])
    | st.builds(
        "{}({})".format,
        st.sampled_from(["decimal", "varchar", "timestamp", "enum", "int"]),
        st.lists(st.sampled_from(ODD_WORDS), max_size=2).map(", ".join),
    ),
    lambda inner: (
        st.builds("{}[{}]".format, inner, st.sampled_from(["", *ODD_WORDS]))
        | st.builds("map({}, {})".format, inner, inner)
        | st.builds(
            "{}({} {}, b {})".format,
            st.sampled_from(["struct", "union"]),
            st.sampled_from(["a", "B", "select", '""', *ODD_WORDS]),
            inner,
            inner,
        )
    ),
    max_leaves=3,
)


@given(TYPES)
def test_an_accepted_type_is_the_one_that_duckdb_makes_of_it(text):
    try:
        parsed = parse_type(text)
    except Refusal:
        return
    assert parse_type(DUCKDB.execute(f"DESCRIBE SELECT NULL::{parsed}").fetchone()[1]) == parsed


@given(soup([*"0159.%- _\nbBkKmMgdhsi٣²", "ms", "GiB", "999999999"]))
def test_a_quantity_is_refused_or_is_a_plain_number_with_a_unit(text):
    for parse in (duration_ms, size_bytes, percentage):
        if (value := parse(text)) is not None:
            assert value >= 0 and re.fullmatch(r"[0-9.]+ ?[a-zA-Z%]*", text)


@given(st.integers(0, 10**6))
def test_units_agree_with_each_other(n):
    assert duration_ms(f"{n}d") == duration_ms(f"{24 * n}h") == 86_400 * duration_ms(f"{n}s") == 86_400_000 * n
    assert size_bytes(f"{n}GiB") == size_bytes(f"{1024 * n} mib") == n * 2**30 and size_bytes(f"{n}kB") == 1000 * n


WORDS = soup([*"a:,(){}[]'\"\\#%$;é\n ", "{{", "}}", "{%", "%}", "{#", "--", "/*", "*/", "$$", "1.50", "null", "if "])


@given(WORDS, st.sampled_from(["'", '"']), st.sampled_from([": ", "=", ":\n"]), st.sampled_from(["{}", "'x' || {}"]))
def test_a_text_argument_arrives_as_it_was_written(text, quote, sign, around):
    spelled = quote + re.sub(rf"[\\{quote}]", r"\\\g<0>", text) + quote
    call = f"{{{{ dict(k{sign}{{j: [{spelled}]}}).k.j[0] | literal }}}}"
    manifest = compiled({"pipelines/p.sql": f"select {around.format(call)} -- it's {{{{"}).unwrap()
    assert DUCKDB.execute(manifest.nodes["p"].work.sql).fetchone()[0] == "x" * (around != "{}") + text


ARGUMENTS = [*"()[]{}:,=.*|~-'\"", "**", "'raw'", "'e'", "path", "columns", "keys", "sync", "null", "1", "1.50", "true"]
ARGUMENTS += [
    " ",
    "'int'",
    "var('x', ",
    "env('A')",
    "this",
    "1e999",
    "'\\ud800'",
    "'\\x00'",
    "{1: 2}",
    "[]",
    "range(3)",
]


@given(
    st.sampled_from(
        [
            "from {{ source('raw', 'e', @) }}",
            "from {{ source('raw', 'e', path: @) }}",
            "from {{ source('raw', 'e', columns: {a: @}) }}",
            "from {{ source('raw', @) }}",
            "from {{ ref(@) }}",
            "select {{ var('x', @) | literal }}",
            "select {{ env(@) }}",
            "from {{ source('raw', 'e') }} where t > {{ watermark(@) }}",
            "INSERT INTO {{ sink('lake', @) }} select 1",
            "INSERT INTO {{ sink('lake', 'o', partition_by: @) }} select 1",
        ]
    ),
    st.lists(st.sampled_from(ARGUMENTS), max_size=4).map("".join),
)
@example("select {{ var('x', @) | literal }}", "1e999")
@example("from {{ ref(@) }}", "'\\ud83d\\ude00'")
def test_any_arguments_give_a_plan_or_problems(template, arguments):
    result = compiled({"pipelines/p.sql": template.replace("@", arguments)}, environ={"A": "b"}).bind(plan)
    for problem in result.failure() if isinstance(result, Failure) else ():
        assert problem.hint and problem.at.file == "pipelines/p.sql" and str(problem).encode()


@given(soup([*"A=b'\" #\n\r\t\\$\0é\ufeff", "export ", "KEY=", "hunter42", "${A}"]))
def test_a_variables_file_gives_values_or_a_line_and_is_never_quoted(tmp_path_factory, text):
    (folder := tmp_path_factory.getbasetemp() / "variables").mkdir(exist_ok=True)
    (folder / ".env").write_bytes(text.encode())
    result = read_variables(folder, "")
    for problem in result.failure() if isinstance(result, Failure) else ():
        assert 1 <= problem.at.line <= len(text.splitlines()) and "hunter42" not in str(problem)
    for name, value in result.value_or({}).items():
        assert name in text and "\0" not in name + value


@pytest.mark.parametrize("line", ["auth: {type: bearer, token: ${TOKEN}}", "hosts: [${TOKEN}]"])
def test_a_bare_variable_in_a_flow_collection_is_told_to_take_quotes(line):
    (problem,) = compiled({"connections.yml": f"api:\n  {line}\n"}).failure()
    assert problem.hint.endswith('write "${TOKEN}"') and problem.at.line == 2
