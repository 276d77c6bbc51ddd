"""Finds the files that a pattern names, in any tree of folders.

`*`, `?` and ranges such as `[0-9]` match within a name, and `**` matches any depth of folders. Other brackets are text,
and so is a whole name that exists as written. Wildcards skip hidden files, the lock files of office programs,
and the marker and unfinished output of Spark and Hadoop.
"""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import Protocol, TypeVar

P = TypeVar("P", bound=PurePath)
_In = TypeVar("_In", bound=PurePath, contravariant=True)
_RANGE = r"\[!?(?:\w-\w)+\]"
WILDCARD = re.compile(rf"[*?]|{_RANGE}")
_HIDDEN = re.compile(r"(?s)(\.|~\$).*|_SUCCESS|_temporary")


class Tree(Protocol[_In]):
    def is_file(self, path: _In) -> bool: ...

    def exists(self, path: _In) -> bool: ...

    def children(self, folder: _In) -> Mapping[str, bool]:
        """Each name, and whether `**` goes into it."""


def matching(tree: Tree[P], base: P, pattern: str, checkpoint: Callable[[], None]) -> list[P]:
    def walk(path: P, parts: tuple[str, ...]) -> Iterator[P]:
        checkpoint()
        if not parts:
            yield from [path] * tree.is_file(path)
            return
        part, rest = parts[0], parts[1:]
        if not WILDCARD.search(part) or (not re.search(r"[*?]", part) and tree.exists(path / part)):
            yield from walk(path / part, rest)
            return
        children = tree.children(path)
        names = [name for name in children if not _HIDDEN.fullmatch(name) or part[0] == name[0]]
        if part == "**":
            yield from walk(path, rest)
            for name in filter(children.get, names):
                yield from walk(path / name, parts)
            return
        escaped = re.sub(rf"{_RANGE}|\[", lambda found: "[[]" if found[0] == "[" else found[0], part)
        for name in names:
            # Windows programs write extensions in capitals.
            stem, extension = os.path.splitext(name)
            if any(fnmatch.fnmatchcase(each, escaped) for each in (name, stem + extension.lower())):
                yield from walk(path / name, rest)

    parts = PurePath(pattern).parts
    return sorted(set(walk(base, (*parts, "*") if parts[-1:] == ("**",) else parts)), key=lambda path: path.parts)
