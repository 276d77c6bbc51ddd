"""Whether a pin still holds, what pip is asked for, and the pin that its report comes to."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias
from urllib.parse import unquote, urlsplit

from pz_pure.codes import Code
from pz_pure.problems import Problem, Refusal, listed
from pz_pure.project.packages import Package, normal_name
from pz_pure.restore.lock import FILE, HASH, Pin, Release, entry_digest

Mode: TypeAlias = Literal["resolve", "pinned", "widen"]
"""Choose versions; install exactly the pinned files; or keep the versions, and pin this platform's files as well."""


class Wheel(NamedTuple):
    """A file that pz hands to pip."""

    url: str
    hash: str


def holds(package: Package, pin: Pin | None) -> bool:
    """Whether the pin was made for the entry as it now stands."""
    if pin is None or pin.entry != entry_digest(package):
        return False
    return (package.source == "git", package.source == "path") == (bool(pin.commit), bool(pin.content))


def mode_of(package: Package, pin: Pin | None, update: bool, add_platform: bool) -> Mode:
    return "resolve" if update or not holds(package, pin) else "widen" if add_platform else "pinned"


def update_hint(package: Package) -> str:
    return f"if that is intended, run `pz restore --update {package.name}`"


def staleness(package: Package, pin: Pin | None, content: str | None, installed: bool) -> Problem | None:
    """Why the package cannot be used. `content` is the hash of what is at its path now."""
    hint = "run `pz restore`"
    if pin is None:
        cause = "has not been restored"
    elif not holds(package, pin):
        cause = f"has changed since it was pinned in {FILE}"
    elif content != pin.content:
        cause, hint = f"has other files than those pinned in {FILE}", update_hint(package)
    elif not installed:
        cause = "is not installed as pinned, for this Python and this pz"
    else:
        return None
    return Problem(Code.PACKAGE_UNAVAILABLE, f"package {package.name} {cause}", package.at, hint)


def _line(requirement: str, hashes: Iterable[str], mode: Mode) -> str:
    return " ".join([requirement, *(f"--hash={each}" for each in sorted(hashes) if mode == "pinned")]) + "\n"


def requirements(package: Package, pin: Pin | None, mode: Mode, stand_in: Wheel, built: Wheel | None) -> str:
    """A requirement with a URL is the only candidate for its name, so pip asks no index for `pz`."""
    name = package.name + package.extras
    if built:
        own = _line(f"{name} @ {built.url}", [built.hash], mode)
    elif pin and mode != "resolve":
        own = _line(f"{name}=={pin.own.version}", pin.own.files.values(), mode)
    else:
        own = _line(name + package.wanted, (), mode)
    return _line(f"pz @ {stand_in.url}", [stand_in.hash], mode) + own


def constraints(pin: Pin | None, mode: Mode) -> str:
    """As constraints, the pins install nothing that only another platform needs."""
    held = sorted(pin.dependencies.items()) if pin and mode != "resolve" else ()
    return "".join(_line(f"{name}=={each.version}", each.files.values(), mode) for name, each in held)


def releases_in(report: Mapping[str, Any], package: Package) -> dict[str, Release]:
    """From pip's installation report."""
    found = {}
    for item in report["install"]:
        name, origin = normal_name(item["metadata"]["name"]), item["download_info"]
        version = item["metadata"]["version"]
        if name == package.name and package.source != "index":
            found[name] = Release(version, {})
        elif name != "pz":
            offered = sorted(map(":".join, origin.get("archive_info", {}).get("hashes", {}).items()))
            strong = [each for each in offered if re.fullmatch(HASH, each)]
            if item["is_direct"] or not strong:
                cause = "is named by a URL" if item["is_direct"] else "has no SHA-2 hash on its index"
                message = f"package {package.name} cannot be pinned: {name} {cause}"
                raise Refusal(Code.RESTORE_FAILED, message, package.at, f"serve {name} from an index, with SHA-256")
            found[name] = Release(version, {unquote(urlsplit(origin["url"]).path.rpartition("/")[2]): strong[0]})
    return found


def repinned(package: Package, fresh: Pin, old: Pin | None, mode: Mode) -> Pin:
    """Where a version stays, so do the hashes of its files for other platforms."""
    if old is None:
        return fresh
    if mode == "pinned":
        return old

    def joined(new: Release, earlier: Release | None) -> Release:
        if earlier is None or earlier.version != new.version or not new.files:
            return new
        changed = [name for name, digest in new.files.items() if earlier.files.get(name, digest) != digest]
        if changed and mode == "widen":
            message = f"the hash of {listed(changed)} differs from the one in {FILE}"
            raise Refusal(Code.RESTORE_FAILED, message, package.at, update_hint(package))
        return Release(new.version, {**earlier.files, **new.files})

    dependencies = {name: joined(each, old.dependencies.get(name)) for name, each in fresh.dependencies.items()}
    kept = old.dependencies if mode == "widen" else {}
    return fresh._replace(own=joined(fresh.own, old.own), dependencies={**kept, **dependencies})
