"""A project as manifest.json holds it and `pz diff` compares it: plain values, with no secret or environment value."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from pz_pure.compile.endpoints import location
from pz_pure.compile.manifest import Check, Manifest, Node, Pipeline, SinkWrite, SourceLoad
from pz_pure.document import Value
from pz_pure.hidden import show
from pz_pure.options import Options, Schema, without_secrets
from pz_pure.project import connections
from pz_pure.project.model import NOW, WATERMARK, Capture, Connection, CustomSql, Incremental, Read

Settings: TypeAlias = Mapping[str, Value]
Columns: TypeAlias = Mapping[str, str | None]
"""Types by name, in order. None is a type that is not known."""


class Entry(NamedTuple):
    """A node. Its options are flat and leave out what is not set. They are None in a manifest that has only ids."""

    name: str
    kind: str
    id: str
    fingerprint: str
    parents: tuple[str, ...]
    file: str
    options: Settings | None
    sql: str | None = None
    contract: Columns | None = None

    def get(self, option: str) -> Any:
        return (self.options or {}).get(option)


Outline: TypeAlias = Mapping[str, Entry]
"""Parents first."""


def snake_kind(node: Node) -> str:
    return re.sub(r"\B([A-Z])", r"_\1", node.kind).lower()


def outline_of(manifest: Manifest) -> Outline:
    return {name: _entry(node, manifest) for name, node in manifest.nodes.items()}


def _entry(node: Node, manifest: Manifest) -> Entry:
    work, sql, contract = node.work, None, None
    home = manifest.nodes[work.pipeline].work if isinstance(work, Check) else work
    options: dict[str, Any]
    match work:
        case SourceLoad(read=read):
            options = _endpoint(work, manifest.connections[work.connection]) | _sync(read)
            if read.max_rejects is not None:
                options |= {"on_error": "quarantine", "max_rejects": read.max_rejects}
            contract = {column.name: str(column.type) for column in read.contract} if read.contract else None
        case Pipeline(origin=origin):
            sql, options = show(work.sql), {"materialization": origin.sidecar.materialization}
            options["quarantines"] = sorted(name for name, _ in work.sieves)
        case Check(pipeline, check):
            options = {"pipeline": pipeline, "type": check.type, **check.rule._asdict(), "on_fail": check.on_fail}
            options["max_rejects"] = check.max_rejects
            sql = options.pop("sql") if isinstance(check.rule, CustomSql) else None
        case SinkWrite(write=write):
            own = {key: value for key, value in write._asdict().items() if key not in ("options", "retry")}
            options = _endpoint(work, manifest.connections[work.connection]) | own | {"pipeline": work.pipeline}
    options = {key: value for key, value in show(options).items() if value is not None and value != []}
    file = home.origin.file if isinstance(home, Pipeline) else connections.FILE
    return Entry(node.name, snake_kind(node), node.id, node.fingerprint, node.parents, file, options, sql, contract)


def _public(options: Options, schema: Schema) -> Options:
    return replace(options, values=show(without_secrets(options, schema)))


def _endpoint(work: SourceLoad | SinkWrite, connection: Connection) -> dict[str, Any]:
    spec = connection.spec
    connection = replace(connection, options=_public(connection.options, spec.connection))
    if isinstance(work, SourceLoad):
        work = work._replace(read=work.read._replace(options=(own := _public(work.read.options, spec.read))))
    else:
        work = work._replace(write=work.write._replace(options=(own := _public(work.write.options, spec.write))))
    place = location(work, connection)
    where = ":".join(filter(None, (place.file, place.path))) if place else None
    shared = {f"connection.{key}": value for key, value in connection.options.values.items()}
    key = f"{work.connection}.{work.entity}"
    return {**own.values, **shared, "entity": key, "connector": spec.name, "location": where}


def _sync(read: Read) -> dict[str, Any]:
    match read.sync:
        case None:
            return {}
        case Incremental(cursor):
            return {"sync": "incremental", "sync.cursor": cursor, "sync.bounds": bounds_text(read.sync)}
        case Capture(slot):
            return {"sync": "cdc", "sync.slot": slot}
    return {"sync": "feed"}


def bounds_text(sync: Incremental) -> str:
    tests = (" ".join(f"{sync.cursor} {b.operator} {show(b.sql)}".split()) for b in sync.floors + sync.ceilings)
    return " and ".join(tests).replace(WATERMARK, "watermark").replace(NOW, "run_started_at")


def entry_json(entry: Entry, outline: Outline, tags: tuple[str, ...]) -> dict[str, object]:
    node = {"id": entry.id, "kind": entry.kind, "name": entry.name}
    links = {"dependsOn": [outline[parent].id for parent in entry.parents], "tags": tags, "file": entry.file}
    more = {"options": dict(sorted((entry.options or {}).items())), "sql": entry.sql, "columns": entry.contract}
    return {**node, **links, "fingerprint": entry.fingerprint} | {k: v for k, v in more.items() if v is not None}


def parse_manifest(text: str) -> Outline | None:
    """None if the text is not a manifest."""
    outline: dict[str, Entry] = {}
    names: dict[str, str] = {}
    try:
        for node in json.loads(text)["nodes"]:
            parents, texts = tuple(names[parent] for parent in node["dependsOn"]), ("name", "kind", "id", "fingerprint")
            name, kind, node_id, fingerprint = (str.__str__(node[key]) for key in texts)
            options, contract = (dict(node[key]) if key in node else None for key in ("options", "columns"))
            sql = str.__str__(node["sql"]) if "sql" in node else None
            outline[name] = Entry(name, kind, node_id, fingerprint, parents, node["file"], options, sql, contract)
            names[node_id] = name
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return outline
