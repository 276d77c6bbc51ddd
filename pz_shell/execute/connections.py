"""Resolves connections' variables, and opens each connector when it is first needed."""

import threading
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from returns.methods import partition
from returns.result import Failure, Result, Success

from pz_connectors.abi import Connector, Plugin
from pz_connectors.registry import Registry
from pz_pure.compile.manifest import Manifest
from pz_pure.masking import Masker
from pz_pure.options import Options
from pz_pure.problems import Problems, in_order
from pz_pure.project.connections import resolve, secrets_in
from pz_pure.project.variables import references


class Connections(NamedTuple):
    connectors: Mapping[str, Callable[[], Connector]]
    mask: Masker


def connections_for(
    manifest: Manifest, names: Iterable[str], registry: Registry, project: Path, environ: Mapping[str, str]
) -> Result[Connections, Problems]:
    used = [manifest.connections[name] for name in sorted(set(names))]
    resolved, failures = partition(resolve(connection, environ) for connection in used)
    if failures:
        return Failure(in_order(problem for problems in failures for problem in problems))
    pairs = list(zip(used, resolved, strict=True))
    secrets = [secret for connection, options in pairs for secret in secrets_in(options, connection.spec)]
    variables = {name: environ[name] for connection in used for name, _ in references(connection.options.doc)}
    connectors = {c.name: _opener(registry.plugin(c.spec.name), options, project) for c, options in pairs}
    return Success(Connections(connectors, Masker(secrets, {**manifest.variables, **variables}, manifest.nodes)))


def _opener(plugin: Plugin, options: Options, project: Path) -> Callable[[], Connector]:
    lock, connect = threading.Lock(), cache(lambda: plugin.connect(options, project))

    def opened() -> Connector:
        with lock:
            return connect()

    return opened
