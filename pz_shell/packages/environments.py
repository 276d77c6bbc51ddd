""".pz/packages: one folder for each pinned package. It gets its name only once it is complete."""

import json
import sys
import sysconfig
from functools import cache
from importlib.metadata import version
from pathlib import Path

from returns.result import Result, Success

from pz_connectors.hosting.values import Decoder, Encoder
from pz_pure.problems import Problem
from pz_pure.restore.lock import FILE, Lock, Pin, environment_name, read_lock
from pz_shell.hosting.connector import Described

PACKAGES = Path(".pz/packages")
_SPECS = "pz-specs.json"


@cache
def _runtime() -> str:
    return f"{sys.implementation.cache_tag}{sys.abiflags} {sysconfig.get_platform()} {version('pz')}"


def lock_of(project: Path) -> Result[Lock, Problem]:
    file = project / FILE
    return read_lock(file.read_text(encoding="utf-8-sig", errors="replace")) if file.exists() else Success({})


def environment_of(project: Path, name: str, pin: Pin) -> Path:
    return project / PACKAGES / environment_name(name, pin, _runtime())


def record_connectors(environment: Path, connectors: list[Described]) -> None:
    (environment / _SPECS).write_text(json.dumps(Encoder()(connectors)))


def connectors_in(environment: Path) -> list[Described]:
    """None at all if the environment is missing or damaged."""
    try:
        return [Described(*each) for each in Decoder()(json.loads((environment / _SPECS).read_bytes()))]
    except (OSError, ValueError, LookupError, TypeError):
        return []
