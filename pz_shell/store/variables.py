"""Reads `.env`, or a named environment's file."""

import io
from pathlib import Path

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.problems import Place, Problem, Problems, suggest
from pz_pure.project.environments import variables_file
from pz_shell.store.project_files import read_file


def read_variables(project: Path, env: str) -> Result[dict[str, str], Problems]:
    """A named file must exist, or a misspelt name would start from empty state. No message quotes the file."""
    name, found = variables_file(env), list[Problem]()
    if not (project / name).is_file():
        if not env:
            return Success({})
        others = (each.name.removeprefix(".env.") for each in project.glob(".env.*"))
        hint = suggest(env, others, "create it; it may be empty")
        return Failure((Problem(Code.BAD_ENVIRONMENT, f"the project has no {name}", None, hint),))
    from dotenv.parser import parse_stream

    values = {}
    for key, value, (text, line), error in parse_stream(io.StringIO(read_file(project, name, found))):
        if error or "\0" in text or (key and value is None and not key.isidentifier()):
            at = Place(name, line + text[: len(text) - len(text.lstrip())].count("\n"))
            hint = "write NAME=value or NAME='value', and save it as UTF-8"
            return Failure((Problem(Code.BAD_ENVIRONMENT, "this line does not set a variable", at, hint),))
        if key and value is not None:
            values[key] = value
    return Failure(tuple(found)) if found else Success(values)
