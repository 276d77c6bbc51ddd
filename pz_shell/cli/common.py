"""What the verbs share. Each parses its arguments, calls the API and prints, and imports late to start quickly."""

import os
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from clize import ArgumentError
from returns.result import Result, Success

from pz_pure.codes import Code
from pz_pure.problems import Problem, Problems
from pz_shell.report.output import complain

if TYPE_CHECKING:
    from pz_pure.plan.selection import Selection
    from pz_shell.api.compiling import Workspace

T = TypeVar("T")
UNSET = "\0"
"""The default of an option for which the empty text is a mistake, as when a script's variable is not set."""
ENV = ContextVar("env", default="")
"""The environment that the verb has opened."""


def advised(text: str) -> str:
    from pz_pure.project.environments import advice_for

    return advice_for(text, ENV.get())


def warn(problems: Iterable[Problem]) -> None:
    if text := "\n".join(map(str, problems)):
        complain(advised(text))


def refuse(problems: Iterable[Problem]) -> int:
    warn(problems)
    return 2


def finish(result: Result[T, Problems], show: Callable[[T], int | None]) -> int:
    return (show(result.unwrap()) or 0) if isinstance(result, Success) else refuse(result.failure())


class Refused(Exception):
    """Ends a verb with exit code 2. Its arguments are the problems."""


def workspace_at(project: str, env: str, state_url: str = UNSET) -> "Workspace":
    """The process is pz's own, so drivers may see their variables from `.env` too."""
    from pz_pure.project.environments import for_libraries
    from pz_shell.api.compiling import open_project

    opened = open_project(
        project, env=None if env == UNSET else env, state_url=None if state_url == UNSET else state_url
    )
    if (workspace := opened.value_or(None)) is None:
        raise Refused(*opened.failure())
    ENV.set(workspace.env)
    os.environ.update(for_libraries(workspace.environ))
    return workspace


def workspace_of(
    project: str, env: str, variables: str, state_url: str = UNSET, backend: str = UNSET
) -> "Result[Workspace, Problems]":
    from dataclasses import replace

    from pz_pure.project.settings import parse_vars

    chosen = None if backend == UNSET else backend
    return parse_vars(variables).map(
        lambda own: replace(workspace_at(project, env, state_url), vars=own, backend=chosen)
    )


def selection_of(select: str, names: tuple[str, ...] = (), everything: bool = False) -> "Selection":
    from pz_pure.plan.selection import Selection

    return Selection(names, None if select == UNSET else select, everything)


def usage(message: str, hint: str, code: Code = Code.USAGE) -> int:
    return refuse([Problem(code, message, None, hint)])


def whole_number(text: str, least: int) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 and int(text) >= least else None


def wants_json(log_format: str) -> bool:
    if log_format not in ("text", "json"):
        raise ArgumentError("--log-format must be text or json")
    return log_format == "json"
