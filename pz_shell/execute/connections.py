"""Resolves connections' variables, and opens each connector when it is first needed."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from returns.methods import partition
from returns.result import Failure, Result, Success

from pz_connectors.abi import Connector, Plugin
from pz_connectors.registry import HostedSpec, Registry
from pz_pure.codes import Code
from pz_pure.compile.endpoints import location, own_secrets, two_writers
from pz_pure.compile.manifest import Manifest, SinkWrite
from pz_pure.masking import Masker
from pz_pure.options import Options
from pz_pure.problems import Problem, Problems, in_order
from pz_pure.project.connections import resolve, to_mask
from pz_pure.project.model import Connection
from pz_pure.run.resume import target_digest
from pz_pure.spec import Capability, ConnectorSpec, Driver


class Connections(NamedTuple):
    connectors: Mapping[str, Callable[[], Connector]]
    mask: Masker
    options: Mapping[str, Options]
    targets: Mapping[str, str]
    """A digest of where each sink on these connections writes, with variables and links resolved."""


def connections_for(
    manifest: Manifest, names: Iterable[str], registry: Registry, project: Path, environ: Mapping[str, str]
) -> Result[Connections, Problems]:
    used = [manifest.connections[name] for name in sorted(set(names))]
    resolved, failures = partition(resolve(connection, environ) for connection in used)
    failures += [(problem,) for connection in used if (problem := missing_driver(connection))]
    if failures:
        return Failure(in_order(problem for problems in failures for problem in problems))
    pairs = list(zip(used, resolved, strict=True))
    secrets, variables = to_mask(pairs, environ)
    secrets += (secret for node in manifest.nodes.values() for secret in own_secrets(node.work, manifest.connections))
    connectors = {c.name: _opener(registry.plugin_of(c.spec), options, project) for c, options in pairs}
    by_name = {connection.name: options for connection, options in pairs}
    sinks = {
        name: n.work for name, n in manifest.nodes.items() if isinstance(n.work, SinkWrite) and n.connection in by_name
    }
    targets = {name: _target(name, sink, manifest, by_name[sink.connection], project) for name, sink in sinks.items()}
    if clashes := two_writers(sinks, targets):
        return Failure(in_order(clashes))
    mask = Masker(secrets, {**manifest.variables, **variables}, manifest.nodes)
    return Success(
        Connections(connectors, mask, by_name, {name: target_digest(target) for name, target in targets.items()})
    )


def close_hosted(manifest: Manifest) -> None:
    """Ends the processes of restored connectors now. Otherwise they end once nothing refers to the manifest."""
    for connection in manifest.connections.values():
        if isinstance(connection.spec, HostedSpec):
            connection.spec.close()


def missing_modules(spec: ConnectorSpec) -> Driver | None:
    return spec.driver if spec.driver and not all(map(find_spec, spec.driver.modules)) else None


def missing_driver(connection: Connection) -> Problem | None:
    if (driver := missing_modules(connection.spec)) is None:
        return None
    message = f"connection {connection.name} needs the driver of connector {connection.spec.name}"
    return Problem(Code.CONNECTOR_MISSING, message, connection.options.doc.at, f"pip install '{driver.requirement}'")


def _target(name: str, sink: SinkWrite, manifest: Manifest, options: Options, project: Path) -> str:
    connection = replace(manifest.connections[sink.connection], options=options)
    if (place := location(sink, connection)) is None:
        return name
    if place.file:
        return f"{os.path.realpath(project / os.path.expanduser(place.file))}:{place.path}"
    local = connection.spec.can(Capability.IN_PLACE)
    return (
        os.path.realpath(project / os.path.expanduser(place.path)) if local else f"{connection.spec.name}:{place.path}"
    )


def _opener(plugin: Plugin, options: Options, project: Path) -> Callable[[], Connector]:
    lock, connect = threading.Lock(), cache(lambda: plugin.connect(options, project))
    if isinstance(plugin.spec, HostedSpec):  # This only starts a process, which gets ready while pz plans.
        connect()

    def opened() -> Connector:
        with lock:
            return connect()

    return opened
