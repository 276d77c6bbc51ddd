"""The files of a package at a path. The same ones are hashed and built."""

import os
import shutil
from collections.abc import Iterator
from hashlib import file_digest, sha256
from pathlib import Path

from pz_pure.codes import Code
from pz_pure.problems import Refusal
from pz_pure.project.packages import Package

_BUILD_FILES = ("pyproject.toml", "setup.py")
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar", ".tar.bz2", ".tar.xz", ".zip")
_OUTPUTS = ("build", "dist")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{file_digest(file, 'sha256').hexdigest()}"


def is_buildable(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _BUILD_FILES)


def is_package(path: Path) -> bool:
    return is_buildable(path) or (path.is_file() and path.name.endswith(_ARCHIVES))


def located(package: Package, project: Path, code: Code) -> Path:
    path = (project / os.path.expanduser(package.wanted)).resolve()
    if path == project:
        message, hint = "is the project's own directory", "move the package into a folder of its own"
    elif path.is_file() and not is_package(path):
        message, hint = "is a file, but no wheel or sdist", "name the folder that holds the package's pyproject.toml"
    elif not is_package(path):
        message, hint = "is neither a file nor a folder with a pyproject.toml", "correct `path`"
    else:
        return path
    raise Refusal(code, f"the path of package {package.name} {message}", package.at, hint)


def _files(folder: Path, project: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Not hidden files, what builds leave behind, virtual environments, or the project if it lies inside."""
    real = folder.resolve()
    if real in above or real == project or (folder / "pyvenv.cfg").exists():
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.endswith(("__pycache__", ".egg-info")):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and (above or path.name not in _OUTPUTS):
            yield from _files(path, project, (*above, real))


def content_hash(path: Path, project: Path) -> str:
    if path.is_file():
        return file_hash(path)
    listing = "".join(f"{file.relative_to(path).as_posix()}\0{file_hash(file)}\0" for file in _files(path, project))
    return f"sha256:{sha256(os.fsencode(listing)).hexdigest()}"


def copied(path: Path, project: Path, folder: Path) -> Path:
    """A build then neither litters the original nor sees what the hash does not cover."""
    copy = folder / path.name
    for file in [path] if path.is_file() else _files(path, project):
        (target := copy / file.relative_to(path)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)
    return copy
