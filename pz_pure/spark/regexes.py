"""The functions that take a regular expression."""

import re
from functools import partial

from pz_pure.columns.types import BOOLEAN, VARCHAR, list_of
from pz_pure.spark.patterns import Pattern, java_pattern
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules
from pz_pure.spark.values import Value, string, text

_NO_OPTIONS = text("")


def _pattern(pattern: Value, options: Value, allowed: str = "is") -> Pattern:
    flags = str(options.constant)
    if flags != "c" and set(flags) - set(allowed):
        raise Refused(f"the options '{flags}' of a regular expression", f"use only {', '.join(allowed)}")
    return java_pattern(str(pattern.constant), flags)


def _advancing(pattern: Pattern) -> str:
    """After an empty match, the engines go on from different places."""
    if pattern.matches_empty:
        raise Refused("finding every match of a pattern that can match nothing", "use + in place of *")
    return string(pattern.java)


def _matches(whole: bool, value: Value, pattern: Value, options: Value = _NO_OPTIONS) -> Value:
    java = _pattern(pattern, options).java
    anchored = rf"\A(?:{java})\z" if whole else java
    return Value(f"({value.sql} RLIKE {string(anchored)})", BOOLEAN)


def _group(pattern: Pattern, group: object) -> int:
    if not isinstance(group, int) or not 0 <= group <= min(pattern.groups, 9):
        raise Refused(f"group {group} of a pattern with {pattern.groups}", "name a group that the pattern has")
    return group


def _extract(value: Value, pattern: Value, group: Value | None = None, options: Value = _NO_OPTIONS) -> Value:
    found = _pattern(pattern, options)
    index = _group(found, group.constant if group else 0)
    return Value(f"regexp_extract({value.sql}, {string(found.java)}, {index})", VARCHAR)


def _extract_all(value: Value, pattern: Value) -> Value:
    return Value(f"regexp_extract_all({value.sql}, {_advancing(_pattern(pattern, _NO_OPTIONS))}, 0)", list_of(VARCHAR))


def _split(value: Value, pattern: Value) -> Value:
    return Value(f"split({value.sql}, {_advancing(_pattern(pattern, _NO_OPTIONS))})", list_of(VARCHAR))


def _replace(value: Value, pattern: Value, replacement: Value, options: Value = _NO_OPTIONS) -> Value:
    found, every = _pattern(pattern, options, "gis"), "g" in str(options.constant)

    def respelled(piece: re.Match[str]) -> str:
        if piece[0] == "\\\\" or piece[0][0] != "\\":
            return "\\" + piece[0][-1]
        if not re.fullmatch(r"\\[0-9]", piece[0]):
            raise Refused(f"`{piece[0]}` in a replacement", r"write \1 for a group and \\ for a backslash")
        return f"${_group(found, int(piece[0][1])) + (0 if every else 2)}"

    spelled = re.sub(r"\\.?|[$0-9]", respelled, str(replacement.constant), flags=re.DOTALL)
    if every:
        java = _advancing(found)
    else:  # Spark replaces every match, so this one takes all from the start.
        java, spelled = string(rf"\A((?s:.*?))({found.java})"), f"$1{spelled}"
    return Value(f"regexp_replace({value.sql}, {java}, {string(spelled)})", VARCHAR)


RULES: Rules = {
    "regexp_matches(text, TEXT)": partial(_matches, False),
    "regexp_matches(text, TEXT, TEXT)": partial(_matches, False),
    "regexp_full_match(text, TEXT)": partial(_matches, True),
    "regexp_full_match(text, TEXT, TEXT)": partial(_matches, True),
    "regexp_extract(text, TEXT)": _extract,
    "regexp_extract(text, TEXT, INT32)": _extract,
    "regexp_extract(text, TEXT, INT32, TEXT)": _extract,
    "regexp_extract_all(text, TEXT)": _extract_all,
    "regexp_split_to_array string_split_regex str_split_regex(text, TEXT)": _split,
    "regexp_replace(text, TEXT, TEXT)": _replace,
    "regexp_replace(text, TEXT, TEXT, TEXT)": _replace,
}
