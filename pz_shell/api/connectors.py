"""`connectors`."""

from typing import NamedTuple

from pz_connectors.registry import Registry
from pz_pure.spec import ConnectorSpec


class Installed(NamedTuple):
    name: str
    package: str
    version: str
    spec: ConnectorSpec | str
    """The spec, or why it could not be imported."""


def connectors(registry: Registry | None = None) -> list[Installed]:
    registry = Registry() if registry is None else registry
    found = []
    for name in registry:
        spec: ConnectorSpec | str
        try:
            spec = registry.plugin(name).spec
        except Exception as error:
            spec = f"{type(error).__name__}: {error}"
        package = registry.entry_points[name].dist
        found.append(Installed(name, package.name if package else "", package.version if package else "", spec))
    return found
