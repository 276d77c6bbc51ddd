"""SQL as text: quoting, and a lexer that tells code from strings and comments. It does not parse."""

import re
from collections.abc import Iterator
from typing import NamedTuple


def _block_comment(depth: int) -> str:
    nested = f"|{_block_comment(depth - 1)}" if depth else ""
    return rf"/\*(?:[^*/]++|\*(?!/)|/(?!\*){nested})*+\*/"


COMMENT = rf"--[^\n\r]*+|{_block_comment(8)}"
DOLLAR_STRING = r"\$(?P<tag>(?:[^\W\d]\w*+)?)\$.*?\$(?P=tag)\$"

# As in Postgres, an operator ends in + or - only if it also holds one of the rarer symbols.
_SYMBOL = r"(?:(?!--|/\*)[-+*/<>=~!@#%^&|`?])"
_OPERATOR = rf"(?={_SYMBOL}{{0,8}}[~!@#%^&|`?]){_SYMBOL}++|{_SYMBOL}{{0,8}}(?!/\*)[*/<>=]|::|:="
_TOKEN = re.compile(
    rf"""(?:\s++|{COMMENT})*+(?P<token>
        [eE]'(?:[^'\\]++|\\.|'')*+' | [xXbBnN]?'(?:[^']++|'')*+' | "(?:[^"]++|"")*+" | {DOLLAR_STRING}
      | (?:\d[\d_]*+\.?[\d_]*+|\.\d[\d_]*+)(?:[eE][-+]?\d++)?\w*+ | \w[\w$]*+ | {_OPERATOR} | . | \Z)""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    text: str
    start: int
    end: int


def tokens(sql: str) -> Iterator[Token]:
    """Everything but blanks and comments."""
    return (Token(match["token"], *match.span("token")) for match in _TOKEN.finditer(sql) if match["token"])


def meaning(sql: str) -> tuple[str, ...]:
    """The tokens of `sql`. Two strings parted by a line break are one string in SQL, so that break counts."""
    words: list[str] = []
    for match in _TOKEN.finditer(sql):
        text = match["token"]
        if text[:1] == "'" and words and words[-1][-1] == "'" and "\n" in sql[match.start() : match.start("token")]:
            words.append("\n")
        if text:
            words.append(text)
    return tuple(words)


def named_tables(sql: str) -> set[str]:
    """The staging tables that `sql` names, in lower case."""
    words = [word.strip('"').lower() for word in meaning(sql)]
    return {
        name
        for schema, dot, name in zip(words, words[1:], words[2:], strict=False)
        if (schema, dot) == ("staging", ".")
    }


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    quoted = "'" + text.replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted


def staged(table: str) -> str:
    return f"staging.{identifier(table)}"


def rejects_table(node: str) -> str:
    """In staging, the rows that a source or a pipeline set aside. No node can have this name."""
    return f"rejects:{node}"


def fold(name: str) -> str:
    """A name as DuckDB compares it: only ASCII letters lose their case."""
    return name.encode().lower().decode()


def subquery(sql: str) -> str:
    """`sql` in parentheses, even if it ends in a comment."""
    return f"(\n{sql}\n)"
