"""What may come next on a command line, judged by the spellings that `--help` shows."""

import posixpath
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, TypeAlias

Choices: TypeAlias = Mapping[str, str]
"""Words, each with its description."""


class Usage(NamedTuple):
    summary: str
    positionals: Sequence[str]
    """Such as `KEY` or `[NAME...]`."""
    flags: Sequence[tuple[str, str]]
    """Such as `-t, --template ID` or `--format text|json`, each with its description."""


class Offer(NamedTuple):
    """Words that replace the one being typed, or else the paths that the shell should offer."""

    kind: Literal["words", "files", "folders"] = "words"
    choices: Mapping[str, str] = {}


_PATHS = {"DIR": Offer("folders"), "FILE": Offer("files"), "PATH": Offer("files"), "TARGET": Offer("files")}
_TOP = {"--help": "list the commands", "--version": "print pz's version"}


def words_of(line: str) -> list[str]:
    """Those after the program's name. The last is the one being typed, which may be empty or have an open quote."""
    for closing in ("", "'", '"'):
        with suppress(ValueError):
            *before, last = shlex.split(f"{line}\0{closing}")
            program = next((at for at, word in enumerate(before) if posixpath.basename(word) == "pz"), 0)
            return [*before[program + 1 :], last[:-1]]
    return [""]


def offer(
    words: Sequence[str],
    verbs: Mapping[str, Usage],
    templates: Callable[[], Choices],
    pipelines: Callable[[str], Choices],
    environments: Callable[[str], Choices],
) -> Offer:
    """`pipelines` and `environments` get the project's directory."""
    *before, typed = words
    asks_help = before[:1] == ["help"]
    verb = next((name for count in (2, 1) if (name := " ".join(before[:count])) in verbs), None)
    if verb is None:
        return _starting(typed, Offer(choices=_next_words(before[asks_help:], verbs) | ({} if before else _TOP)))

    usage = verbs[verb]
    flags = {name: (value, about) for spelled, about in usage.flags for name, value in _flags(spelled).items()}
    given, taken, waiting = _scan(before[len(verb.split()) :], flags)
    prefix = ""
    if not waiting and typed.startswith("--") and "=" in typed:
        waiting, _, typed = typed.partition("=")
        prefix = f"{waiting}="
    last = usage.positionals[-1] if usage.positionals and "..." in usage.positionals[-1] else ""
    if waiting:
        value = flags.get(waiting, ("", ""))[0]
    else:
        value = "" if typed.startswith("-") else (*usage.positionals[taken:], last)[0]

    if waiting in ("-t", "--template"):
        found = Offer(choices=templates())
    elif waiting == "--env":
        found = Offer(choices=environments(given.get("--project", ".")))
    elif waiting == "--select" or value.strip("[]") in ("NAME...", "NODE"):
        found = Offer(choices=pipelines(given.get("--project", ".")))
    elif "|" in value:
        found = Offer(choices=dict.fromkeys(value.strip("[]").split("|"), ""))
    elif value or waiting:
        found = _PATHS.get("DIR" if verb == "init" else value.strip("[]"), Offer())
    else:
        own = {name: about for name, (_, about) in flags.items()} | {"--help": "describe it"}
        found = Offer(choices=_next_words(before, verbs) | own)
    return _starting(typed, found, prefix)


def _next_words(before: Sequence[str], verbs: Mapping[str, Usage]) -> dict[str, str]:
    """A word that only starts longer verbs is described by what follows it."""
    rests = {name: name.split()[len(before) :] for name in verbs if name.split()[: len(before)] == list(before)}
    found: dict[str, list[str]] = {}
    for name, rest in rests.items():
        if rest:
            found.setdefault(rest[0], []).append(" ".join(rest[1:]) or verbs[name].summary)
    return {word: ", ".join(abouts) for word, abouts in found.items()}


def _flags(spelled: str) -> dict[str, str]:
    """Each name of the flag, with what it takes."""
    parts = spelled.replace(",", "").split()
    value = " ".join(part for part in parts if not part.startswith("-"))
    return {part: value for part in parts if part.startswith("-")}


def _scan(words: Sequence[str], flags: Mapping[str, tuple[str, str]]) -> tuple[dict[str, str], int, str]:
    """The flags' values, how many other arguments there are, and the flag that still lacks its value."""
    given, taken, waiting = dict[str, str](), 0, ""
    for word in words:
        if waiting:
            given[waiting], waiting = word, ""
        elif not word.startswith("-"):
            taken += 1
        elif "=" in word:
            name, _, given[name] = word.partition("=")
        elif word in flags and flags[word][0]:
            waiting = word
    return given, taken, waiting


def _starting(typed: str, found: Offer, prefix: str = "") -> Offer:
    return found._replace(choices={prefix + w: about for w, about in found.choices.items() if w.startswith(typed)})
