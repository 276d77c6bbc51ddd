"""`connectors`."""

from typing import NamedTuple

from pz_connectors.registry import HostedSpec, Registry
from pz_pure.problems import Problems
from pz_pure.spec import ConnectorSpec, Specs
from pz_shell.api.compiling import Workspace, available_specs
from pz_shell.store.project_files import read_project


class Installed(NamedTuple):
    name: str
    package: str
    version: str
    spec: ConnectorSpec | str
    """The spec, or why it could not be imported."""


def connectors(registry: Registry | None = None) -> list[Installed]:
    """Those that are installed beside pz."""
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


def specs_at(workspace: Workspace) -> tuple[Specs, Problems]:
    """The workspace need not hold a project."""
    return available_specs(workspace, read_project(workspace.directory).value_or({}))


def available(workspace: Workspace) -> tuple[list[Installed], Problems]:
    """With those that the project has restored, and what keeps its other packages from being used."""
    specs, unrestored = specs_at(workspace)
    found = {each.name: each for each in connectors(workspace.registry)}
    for name in specs:
        if isinstance(spec := specs.get(name), HostedSpec):
            found[name] = Installed(name, spec.package, spec.version, spec)
    return [found[name] for name in sorted(found)], unrestored
