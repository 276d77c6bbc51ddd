"""Finds a column in the text of a CREATE TABLE, for what a catalog does not tell."""

import re
from collections.abc import Iterator

_WORD = re.compile(
    r"""--[^\n]*|/\*.*?\*/|(?P<word>'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]|[\w$]+|\S)""", re.DOTALL
)


def _unquoted(word: str) -> str:
    return word[1:-1].replace(word[-1] * 2, word[-1]) if word[0] in "'\"`[" and word[1:] else word


def _items(definition: str) -> Iterator[list[re.Match[str]]]:
    """The words of each item in the outer parentheses."""
    depth, item = 0, list[re.Match[str]]()
    for word in (found for found in _WORD.finditer(definition) if found["word"]):
        depth -= word[0] == ")"
        if item and (depth, word[0]) in ((1, ","), (0, ")")):
            yield item
            item = []
        elif depth:
            item.append(word)
        depth += word[0] == "("


def _column(definition: str, name: str) -> list[re.Match[str]]:
    return next((item for item in _items(definition) if _unquoted(item[0][0]) == name), [])


def collation_in(definition: str, name: str) -> str | None:
    words = [word[0] for word in _column(definition, name)][1:]
    return next((words[at + 1] for at, word in enumerate(words[:-1]) if word.upper() == "COLLATE"), None)


def retyped(definition: str, name: str, old: str, new: str) -> tuple[str, str]:
    """The column's item with another type, and the whole definition with that item."""
    item = _column(definition, name)
    start = item[1].start() if item[1:] else len(definition)
    if definition[start : start + len(old)].lower() != old.lower():
        raise ValueError(f"the type of column '{name}' is not in its table's definition")
    changed = definition[item[0].start() : start] + new + definition[start + len(old) : item[-1].end()]
    return changed, definition[: item[0].start()] + changed + definition[item[-1].end() :]
