"""Finds connectors through the `pz.connectors` entry point. Built-in ones are no different."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from pz_connectors.abi import Connector, Plugin
from pz_pure.options import Options
from pz_pure.spec import ConnectorSpec
from pz_pure.spec_flaws import spec_flaws


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HostedSpec(ConnectorSpec):
    """Of a connector that a project has restored. No registry knows it, so it carries the way to its processes."""

    package: str
    version: str
    connect: Callable[[Options, Path], Connector]
    close: Callable[[], None]


class Registry(Mapping[str, ConnectorSpec]):
    """The installed connectors' specs. Each is imported on first use, so a broken one harms only its own users."""

    def __init__(self) -> None:
        self.entry_points: Mapping[str, EntryPoint] = {
            entry.name: entry for entry in entry_points(group="pz.connectors")
        }

    @property
    def built_in(self) -> list[str]:
        return [name for name, entry in self.entry_points.items() if entry.module.startswith("pz_connectors.")]

    def plugin(self, name: str) -> Plugin:
        plugin = self.entry_points[name].load()
        if not isinstance(plugin, Plugin):
            raise TypeError(f"{self.entry_points[name].value} is not a pz_connectors.abi.Plugin")
        if flaws := "; ".join(spec_flaws(plugin.spec)):
            raise TypeError(flaws)
        return plugin

    def plugin_of(self, spec: ConnectorSpec) -> Plugin:
        return Plugin(spec, spec.connect) if isinstance(spec, HostedSpec) else self.plugin(spec.name)

    def __getitem__(self, name: str) -> ConnectorSpec:
        try:
            return self.plugin(name).spec
        except Exception as error:
            raise KeyError(name) from error

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.entry_points))

    def __len__(self) -> int:
        return len(self.entry_points)
