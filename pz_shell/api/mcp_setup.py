"""`mcp init`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.mcp.clients import CLIENTS, SKILL, chosen, configured
from pz_pure.problems import Place, Problem, Problems
from pz_pure.project.environments import name_problem
from pz_shell.api.manual import pages
from pz_shell.store.user_files import as_saved, save

_SKILL = Path(__file__).parents[1] / "mcp/SKILL.md"


class SetUp(NamedTuple):
    files: dict[str, bool]
    """Each one that is now as it should be, and whether it was written."""
    problems: Problems
    """Of the files that were left as they were."""


def mcp_init(
    directory: Path,
    clients: Sequence[str] = (),
    *,
    every: bool = False,
    allow_run: bool = False,
    env: str | None = None,
    skill_locations: str | None = None,
) -> Result[SetUp, Problems]:
    if env is not None and (problem := name_problem(env)):
        return Failure((problem,))
    flags = [*["--allow-run"] * allow_run, *(["--env", env] if env else [])]
    return Result.do(
        _set_up(directory, names, flags, folders, manual["authoring"].markdown)
        for names, folders in chosen(clients, every, skill_locations)
        for manual in pages()
    )


def _set_up(directory: Path, names: list[str], flags: list[str], folders: list[str], guide: str) -> SetUp:
    files, found = dict[str, bool](), list[Problem]()
    by_file = {CLIENTS[name].file: name for name in names}
    texts = {"SKILL.md": _SKILL.read_text("utf-8"), "authoring.md": guide}
    skill = {f"{folder}/{SKILL}/{name}": text for folder in folders for name, text in texts.items()}
    for name in (*by_file, *skill):
        try:
            old = as_saved(file := directory / Path(name).expanduser())
            new = configured(by_file[name], old, flags) if name in by_file else Success(skill[name])
            if isinstance(new, Failure):
                found += new.failure()
                continue
            if changed := new.unwrap() != old:
                save({file: new.unwrap()})
            files[name] = changed
        except OSError as error:
            message = f"cannot write this: {error.strerror}"
            found.append(Problem(Code.BAD_CLIENT_SETUP, message, Place(name), "make it writable"))
    return SetUp(files, tuple(found))
