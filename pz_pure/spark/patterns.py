"""RE2's patterns as Java's. Only what means the same in both is let through, and the rest is spelled out."""

import re
from functools import cache
from typing import NamedTuple

from pz_pure.spark.refusals import Refused

Ranges = list[tuple[int, int]]
_POSIX = {"alpha": "AZaz", "digit": "09", "alnum": "09AZaz", "upper": "AZ", "lower": "az", "space": "\t\r  "}
_POSIX |= {"blank": "\t\t  ", "punct": "!/:@[`{~", "xdigit": "09AFaf", "word": "09AZaz__", "ascii": "\0\x7f"}
_POSIX |= {"cntrl": "\0\x1f\x7f\x7f", "print": " ~", "graph": "!~"}
_PERL = {"d": "09", "w": _POSIX["word"], "s": "\t\n\f\r  "}
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "v": "\v", "a": "\a"}
_ANCHORS = {"^": r"\A", "$": r"\z", r"\A": r"\A", r"\z": r"\z", r"\b": r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))"}
_ESCAPE = r"\\x\{[0-9a-fA-F]{1,5}\}|\\x[0-9a-fA-F]{2}|\\[pP]\{\w+\}|\\."
_TOKEN = re.compile(
    rf"(?P<count>(?:[*+?]|\{{[0-9]+(?:,[0-9]*)?\}})\??)|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*+\]|\((?:\?:|\?P?<\w+>)?|{_ESCAPE}|.",
    re.DOTALL,
)
_MEMBER = re.compile(rf"\[:\^?\w+:\]|{_ESCAPE}|.", re.DOTALL)
_CATEGORY = re.compile(r"\\[pP]\{(?:[LMNPSZ]|L[lu]|Nd)\}")


class Pattern(NamedTuple):
    java: str
    groups: int
    matches_empty: bool


def _refused(piece: str) -> Refused:
    return Refused(f"`{piece}` in a regular expression", "see docs/spark-sql.md for the syntax that translates")


@cache
def _same_letters() -> list[list[int]]:
    """The sets of characters that differ only in case."""
    sets: dict[str, list[int]] = {}
    for letter in map(chr, range(0x1F000)):
        if letter.lower() != letter.upper():
            key = next(each for each in (letter.casefold(), letter.lower(), letter) if len(each) == 1)
            sets.setdefault(key, []).append(ord(letter))
    return list(sets.values())


def _pairs(ends: str) -> Ranges:
    return list(zip(map(ord, ends[::2]), map(ord, ends[1::2]), strict=True))


def _code(piece: str) -> int:
    if len(piece) == 1:
        return ord(piece)
    if piece[1] == "x" and piece[2:]:
        return int(piece[2:].strip("{}"), 16)
    if piece[0] == "\\" and (piece[1] in _CONTROLS or (piece.isascii() and not piece[1].isalnum())):
        return ord(_CONTROLS.get(piece[1], piece[1]))
    raise _refused(piece)


def _character(code: int) -> str:
    letter = chr(code)
    if not " " <= letter <= "~":
        return rf"\x{{{code:x}}}"
    return letter if letter.isalnum() or letter in " _" else "\\" + letter


def _set(ranges: Ranges, any_case: bool) -> str:
    if any_case:
        touched = (each for each in _same_letters() if any(a <= code <= b for code in each for a, b in ranges))
        ranges = ranges + [(c, c) for each in touched for c in each if not any(a <= c <= b for a, b in ranges)]
    return "".join(_character(a) if a == b else f"{_character(a)}-{_character(b)}" for a, b in ranges)


def _named_set(piece: str, any_case: bool) -> str | None:
    if piece[0] == "\\" and piece[1:].lower() in _PERL:
        return f"[{'^' * piece[1].isupper()}{_set(_pairs(_PERL[piece[1].lower()]), any_case)}]"
    if piece[:2] == "[:" and piece[2:-2] in _POSIX:
        return f"[{_set(_pairs(_POSIX[piece[2:-2]]), any_case)}]"
    return piece if _CATEGORY.fullmatch(piece) and not any_case else None


def _class(token: str, any_case: bool) -> str:
    negated = token[1] == "^"
    members, java = _MEMBER.findall(token[1 + negated : -1]), ""
    while members:
        piece = members.pop(0)
        if named := _named_set(piece, any_case):
            java += named
            continue
        first = last = _code(piece)
        if members[1:] and members[0] == "-":
            last, members = _code(members[1]), members[2:]
        if last < first:
            raise _refused(token)
        java += _set([(first, last)], any_case)
    if not java:
        raise _refused(token)
    return f"[{'^' * negated}{java}]"


def _atom(token: str, flags: str) -> str:
    any_case = "i" in flags
    if token == ".":
        return "(?s:.)" if "s" in flags else r"[^\n]"
    if token in ("[", "\\"):
        raise _refused(token)
    if token[0] == "[":
        return _class(token, any_case)
    if named := _named_set(token, any_case):
        return named
    code = _code(token)
    return f"[{_set([(code, code)], True)}]" if any_case else _character(code)


def java_pattern(pattern: str, flags: str = "") -> Pattern:
    if inline := re.match(r"\(\?([is]+)\)", pattern):
        pattern, flags = pattern[inline.end() :], flags + inline[1]
    java, groups, repeatable = "", 0, False
    # For each open group, its alternatives, and for each of their items whether it can match nothing.
    stack: list[list[list[bool]]] = [[[]]]
    for found in _TOKEN.finditer(pattern):
        token, items = found[0], stack[-1][-1]
        if found["count"]:
            # The engines disagree on what a loop over nothing captures.
            if not repeatable or (items[-1] and token[0] != "?") or re.search(r"\d{4}|[{,]0\d", token):
                raise _refused(pattern[max(found.start() - 1, 0) : found.end() + 1])
            items[-1] |= token[0] in "*?" or token[:2] == "{0"
        elif token[0] == "(":
            token = token if token == "(?:" else "("
            groups += token == "("
            stack.append([[]])
        elif token == ")":
            if not stack[1:]:
                raise _refused(token)
            empty = any(map(all, stack.pop()))
            stack[-1][-1].append(empty)
        elif token == "|":
            stack[-1].append([])
        else:
            items.append(token in _ANCHORS)
            token = _ANCHORS.get(token) or _atom(token, flags)
        repeatable = not found["count"] and found[0][0] not in "(|" and found[0] not in _ANCHORS
        java += token
    if stack[1:]:
        raise _refused("(")
    return Pattern(java, groups, any(map(all, stack[0])))
