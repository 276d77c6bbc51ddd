"""Finds the files that a pattern names."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

_RANGE = r"\[!?(?:\w-\w)+\]"
_WILDCARD = re.compile(rf"[*?]|{_RANGE}")


def matching(base: Path, pattern: str, checkpoint: Callable[[], None]) -> list[Path]:
    """`*`, `?` and ranges such as `[0-9]` match within a name, and `**` matches any depth of folders.

    Other brackets are text, and so is a whole name that exists as written. Wildcards skip hidden files and the lock
    files of office programs.
    """
    parts = Path(pattern).parts
    return sorted(set(_walk(base, (*parts, "*") if parts[-1:] == ("**",) else parts, checkpoint)))


def _walk(path: Path, parts: tuple[str, ...], checkpoint: Callable[[], None]) -> Iterator[Path]:
    checkpoint()
    if not parts:
        if path.is_file():
            yield path
        elif not path.exists() and path.is_symlink():
            path.stat()  # A broken link is a file that is missing, not one to pass over.
        return
    part, rest = parts[0], parts[1:]
    if not _WILDCARD.search(part) or (not re.search(r"[*?]", part) and (path / part).exists()):
        yield from _walk(path / part, rest, checkpoint)
        return
    if not path.is_dir():
        return
    with os.scandir(path) as listing:
        entries = [entry for entry in listing if not entry.name.startswith((".", "~$")) or part[0] == entry.name[0]]
    if part == "**":
        yield from _walk(path, rest, checkpoint)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(Path(entry), parts, checkpoint)
        return
    escaped = re.sub(rf"{_RANGE}|\[", lambda found: "[[]" if found[0] == "[" else found[0], part)
    for entry in entries:
        # Windows programs write extensions in capitals.
        stem, extension = os.path.splitext(entry.name)
        if any(fnmatch.fnmatchcase(name, escaped) for name in (entry.name, stem + extension.lower())):
            yield from _walk(Path(entry), rest, checkpoint)
