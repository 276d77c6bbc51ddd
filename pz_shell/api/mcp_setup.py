"""`mcp init`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.mcp.clients import CLIENTS, SKILL, chosen, configured
from pz_pure.problems import Place, Problem, Problems
from pz_shell.store.user_files import as_saved, save

_SKILL = Path(__file__).parents[1] / "mcp/skill"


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
    skill_locations: str | None = None,
) -> Result[SetUp, Problems]:
    def set_up(names: list[str], folders: list[str]) -> SetUp:
        files, found = dict[str, bool](), list[Problem]()
        skill = {f"{folder}/{SKILL}/{file.name}": file for folder in folders for file in sorted(_SKILL.glob("*.md"))}
        for name, source in {**{CLIENTS[name].file: name for name in names}, **skill}.items():
            try:
                old = as_saved(file := directory / Path(name).expanduser())
                new = (
                    configured(source, old, allow_run)
                    if isinstance(source, str)
                    else Success(source.read_text("utf-8"))
                )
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

    return chosen(clients, every, skill_locations).map(lambda both: set_up(*both))
