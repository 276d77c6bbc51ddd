"""Whatever text pz is given, it answers with a value or a problem, and never raises."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from returns.result import Failure, Success

from pz_pure.columns.types import parse_type
from pz_pure.masking import Masker
from pz_pure.plan.plan import plan
from pz_pure.plan.selection import Selection, select, with_ancestors
from pz_pure.problems import Refusal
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


@pytest.mark.parametrize("line", ["auth: {type: bearer, token: ${TOKEN}}", "hosts: [${TOKEN}]"])
def test_a_bare_variable_in_a_flow_collection_is_told_to_take_quotes(line):
    (problem,) = compiled({"connections.yml": f"api:\n  {line}\n"}).failure()
    assert problem.hint.endswith('write "${TOKEN}"') and problem.at.line == 2
