"""Fingerprints and ids. A fingerprint hashes a node's own meaning; an id hashes that and its parents' ids."""

import json
from collections.abc import Iterable, Mapping
from hashlib import sha256

from pz_pure.compile.manifest import Check, Node, Pipeline, SinkWrite, SourceLoad
from pz_pure.hidden import show
from pz_pure.options import without_secrets
from pz_pure.project.model import Capture, CheckRule, Connection, CustomSql, Incremental
from pz_pure.sqltext import meaning

RECIPE = 1
"""Raise this whenever what goes into a hash changes."""
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def _digest(value: object) -> str:
    return sha256(_CANONICAL.encode([RECIPE, value]).encode()).hexdigest()[:16]


def _place(connection: Connection) -> object:
    return [connection.spec.name, without_secrets(connection.options, connection.spec.connection)]


def _rule(check: CheckRule) -> object:
    return meaning(check.rule.sql) if isinstance(check.rule, CustomSql) else check.rule


def _limit(max_rejects: int | None) -> list[object]:
    return [] if max_rejects is None else [{"max_rejects": max_rejects}]


def _meaning(node: Node, connections: Mapping[str, Connection]) -> object:
    match node.work:
        case SourceLoad(connection, entity, read):
            contract = read.contract and [[column.name, str(column.type)] for column in read.contract]
            sync: list[object] = [] if read.sync is None else ["files"]
            if isinstance(read.sync, Capture):
                sync = ["cdc", read.sync.slot]
            elif isinstance(read.sync, Incremental):
                sync = [
                    read.sync.cursor,
                    [(b.operator, meaning(show(b.sql))) for b in read.sync.floors + read.sync.ceilings],
                ]
            options = show(without_secrets(read.options, connections[connection].spec.read))
            return [_place(connections[connection]), entity, contract, options, *sync, *_limit(read.max_rejects)]
        case Pipeline(sql, origin, _, sieves):
            rules = ([check.type, _rule(check)] for _, check in sorted(sieves, key=lambda sieve: sieve[0]))
            return [meaning(show(sql)), origin.sidecar.materialization, *rules]
        case Check(_, check):
            return [check.type, _rule(check), check.on_fail, *_limit(check.max_rejects)]
        case SinkWrite(connection, entity, write):
            own: list[object] = [write.strategy, write.keys, write.partition_by, write.schema_policy]
            own += [write.order_by, write.duplicates == "fail", write.on_delete] if write.strategy == "merge" else []
            options = show(without_secrets(write.options, connections[connection].spec.write))
            return [_place(connections[connection]), entity, own, options]


def identify(ordered: Iterable[Node], connections: Mapping[str, Connection]) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for node in ordered:
        fingerprint = _digest([node.kind, node.name, _meaning(node, connections)])
        node_id = _digest([fingerprint, sorted(nodes[parent].id for parent in node.parents)])
        nodes[node.name] = node._replace(fingerprint=fingerprint, id=node_id)
    return nodes
