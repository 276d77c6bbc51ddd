"""Each edit of connections.yml that a client can ask for, from text to text."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Entry, Value, is_null
from pz_pure.mcp.credentials import literal_credentials
from pz_pure.mcp.holds import held, needs_review, with_holds
from pz_pure.mcp.rewriting import BOM, dropped_comment, rewritten
from pz_pure.mcp.spelling import written
from pz_pure.problems import Place, Problem, Problems, Refusal, suggest
from pz_pure.project.connections import FILE, NAME
from pz_pure.project.entities import check_entity_name
from pz_pure.project.yaml_text import parse_yaml
from pz_pure.spec import ConnectorSpec, Specs

_AT = Place(FILE)
Given: TypeAlias = Mapping[str, Value]
Change: TypeAlias = Callable[[Entries], Entries]
"""From all connections to all connections. Raises Refusal."""


class Edited(NamedTuple):
    text: str
    dropped_comment: bool
    dropped_options: tuple[str, ...]
    held: tuple[str, ...]
    """The connections that this edit leaves waiting for review."""


def bad_target(message: str, hint: str) -> Refusal:
    return Refusal(Code.BAD_TARGET, message, None, hint)


def _map(doc: Entries, key: str) -> Entries:
    entry = doc.find(key)
    return entry.value if entry and isinstance(entry.value, Entries) else Entries(_AT)


def _with(doc: Entries, key: str, value: Doc) -> Entries:
    entries = {each.key: each for each in doc.entries} | {key: Entry(_AT, key, value)}
    return Entries(doc.at, tuple(entries.values()))


def _written(options: Given) -> Entries:
    doc = written(dict(options), _AT)
    assert isinstance(doc, Entries)
    return doc


def _existing(doc: Entries, key: str, what: str, tool: str) -> Entries:
    if not doc.find(key):
        near = suggest(key, (each.key for each in doc.entries), "")
        raise bad_target(f"{what} is not in {FILE}", f"{near} {tool} adds it".lstrip())
    return _map(doc, key)


def _connection(doc: Entries, name: str) -> Entries:
    return _existing(doc, name, f"connection {name!r}", "pz_add_connection")


def _options(connector: str, options: Given) -> Entries:
    if options.get("connector", connector) != connector:
        raise bad_target("`connection` names another connector", "leave `connector` out of it")
    if not isinstance(options.get("entities", {}), dict):
        raise bad_target("`entities` is not an object", "leave it out, and use pz_add_entity")
    return _written({"connector": connector, **options})


def add_connection(name: str, connector: str, options: Given) -> Change:
    def change(doc: Entries) -> Entries:
        if not NAME.fullmatch(name) or "__" in name:
            raise bad_target(f"{name!r} is not a connection's name", "use letters, digits and single underscores")
        if same := next((each.key for each in doc.entries if each.key.lower() == name.lower()), None):
            raise bad_target(f"connection {same!r} exists", "change it with pz_update_connection")
        return _with(doc, name, _options(connector, options))

    return change


def update_connection(name: str, connector: str, options: Given) -> Change:
    """Its entities stay, apart from those that `options` gives anew."""

    def change(doc: Entries) -> Entries:
        kept, new = _connection(doc, name).only("entities"), _options(connector, options)
        for _, entity, body in _map(new, "entities").entries:
            kept = _with(kept, "entities", _with(_map(kept, "entities"), entity, body))
        return _with(doc, name, Entries(_AT, new.without("entities").entries + kept.entries))

    return change


def remove_connection(name: str) -> Change:
    def change(doc: Entries) -> Entries:
        _connection(doc, name)
        return doc.without(name)

    return change


def _of_entities(connection: str, change: Change) -> Change:
    def whole(doc: Entries) -> Entries:
        own = _connection(doc, connection)
        entities = change(_map(own, "entities"))
        return _with(doc, connection, _with(own, "entities", entities) if entities.entries else own.without("entities"))

    return whole


def _sides(read: Given | None, write: Given | None) -> Entries:
    return _written({side: dict(given) for side, given in (("read", read), ("write", write)) if given is not None})


def check_entity(entity: str) -> None:
    found: list[Problem] = []
    check_entity_name(entity, _AT, found)
    if found or re.search(r"[/\\]", entity):
        hint = "leave out slashes, empty parts and control characters; a file's place goes in `path`"
        raise bad_target(f"{entity!r} is not an entity's name", hint)


def add_entity(connection: str, entity: str, read: Given | None, write: Given | None) -> Change:
    def change(entities: Entries) -> Entries:
        check_entity(entity)
        if entities.find(entity):
            raise bad_target(f"entity {connection}.{entity} exists", "change it with pz_set_entity_options")
        return _with(entities, entity, _sides(read, write))

    return _of_entities(connection, change)


def set_entity_options(connection: str, entity: str, read: Given | None, write: Given | None) -> Change:
    def change(entities: Entries) -> Entries:
        _existing(entities, entity, f"entity {connection}.{entity}", "pz_add_entity")
        return _with(entities, entity, _sides(read, write))

    return _of_entities(connection, change)


def remove_entity(connection: str, entity: str) -> Change:
    def change(entities: Entries) -> Entries:
        _existing(entities, entity, f"entity {connection}.{entity}", "pz_add_entity")
        return entities.without(entity)

    return _of_entities(connection, change)


def declared(text: str) -> Result[Entries, Problems]:
    if isinstance(parsed := parse_yaml(FILE, text.removeprefix(BOM)), Failure):
        return Failure((parsed.failure(),))
    if isinstance(doc := parsed.unwrap(), Entries) or is_null(doc):
        return Success(doc if isinstance(doc, Entries) else Entries(_AT))
    return Failure((Problem(Code.BAD_YAML, f"{FILE} must be a map", doc.at, "ask the user to correct it"),))


def _spec(connection: Entries, specs: Specs) -> ConnectorSpec | None:
    entry = connection.find("connector")
    return specs.get(getattr(entry.value, "text", "")) if entry else None


def edit(text: str, change: Change, specs: Specs) -> Result[Edited, Problems]:
    def apply(before: Entries) -> Result[Edited, Problems]:
        try:
            after = change(before)
        except Refusal as refusal:
            return Failure((refusal.problem,))
        aimed, dropped = list[str](), list[str]()
        for name in (each.key for each in after.entries if each != before.find(each.key)):
            old, new = _map(before, name) if before.find(name) else None, _map(after, name)
            given = Entries(_AT, tuple(each for each in new.entries if not (old and each in old.entries)))
            if literals := literal_credentials(given, spec := _spec(new, specs)):
                return Failure(literals)
            aimed += [name] * needs_review(old, new, spec)
            dropped += (each.key for each in (old.entries if old else ()) if each.key != "entities")
            dropped = [key for key in dropped if not new.find(key)]
        if odd := [name for name in aimed if not NAME.fullmatch(name)]:
            return Failure((bad_target(f"{odd[0]!r} is not a connection's name", "ask the user to rename it").problem,))
        holds = {name for name in (*held(text), *aimed) if after.find(name)}
        bare = with_holds(text, holds & held(text))
        return rewritten(FILE, bare, after).map(
            lambda new: Edited(with_holds(new, holds), dropped_comment(bare, new), tuple(dropped), tuple(aimed))
        )

    return declared(text).bind(apply)
