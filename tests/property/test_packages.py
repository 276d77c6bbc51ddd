"""The lock file, the decisions of a restore, and the values that cross to a connector's process."""

import dataclasses
import json
import typing
from enum import Enum

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pz_connectors import abi
from pz_connectors.hosting.values import Decoder, Encoder
from pz_pure import document
from pz_pure.codes import Code
from pz_pure.document import Written
from pz_pure.hidden import hide, show
from pz_pure.problems import Place, Refusal
from pz_pure.project.packages import Package
from pz_pure.restore import pinning
from pz_pure.restore.lock import Pin, Release, entry_digest, environment_name, lock_json, read_lock
from pz_pure.restore.messages import last_lines
from pz_pure.run.policy import Transient

NAMES = st.sampled_from(["a", "b-c", "d2"])
HASHES = st.sampled_from([f"sha256:{digit * 64}" for digit in "0ab"])
RELEASES = st.builds(Release, st.sampled_from(["1.0", "2!3.0rc1+x"]), st.dictionaries(NAMES, HASHES, min_size=1))
PACKAGE = Package("p", "index", ">=1", Place("project.yml", 3))
PINS = st.builds(Pin, st.just(entry_digest(PACKAGE)), RELEASES, st.dictionaries(NAMES, RELEASES), st.none(), st.none())
OTHER_PINS = st.one_of(
    st.builds(lambda pin: pin._replace(own=Release("1", {}), commit="c" * 40), PINS),
    st.builds(lambda pin, content: pin._replace(own=Release("1", {}), content=content), PINS, HASHES),
)
LOCKS = st.dictionaries(NAMES, PINS | OTHER_PINS)
STAND_IN = pinning.Wheel("file:///pz.whl", "sha256:" + "f" * 64)


def backwards(mapping):
    return dict(reversed(mapping.items()))


@given(LOCKS)
def test_a_lock_reads_back_and_its_bytes_do_not_depend_on_order(lock):
    turned = {name: pin._replace(dependencies=backwards(pin.dependencies)) for name, pin in backwards(lock).items()}
    read = read_lock(text := lock_json(lock)).unwrap()
    assert read == lock and lock_json(turned) == text
    assert all(environment_name(n, read[n], "") == environment_name(n, turned[n], "") for n in lock)


@given(PINS | OTHER_PINS, st.sampled_from([" --index-url x", "\n-e .", ";", " @ x"]), st.data())
def test_an_edited_lock_puts_nothing_but_pins_before_pip(pin, extra, data):
    pieces = lock_json({"p": pin}).split('"')
    pieces[data.draw(st.sampled_from(range(1, len(pieces), 2)))] += json.dumps(extra)[1:-1]
    for each in read_lock('"'.join(pieces)).value_or({}).values():
        asked = pinning.requirements(PACKAGE, each, "pinned", STAND_IN, None) + pinning.constraints(each, "pinned")
        assert extra not in asked.partition("\n")[2] and extra not in (each.commit or "")


@given(PINS, PINS)
def test_any_change_to_a_pin_asks_for_another_environment(one, other):
    assert (environment_name("p", one, "py") == environment_name("p", other, "py")) == (one == other)
    assert environment_name("p", one, "py") != environment_name("p", one, "another")


@given(st.none() | PINS | OTHER_PINS, st.sampled_from([">=1", ">=2"]), st.booleans())
def test_only_a_package_that_a_restore_would_keep_may_be_used(pin, wanted, installed):
    package = PACKAGE._replace(wanted=wanted)
    kept = installed and pinning.mode_of(package, pin, False, False) == "pinned"
    assert (pinning.staleness(package, pin, None, installed) is None) == kept


@given(PINS)
def test_a_pinned_install_names_a_hash_for_everything(pin):
    asked = pinning.requirements(PACKAGE, pin, "pinned", STAND_IN, None) + pinning.constraints(pin, "pinned")
    lines = asked.splitlines()
    assert len(lines) == len(pin.dependencies) + 2 and all(" --hash=sha256:" in line for line in lines)


