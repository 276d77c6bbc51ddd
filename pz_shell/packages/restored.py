"""Finds a project's restored connectors, and starts no process to do so."""

from collections import ChainMap
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from returns.result import Failure

from pz_connectors.registry import HostedSpec, Registry
from pz_pure.codes import Code
from pz_pure.problems import Problem, Problems, Refusal
from pz_pure.project.model import Engine
from pz_pure.project.packages import Package
from pz_pure.project.settings import Settings
from pz_pure.restore.hosting import clashes, hosted_bytes
from pz_pure.restore.lock import Pin
from pz_pure.restore.pinning import holds, staleness
from pz_pure.spec import Specs
from pz_shell.hosting.connector import hosted_spec
from pz_shell.hosting.host import Host
from pz_shell.packages.contents import content_hash, located
from pz_shell.packages.environments import connectors_in, environment_of, lock_of


def specs_of(package: Package, pin: Pin | None, project: Path) -> list[HostedSpec]:
    """Raises a Refusal if the restore is missing or stale."""
    at_path = package.source == "path" and holds(package, pin)
    content = content_hash(located(package, project, Code.PACKAGE_UNAVAILABLE), project) if at_path else None
    specs = specs_in(environment_of(project, package.name, pin), package.name, pin) if pin else []
    if stale := staleness(package, pin, content, bool(specs)):
        raise Refusal(stale.code, stale.message, stale.at, stale.hint)
    return specs


def specs_in(environment: Path, name: str, pin: Pin) -> list[HostedSpec]:
    host = Host(name, environment)
    return [hosted_spec(host, pin.own.version, each) for each in connectors_in(environment)]


def _budgeted(spec: HostedSpec, engine: Engine) -> HostedSpec:
    return replace(spec, memory=lambda options: hosted_bytes(engine, spec.memory(options) if spec.memory else 0))


def with_restored(registry: Registry, project: Path, settings: Settings) -> tuple[Specs, Problems]:
    if isinstance(lock := lock_of(project), Failure):
        return registry, (lock.failure(),)
    offered, found = dict[Package, list[HostedSpec]](), list[Problem]()
    for package in settings.packages:
        try:
            offered[package] = specs_of(package, lock.unwrap().get(package.name), project)
        except Refusal as refusal:
            found.append(refusal.problem)
    found += clashes({package: [spec.name for spec in specs] for package, specs in offered.items()}, registry.built_in)
    hosted = {spec.name: _budgeted(spec, settings.engine) for specs in offered.values() for spec in specs}
    return ChainMap(hosted, cast("Any", registry)), tuple(found)
