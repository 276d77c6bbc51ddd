"""pz.lock.json. It names no index, URL or path, so the same packages give the same bytes on any machine."""

import json
import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, NamedTuple, TypeAlias

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.problems import Place, Problem
from pz_pure.project.packages import NAME, Package

FILE = "pz.lock.json"
VERSION = 1
HASH = r"sha(?:256:[0-9a-f]{64}|384:[0-9a-f]{96}|512:[0-9a-f]{128})"
_RELEASE = r"[0-9A-Za-z.+!_-]+"
_COMMIT = r"[0-9a-f]{40}|[0-9a-f]{64}"


class Release(NamedTuple):
    version: str
    files: Mapping[str, str]
    """Each file's name and hash. A package from a path or from git has none of its own."""


class Pin(NamedTuple):
    entry: str
    """A digest of the entry in project.yml."""
    own: Release
    dependencies: Mapping[str, Release]
    commit: str | None = None
    content: str | None = None


Lock: TypeAlias = Mapping[str, Pin]


def _digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def entry_digest(package: Package) -> str:
    return _digest([package.name, package.source, package.wanted, package.extras, package.ref, package.subdirectory])


def environment_name(name: str, pin: Pin, runtime: str) -> str:
    """Whatever would make an environment stale is in its name. `runtime` stands for the Python and the pz."""
    return f"{name}-{_digest([pin, runtime])}"


def lock_json(lock: Lock) -> str:
    def release(each: Release) -> dict[str, object]:
        return {"version": each.version, **({"files": dict(sorted(each.files.items()))} if each.files else {})}

    packages = {
        name: {
            "entry": pin.entry,
            **release(pin.own),
            **{key: value for key, value in (("commit", pin.commit), ("content", pin.content)) if value},
            "dependencies": {other: release(each) for other, each in sorted(pin.dependencies.items())},
        }
        for name, pin in sorted(lock.items())
    }
    return json.dumps({"version": VERSION, "packages": packages}, indent=2) + "\n"


def read_lock(text: str) -> Result[Lock, Problem]:
    """It is strict, because the values end up in the arguments of pip and git."""
    line, cause = None, "it is not one that this pz wrote"
    try:
        data = json.loads(text)
        if data["version"] == VERSION:
            return Success({_like(NAME, name): _pin(pin) for name, pin in data["packages"].items()})
    except json.JSONDecodeError as error:
        line, cause = error.lineno, "it is not valid JSON"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    hint = "take it from version control, or pin everything afresh with `pz restore --update`"
    return Failure(Problem(Code.PACKAGE_UNAVAILABLE, f"the lock file cannot be read: {cause}", Place(FILE, line), hint))


def _like(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ValueError(text)
    return text


def _release(data: Any, hashed: bool) -> Release:
    files = {name: _like(HASH, digest) for name, digest in data.get("files", {}).items()}
    if hashed and not files:
        raise ValueError("no hash")
    return Release(_like(_RELEASE, data["version"]), files)


def _pin(data: Any) -> Pin:
    commit = _like(_COMMIT, data["commit"]) if "commit" in data else None
    content = _like(HASH, data["content"]) if "content" in data else None
    dependencies = {_like(NAME, name): _release(each, True) for name, each in data["dependencies"].items()}
    return Pin(
        _like("[0-9a-f]+", data["entry"]), _release(data, not (commit or content)), dependencies, commit, content
    )
