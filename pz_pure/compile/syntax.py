"""Where pz's template syntax differs from plain Jinja."""

import re
from collections.abc import Iterable, Iterator

from jinja2 import TemplateSyntaxError
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

from pz_pure.sqltext import COMMENT, DOLLAR_STRING

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_TAG = (
    r"\{%[-+]?\s*raw\s*[-+]?%\}.*?(?:\{%[-+]?\s*endraw\s*[-+]?%\}|\Z)|\{\#.*?(?:\#\}|\Z)"
    rf"|\{{\{{(?:{_QUOTED}|.)*?(?:\}}\}}|\Z)|\{{%(?:{_QUOTED}|.)*?(?:%\}}|\Z)"
)
_PIECE = re.compile(
    rf"""(?P<code>{_TAG})|(?P<comment>{COMMENT})|(?<!\w)[eE]'(?:{_TAG}|\\.|[^'])*+'|'(?:{_TAG}|[^'])*+'"""
    rf"""|"(?:{_TAG}|[^"])*+"|{DOLLAR_STRING}""",
    re.DOTALL,
)
_FRACTION = re.compile(rf"{_QUOTED}|(?<![\w.])(?P<number>\d+\.\d{{2,}}|\d{{15,}}\.\d)(?![\w.])")
_SCRIBAN = re.compile(
    r"\{\{[-~]?\s*(?:(?P<word>if|for|case|while|func|capture)\s+(?![-~]?\}\}|\|)|\w+\s*=(?!=))(?P<rest>.*)"
)
_JINJA_FORMS = {
    "if": "{% if CONDITION %} ... {% elif CONDITION %} ... {% else %} ... {% endif %}",
    "for": "{% for CONDITION %} ... {% endfor %}",
    "case": "{% if x == 'a' %} ... {% elif x == 'b' %} ... {% endif %}",
    "while": "{% for i in range(10) %} ... {% endfor %}",
    "func": "{% macro name(argument) %} ... {% endmacro %}",
    "capture": "{% set name %} ... {% endset %}",
    None: "{% set name = value %}",
}


class ScribanBlock(TemplateSyntaxError):
    def __init__(self, line: int, word: str | None, rest: str) -> None:
        super().__init__(f"`{{{{ {word or 'name ='} ... }}}}` is Scriban, and pz's templates are Jinja", line)
        condition = re.split(r"[-~]?\}\}", rest)[0].strip().replace("&&", "and").replace("||", "or")
        self.hint = "write " + _JINJA_FORMS[word].replace("CONDITION", condition, 1).replace("CONDITION", "...")


class PzSyntax(Extension):
    """Tags in SQL comments are text. `key: value` is an argument, a bare map key is a string, and `null` is none."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        def rewrite(piece: re.Match[str]) -> str:
            if piece["comment"]:
                return piece[0].replace("{", "{{ '{' }}")
            if not piece["code"] or piece[0].startswith("{#") or re.match(r"\{%[-+]?\s*raw\b", piece[0]):
                return piece[0]
            if block := _SCRIBAN.match(piece[0]):
                raise ScribanBlock(source.count("\n", 0, piece.start()) + 1, block["word"], block["rest"])
            return _FRACTION.sub(_keep_digits, piece[0])

        return _PIECE.sub(rewrite, source)

    def filter_stream(self, stream: TokenStream) -> Iterable[Token]:
        return _arguments(stream)


def _keep_digits(match: re.Match[str]) -> str:
    return f"__written('{match[0]}')" if match["number"] and repr(float(match[0])) != match[0] else match[0]


def _arguments(stream: TokenStream) -> Iterator[Token]:
    open_brackets: list[str] = []
    previous = ""
    for token in stream:
        if token.type in ("lparen", "lbracket", "lbrace"):
            open_brackets.append(token.type)
        elif token.type in ("rparen", "rbracket", "rbrace"):
            open_brackets.pop()
        elif token.type == "name" and stream.current.type == "colon" and previous in ("lparen", "lbrace", "comma"):
            if open_brackets[-1:] == ["lbrace"]:
                token = Token(token.lineno, "string", token.value)
            elif open_brackets[-1:] == ["lparen"]:
                yield token
                token = Token(next(stream).lineno, "assign", "=")
        elif token.type == "name" and token.value == "null" and previous != "dot":
            token = Token(token.lineno, "name", "none")
        previous = token.type
        yield token
