"""Reads a project's texts as they were at a git ref. The checkout and the index are not touched."""

import io
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from returns.result import Failure, Result, Success

from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.problems import Place, Problem, Problems, Refusal
from pz_pure.project.load import FOLDERS, SUFFIXES, TOP_FILES
from pz_shell.store.project_files import read_text

_LINK, _SUBMODULE = "120000", "160000"
_SAVED = "give a saved manifest.json as the base"


def _git(directory: Path, *arguments: str, given: str = "") -> bytes:
    # A hook may get GIT_DIR alone, with which git takes any folder for the top of the checkout.
    environ = {key: value for key, value in os.environ.items() if key != "GIT_DIR" or "GIT_WORK_TREE" in os.environ}
    try:
        command = ["git", "-C", str(directory), *arguments]
        done = subprocess.run(command, input=given.encode(errors="surrogateescape"), capture_output=True, env=environ)
    except FileNotFoundError:
        raise Refusal(Code.NO_BASE, "git is not installed", None, f"install it, or {_SAVED}") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        raise Refusal(Code.NO_BASE, f"git: {cause}", None, f"mend that, or {_SAVED}")
    return done.stdout


def _objects(directory: Path, names: Sequence[str]) -> Iterator[tuple[str, str, bytes]]:
    """Each one's id, type and content. Links inside the repository are followed."""
    reply = io.BytesIO(
        _git(directory, "cat-file", "--batch", "--follow-symlinks", given="".join(f"{n}\n" for n in names))
    )
    for _ in names:
        *first, last = reply.readline().decode(errors="replace").split()
        yield first[0], first[-1] if last.isdigit() else last, reply.read(int(last) + 1)[:-1] if last.isdigit() else b""


def _entries(directory: Path, root: str, tree: str, under: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Paths and the names of their objects. `root` is how git names the project's folder, and `tree` is at `under`."""
    scope = ("--full-tree", tree) if under else (tree, "--", *TOP_FILES, *FOLDERS)
    for line in _git(directory, "ls-tree", "-r", "-z", *scope).decode(errors="surrogateescape").split("\0")[:-1]:
        (mode, _, name), path = line.partition("\t")[0].split(), under + line.partition("\t")[2]
        if any(part.startswith(".") for part in path.split("/")):
            continue
        kind = "commit" if mode == _SUBMODULE else "blob"
        if mode == _LINK:
            ((name, kind, _),) = _objects(directory, [root + path])
        if kind == "tree" and depth < limits.NESTING:
            yield from _entries(directory, root, name, f"{path}/", depth + 1) if _leads_on(directory, path) else ()
        elif kind == "blob":
            yield from [(path, name)] * path.lower().endswith(SUFFIXES)
        elif kind in ("commit", "symlink"):
            raise Refusal(Code.NO_BASE, "this is a submodule, or a link out of the repository", Place(path), _SAVED)


def _leads_on(directory: Path, link: str) -> bool:
    """As in the checkout, a link to a folder above it is passed over."""
    return not (directory / link).parent.resolve().is_relative_to((directory / link).resolve())


def read_project_at(directory: Path, ref: str) -> Result[dict[str, str], Problems]:
    """There are no files if the project did not exist then."""
    found: list[Problem] = []
    try:
        prefix = _git(directory, "rev-parse", "--show-prefix").decode(errors="surrogateescape").removesuffix("\n")
        ((commit, kind, _),) = _objects(directory, [" ".join(ref.splitlines()) + "^{commit}"])
        if kind != "commit":
            hint = f"name a branch, tag or commit, which a shallow clone may have to fetch first; or {_SAVED}"
            raise Refusal(Code.NO_BASE, f"'{ref}' is not a commit, and does not end in .json", None, hint)
        entries = dict(_entries(directory, f"{commit}:{prefix}", commit, ""))
        contents = _objects(directory, list(entries.values()))
        texts = {
            path: read_text(path, io.BytesIO(content), found)
            for path, (_, _, content) in zip(entries, contents, strict=True)
        }
    except Refusal as refusal:
        found.append(refusal.problem)
    return Failure(tuple(found)) if found else Success(texts)


def links_at(directory: Path, ref: str) -> Result[dict[str, str], Problems]:
    """Each link under the project's folder at a commit, with its target."""
    try:
        lines = _git(directory, "ls-tree", "-r", "-z", "--end-of-options", ref).decode(errors="replace").split("\0")
        links = {line.partition("\t")[2]: line.split()[2] for line in lines if line.startswith(_LINK)}
        targets = (content.decode(errors="replace") for _, _, content in _objects(directory, list(links.values())))
        return Success(dict(zip(links, targets, strict=True)))
    except Refusal as refusal:
        return Failure((refusal.problem,))
