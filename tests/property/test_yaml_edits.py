"""Edits of connections.yml mean what was asked, and leave the rest of the text alone."""

import yaml
from hypothesis import given
from hypothesis import strategies as st

from pz_pure.document import value_of
from pz_pure.mcp import connection_edits as edits
from pz_pure.mcp.holds import held
from pz_pure.mcp.rewriting import BOM, rewritten
from pz_pure.mcp.spans import comments
from pz_pure.mcp.spelling import written
from pz_pure.problems import Place

AWKWARD = [
    "",
    "no",
    "007",
    "1.5",
    "null",
    "a: b",
    "a #b",
    "${X}",
    "<<",
    "*a",
    "é😀",
    "a\nb",
    " a",
    "'",
    '"',
    "-",
    "a,b",
    "?",
]
texts = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), max_size=4)
keys = st.sampled_from(["a", "b", "c", "columns", "no", "a b", "<<", "é😀"])
atoms = st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from([0.5, 1e-7, 1e22]) | texts
values = st.recursive(
    atoms, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3), max_leaves=6
)
maps = st.dictionaries(keys, values, max_size=3)
plain = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["x", "é😀", 1, [1, 2], {"a": "y"}]), max_size=3)


@st.composite
def files(draw):
    """As people lay them out: any indent, flow or block, anchors, comments, CRLF, a BOM, no last line break."""
    shared, document = draw(plain), {}
    for name in ("one", "two", "three")[: draw(st.integers(1, 3))]:
        entities = {entity: {"read": draw(st.just(shared) | plain)} for entity in draw(st.sampled_from(["e", "ef"]))}
        document[name] = {"connector": "localfiles", **draw(plain), "entities": entities}
    style = {"indent": draw(st.integers(2, 4)), "default_flow_style": draw(st.sampled_from([False, None, True]))}
    dumped = yaml.safe_dump(
        document, sort_keys=False, allow_unicode=True, width=draw(st.sampled_from([30, 999])), **style
    )
    remarks = st.sampled_from(["", "", "  # beside {}", "\n# below {}", "\n"])
    text = "# top\n" + "\n".join(line + draw(remarks).format(n) for n, line in enumerate(dumped.splitlines()))
    text = (text + draw(st.sampled_from(["\n", ""]))).replace("\n", draw(st.sampled_from(["\n", "\r\n"])))
    return draw(st.sampled_from(["", BOM])) + text


def meant(text):
    return value_of(edits.declared(text).unwrap())


def edited(text, change):
    return edits.edit(text, change, {}).unwrap()


def survives_in(old, new):
    rest = iter(new)
    return all(character in rest for character in old)


@given(files(), maps)
def test_any_text_can_be_made_to_mean_anything(text, wanted):
    new = rewritten("f", text, written(wanted, Place("f"))).unwrap()
    assert meant(new) == wanted and new.startswith(BOM) == text.startswith(BOM)
    assert "\r" not in text or "\n" not in new.replace("\r\n", "")


@given(files())
def test_asking_for_what_is_there_changes_no_byte(text):
    options = {key: value for key, value in meant(text)["one"].items() if key != "entities"}
    assert edited(text, edits.update_connection("one", "localfiles", options)).text == text


@given(files(), maps)
def test_adding_only_inserts_and_removing_undoes_it(text, read):
    expected, added = meant(text), edited(text, edits.add_entity("one", "new", read, None))
    expected["one"]["entities"]["new"] = {"read": read}
    assert meant(added.text) == expected and survives_in(text, added.text) and not added.dropped_comment
    assert edited(added.text, edits.remove_entity("one", "new")).text == text


@given(files(), plain)
def test_setting_options_changes_no_other_entity_and_owns_up_to_lost_comments(text, read):
    expected, new = meant(text), edited(text, edits.set_entity_options("one", "e", read, None))
    expected["one"]["entities"]["e"] = {"read": read}
    assert meant(new.text) == expected
    assert new.dropped_comment == (comments(new.text.removeprefix(BOM)) != comments(text.removeprefix(BOM)))
    if "&" not in text and (start := text.find("\ntwo:")) > 0:
        assert new.text.endswith(text[start:])


@given(files(), plain)
def test_an_update_keeps_the_entities_and_its_hold_outlasts_other_edits(text, options):
    expected, new = meant(text), edited(text, edits.update_connection("one", "postgres", options)).text
    expected["one"] = {"connector": "postgres", **options, "entities": expected["one"]["entities"]}
    assert meant(new) == expected
    assert held(edited(new, edits.remove_entity("one", "e")).text) == {"one"}
    assert held(edited(new, edits.remove_connection("one")).text) == set()


def test_an_edit_under_an_anchor_leaves_its_users_as_they_were():
    text = (
        "one: &base\n  connector: localfiles\n  entities: {e: {read: {a: 1}}}\ntwo:\n  <<: *base  # same\n  root: x\n"
    )
    for change in (edits.set_entity_options("one", "e", {"a": 2}, None), edits.remove_connection("one")):
        assert meant(edited(text, change).text)["two"] == meant(text)["two"]
