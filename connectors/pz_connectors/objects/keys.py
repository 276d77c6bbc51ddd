"""Patterns over flat keys: what to list for one, and which of the listed keys it matches. Nothing here does IO."""

import posixpath
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from pz_connectors.files.globs import WILDCARD, matching


def listing_for(pattern: str) -> tuple[str, bool] | None:
    """The start that all its matches share, and whether they may lie in folders below. None if it is one name."""
    if (first := WILDCARD.search(pattern)) is None:
        return None
    start, rest = pattern[: first.start()], pattern[first.start() :]
    name = posixpath.basename(start)
    # An extension also matches in capitals, so the start must end before what may be one.
    head = start[: len(start) - len(name)] + name[: name.rindex(".") + 1] if "." in name else start
    return head, "/" in rest or (not name and rest == "**")


class _Keys:
    def __init__(self, keys: Iterable[str]) -> None:
        self.files: dict[PurePosixPath, list[str]] = {}
        self._folders: dict[PurePosixPath, dict[str, bool]] = {}
        for key in (key for key in keys if not key.endswith("/")):
            path = PurePosixPath(key.lstrip("/"))
            self.files.setdefault(path, []).append(key)
            self._folders.setdefault(folder := path.parent, {}).setdefault(path.name, False)
            while folder.name and not self._folders.setdefault(folder.parent, {}).get(folder.name):
                self._folders[folder.parent][folder.name], folder = True, folder.parent

    def is_file(self, path: PurePosixPath) -> bool:
        return path in self.files

    def exists(self, path: PurePosixPath) -> bool:
        return path in self.files or path in self._folders

    def children(self, folder: PurePosixPath) -> dict[str, bool]:
        return self._folders.get(folder, {})


def matching_keys(keys: Iterable[str], patterns: Iterable[str], checkpoint: Callable[[], None]) -> list[str]:
    tree = _Keys(keys)
    paths = {path for pattern in patterns for path in matching(tree, PurePosixPath(), pattern, checkpoint)}
    return [key for path in sorted(paths) for key in tree.files[path]]
