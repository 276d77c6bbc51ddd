"""Reads a project's texts from disk."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from returns.result import Failure, Result, Success

from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.problems import Place, Problem, Problems
from pz_pure.project.load import FOLDERS, RETIRED_FOLDERS, SUFFIXES, TOP_FILES


def read_project(directory: Path) -> Result[dict[str, str], Problems]:
    files = {f"{name}/": "" for name in RETIRED_FOLDERS if (directory / name).is_dir() and _has_yaml(directory / name)}
    found: list[Problem] = []
    paths = [name for name in TOP_FILES if (directory / name).exists()]
    for path in (*paths, *(path for folder in FOLDERS for path in _walk(directory, folder, found))):
        files[path] = read_file(directory, path, found)
    return Failure(tuple(found)) if found else Success(files)


def read_file(directory: Path, path: str, found: list[Problem]) -> str:
    try:
        with open(f"{directory}/{path}", "rb") as file:
            return read_text(path, file, found)
    except OSError as error:
        found.append(_unreadable(path, error))
        return ""


def read_text(path: str, file: BinaryIO, found: list[Problem]) -> str:
    if file.seek(0, os.SEEK_END) > limits.PROJECT_FILE_BYTES:
        message = f"the file is larger than {limits.PROJECT_FILE_BYTES} bytes"
        found.append(Problem(Code.PAST_LIMIT, message, Place(path, 1), "split it, or move data into a source"))
        return ""
    file.seek(0)
    try:
        with io.TextIOWrapper(file, "utf-8-sig") as text:
            return text.read()
    except UnicodeDecodeError as error:
        at = Place(path, error.object.count(b"\n", 0, error.start) + 1)
        found.append(Problem(Code.BAD_YAML, "the file is not UTF-8 text", at, "save it as UTF-8"))
        return ""


def _has_yaml(folder: Path) -> bool:
    """A folder of data files may well be called `sources`."""
    return not any(folder.iterdir()) or any(folder.glob("*.y*ml"))


def _unreadable(path: str, error: OSError) -> Problem:
    code = Code.PERMISSION_DENIED if isinstance(error, PermissionError) else Code.BAD_YAML
    return Problem(code, f"cannot read this: {error.strerror}", Place(path), "make it readable, or remove it")


def _walk(directory: Path, folder: str, found: list[Problem]) -> Iterator[str]:
    """Editors' hidden files are passed over."""
    try:
        entries = sorted(os.scandir(directory / folder), key=lambda entry: entry.name)
    except OSError as error:
        found += [] if isinstance(error, FileNotFoundError) else [_unreadable(folder, error)]
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            if not (directory / folder).resolve().is_relative_to(Path(entry).resolve()):
                yield from _walk(directory, f"{folder}/{entry.name}", found)
        elif entry.name.lower().endswith(SUFFIXES):
            yield f"{folder}/{entry.name}"