@given(PINS, PINS)
def test_adding_a_platform_never_drops_or_changes_a_hash(old, found):
    def held(release, earlier):
        return release._replace(version=(earlier or release).version)

    dependencies = {name: held(each, old.dependencies.get(name)) for name, each in found.dependencies.items()}
    found = found._replace(own=held(found.own, old.own), dependencies=dependencies)

    def hashes(pin):
        return {(n, *file) for n, each in {**pin.dependencies, "": pin.own}.items() for file in each.files.items()}

    both = hashes(old) | hashes(found)
    if len({each[:2] for each in both}) < len(both):
        with pytest.raises(Refusal):
            pinning.repinned(PACKAGE, found, old, "widen")
    else:
        assert hashes(pinning.repinned(PACKAGE, found, old, "widen")) == both


@given(st.lists(st.sampled_from(["", "a", "secret", "x" * 999, "\n"])), st.integers(1, 3))
def test_output_is_shortened_by_whole_lines(pieces, most):
    lines = "".join(pieces).split("\n")
    shown = [line.strip() for line in last_lines("".join(pieces), most).split("\n")[1:]]
    assert len(shown) <= most and set(shown) <= {*lines, "(a long line)"}


def crossed(value):
    functions = []
    encode = Encoder(lambda function: functions.append(function) or len(functions) - 1)
    text = json.dumps(encode(value))
    return Decoder(functions.__getitem__, encode.buffers)(json.loads(text))


def records_under(hint, seen):
    """The records and enums that a type mentions, at any depth."""
    is_enum = isinstance(hint, type) and issubclass(hint, Enum)
    if (is_enum or hasattr(hint, "_fields") or dataclasses.is_dataclass(hint)) and hint not in seen:
        seen.append(hint)
        parts = () if is_enum else typing.get_type_hints(hint, localns={**vars(document), "pa": pa}).values()
    else:
        parts = hint if isinstance(hint, list) else typing.get_args(hint)
    for part in parts:
        records_under(part, seen)
    return seen


RECORDS = records_under([each for each in vars(abi).values() if hasattr(each, "_fields")], [])
ATOMS = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.text(st.characters()), st.binary(), st.uuids()),
    *(st.decimals(), st.dates(), st.datetimes(), st.times(), st.timedeltas(), st.sampled_from(Code)),
    st.just(Written("1.10")),
)


def record_of(kind, parts):
    if issubclass(kind, Enum):
        return st.sampled_from(kind)
    return st.builds(kind, *[parts] * len(kind._fields if hasattr(kind, "_fields") else dataclasses.fields(kind)))


VALUES = st.recursive(
    ATOMS, lambda each: st.lists(each) | st.lists(each).map(tuple) | st.dictionaries(st.text(), each), max_leaves=4
)


@given(VALUES)
def test_a_plain_value_crosses_unchanged(value):
    assert repr(crossed(value)).replace(", fold=1", "") == repr(value).replace(", fold=1", "")


@pytest.mark.parametrize("kind", RECORDS, ids=lambda kind: kind.__name__)
@settings(max_examples=5)
@given(data=st.data())
def test_every_record_of_the_abi_crosses_unchanged(kind, data):
    value = data.draw(record_of(kind, st.integers() | st.text()))
    assert type(copy := crossed(value)) is kind and repr(copy) == repr(value)


def test_what_has_more_than_a_value_keeps_it():
    assert show(crossed(hide(["eu", 7], "${X}"))) == ["${X}"] * 2
    error = crossed(abi.ConnectorError(Code.BAD_OPTION, "why", "how", Transient(5)))
    assert (error.error, error.transient) == ((Code.BAD_OPTION, "why", "how"), Transient(5))
    batch = pa.record_batch({"d": pa.array(["a", None, "b"]).dictionary_encode(), "l": [[1], None, []]}).slice(1)
    stream = crossed(abi.Stream(batch.schema, iter([batch, batch])))
    assert stream.schema == batch.schema and list(stream.batches) == [batch, batch]


@pytest.mark.parametrize(
    "data",
    [
        ["record", "subprocess", "Popen", {}],
        ["record", "pz_pure.problems", "suggest", {}],
        ["record", "pz_pure.not_imported", "Thing", {}],
        ["pickle", ""],
        {"a": 1},
    ],
)
def test_nothing_but_the_abis_values_is_built(data):
    with pytest.raises((TypeError, KeyError, ValueError)):
        Decoder()(data)
