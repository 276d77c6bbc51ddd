"""Finds connectors through the `pz.connectors` entry point. Built-in ones are no different."""

from collections.abc import Iterator, Mapping
from importlib.metadata import EntryPoint, entry_points

from pz_connectors.abi import Plugin
from pz_pure.spec import ConnectorSpec


class Registry(Mapping[str, ConnectorSpec]):
    """The installed connectors' specs. Each is imported on first use, so a broken one harms only its own users."""

    def __init__(self) -> None:
        self.entry_points: Mapping[str, EntryPoint] = {
            entry.name: entry for entry in entry_points(group="pz.connectors")
        }

    def plugin(self, name: str) -> Plugin:
        plugin = self.entry_points[name].load()
        if not isinstance(plugin, Plugin):
            raise TypeError(f"{self.entry_points[name].value} is not a pz_connectors.abi.Plugin")
        return plugin

    def __getitem__(self, name: str) -> ConnectorSpec:
        try:
            return self.plugin(name).spec
        except Exception as error:
            raise KeyError(name) from error

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.entry_points))

    def __len__(self) -> int:
        return len(self.entry_points)
