"""User errors as values."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pz_pure.codes import Code


class Place(NamedTuple):
    """A project-relative file, and a line in it counted from 1."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Problem:
    code: Code
    message: str
    at: Place | None
    hint: str

    def __str__(self) -> str:
        level = "warning" if self.code.is_warning else "error"
        where = f" ({self.at})" if self.at else ""
        return f"{level} {self.code}: {self.message}{where} — hint: {self.hint}"


Problems = tuple[Problem, ...]


class Refusal(Exception):
    """Carries one Problem out of a parser or a template call. It never leaves the core."""

    def __init__(self, code: Code, message: str, at: Place | None, hint: str) -> None:
        super().__init__(message)
        self.problem = Problem(code, message, at, hint)


def in_order(problems: Iterable[Problem]) -> Problems:
    """Without repeats, by file and line."""

    def position(problem: Problem) -> tuple[str, int, str, str]:
        at = problem.at or Place("")
        return at.file, at.line or 0, problem.code, problem.message

    return tuple(sorted(set(problems), key=position))


def has_errors(problems: Iterable[Problem]) -> bool:
    return any(not problem.code.is_warning for problem in problems)


def listed(names: Iterable[str], most: int = 20) -> str:
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more


def suggest(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    """A next step for an unknown name: the near miss if there is one, else `otherwise`, else the choices."""
    from difflib import get_close_matches

    by_folded = {choice.lower(): choice for choice in sorted(choices)}
    if near := get_close_matches(word[:100].lower(), by_folded, n=1, cutoff=0.66):
        return f"did you mean {by_folded[near[0]]}?"
    if otherwise is not None:
        return otherwise
    return f"use one of: {listed(by_folded.values())}" if by_folded else "remove it"
