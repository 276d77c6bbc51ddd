"""connections.yml."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Entry, Scalar
from pz_pure.options import Option, Options, Schema, as_map, read_options
from pz_pure.problems import Problem, Problems, listed, suggest
from pz_pure.project.entities import check_entity_name, read_side, write_side
from pz_pure.project.model import Connection, Read, Write
from pz_pure.project.resilience import RETRY_BLOCK, read_rate_limit, read_retry
from pz_pure.project.settings import RETIRED_OUTPUTS
from pz_pure.project.variables import expand, missing, references
from pz_pure.spec import Capability, ConnectorSpec, Specs

FILE = "connections.yml"
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
CONNECTION = (
    Option("connector", "text", "the connector's name, such as localfiles", required=True, code=Code.BAD_YAML),
    Option("entities", "map", "each entity's `read` and `write` options", code=Code.BAD_YAML),
    Option("max_concurrency", "integer", "how many nodes use it at once", minimum=1, code=Code.BAD_CONCURRENCY),
    Option(
        "allow_unsigned_extensions", "text", "pz loads no DuckDB extensions", choices=("false",), code=Code.UNSUPPORTED
    ),
    RETRY_BLOCK,
    Option("rate_limit", "map", "paces the connector's requests", code=Code.MISPLACED_LIMIT),
)
_RESERVED = tuple(option.name for option in CONNECTION)
SIDES = (Option("read", "map", "options for source()"), Option("write", "map", "options for sink()"))


def read_connections(doc: Doc, specs: Specs, found: list[Problem]) -> dict[str, Connection | None]:
    connections: dict[str, Connection | None] = {}
    folded: dict[str, str] = {}
    for entry in as_map(doc, FILE, Code.BAD_YAML, found).entries:
        if entry.key == "outputs":
            found.append(Problem(RETIRED_OUTPUTS[0], "'outputs' is not a connection", entry.at, RETIRED_OUTPUTS[1]))
            continue
        if not NAME.fullmatch(entry.key) or "__" in entry.key:
            hint = "use letters, digits and single underscores, and do not start with a digit"
            found.append(Problem(Code.BAD_NAME, f"{entry.key!r} is not a valid connection name", entry.at, hint))
        if (first := folded.setdefault(entry.key.lower(), entry.key)) != entry.key:
            message = f"connections '{first}' and '{entry.key}' differ only in case"
            found.append(Problem(Code.DUPLICATE_NAME, message, entry.at, "rename one"))
        connections[entry.key] = _connection(entry, specs, found)
    return connections


def resolve(connection: Connection, environ: Mapping[str, str]) -> Result[Options, Problems]:
    """The connector's options, with their references filled in."""
    doc = connection.options.doc
    found = missing(doc, environ)
    expanded = expand(doc, environ)
    if found or not isinstance(expanded, Entries):
        return Failure(tuple(found))
    options = read_options(
        expanded, connection.spec.connection, f"connection {connection.name}", Code.BAD_OPTION, found
    )
    if connection.spec.review_connection and not found:
        found += (problem for problem in connection.spec.review_connection(options) if not problem.code.is_warning)
    return Failure(tuple(found)) if found else Success(options)


def _connection(entry: Entry, specs: Specs, found: list[Problem]) -> Connection | None:
    what = f"connection {entry.key}"
    doc = as_map(entry.value, what, Code.BAD_YAML, found)._replace(at=entry.at)
    own = read_options(doc.only(*_RESERVED), CONNECTION, what, Code.BAD_YAML, found)
    spec = _spec(own, specs, found)
    if spec is None:
        return None
    # The reserved keys join the schema here only so that a typo can be matched to one of them.
    schema = (*(option._replace(required=False) for option in CONNECTION), *spec.connection)
    theirs = doc.without(*_RESERVED)
    config = read_options(theirs, schema, what, Code.BAD_OPTION, found, spec.refused_in_connection, references=True)
    found += spec.review_connection(config) if spec.review_connection else ()
    retry, rate_limit = read_retry(own, None, found), read_rate_limit(own, found)
    if rate_limit and not spec.can(Capability.GATED_OPERATIONS):
        found.append(
            Problem(Code.CANNOT_PACE, f"connector {spec.name} makes no requests", own.at("rate_limit"), "remove it")
        )
    connection = Connection(entry.key, spec, config, own.integer("max_concurrency"), retry, rate_limit)
    reads: dict[str, Read] = {}
    writes: dict[str, Write] = {}
    for entity in own.section("entities").entries:
        name = f"{entry.key}.{entity.key}"
        check_entity_name(entity.key, entity.at, found)
        for variable, at in references(entity.value):
            hint = "put the variable in the connection's own options, or pass the option at the call with env()"
            found.append(Problem(Code.LITERAL_VARIABLE, f"${{{variable}}} is not expanded under entities", at, hint))
        body = as_map(entity.value, f"entity {name}", Code.BAD_YAML, found)
        sides = read_options(body, SIDES, f"entity {name}", Code.BAD_YAML, found)
        if (read := sides.section("read")._replace(at=sides.at("read"))).entries:
            reads[entity.key] = read_side(read, name, entity.key, connection, found)
        if (write := sides.section("write")._replace(at=sides.at("write"))).entries:
            writes[entity.key] = write_side(write, name, entity.key, connection, found)
    return replace(connection, reads=reads, writes=writes)


def _spec(own: Options, specs: Specs, found: list[Problem]) -> ConnectorSpec | None:
    name, at = own.text("connector"), own.at("connector")
    if name is None:
        return None
    spec = specs.get(name)
    if spec is None:
        hint = suggest(name, specs, f"install its package beside pz, or use one of: {listed(sorted(specs))}")
        if name in list(specs):
            hint = "it is installed but fails to import; `pz connectors` shows why"
        found.append(Problem(Code.CONNECTOR_MISSING, f"connector '{name}' is not available", at, hint))
    elif claimed := [option.name for option in spec.connection if option.name in _RESERVED]:
        message = f"connector {name} claims the reserved key '{claimed[0]}'"
        found.append(Problem(Code.RESERVED_KEY, message, at, "ask the connector's author to rename it"))
        return None
    return spec


def secrets_in(options: Options, schema: Schema) -> list[str]:
    """The values of the secret keys, at any depth."""

    def texts(doc: Doc, keys: str) -> list[str]:
        if isinstance(doc, Scalar):
            return [] if keys else [doc.text]
        if isinstance(doc, Entries):
            return [text for e in doc.entries for text in texts(e.value, "" if re.search(keys, e.key) else keys)]
        return [text for item in doc.items for text in texts(item, keys)]

    secret = (option for option in schema if option.secret)
    return [
        text for o in secret for entry in options.doc.only(o.name).entries for text in texts(entry.value, o.secret_keys)
    ]


def to_mask(
    resolved: Sequence[tuple[Connection, Options]], environ: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The connections' secrets, and the variables that they use."""
    secrets = [secret for each, options in resolved for secret in secrets_in(options, each.spec.connection)]
    return secrets, {name: environ[name] for each, _ in resolved for name, _ in references(each.options.doc)}
