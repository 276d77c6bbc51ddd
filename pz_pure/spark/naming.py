"""The names that DuckDB gives columns."""

import re
from collections.abc import Iterable

from sqlglot import exp

from pz_pure.spark.keywords import KEYWORDS
from pz_pure.spark.parsing import bare, spelled_number
from pz_pure.spark.refusals import Refused, only
from pz_pure.sqltext import fold, identifier, literal

_OPERATORS = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.DPipe: "||", exp.EQ: "=", exp.NEQ: "!="}
_OPERATORS |= {exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="}
_REWRITTEN = ("ifnull", "date", "columns", "unnest", "grouping", "grouping_id", "list_value")


def _word(name: str) -> str:
    plain = re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) and fold(name) not in KEYWORDS
    return name if plain else identifier(name)


def _printed(node: exp.Expr) -> str:
    match node := bare(node):
        case exp.Column() if not node.is_star:
            return ".".join(_word(part.name) for part in node.parts)
        case exp.Literal() if node.is_string:
            return literal(node.name)
        case exp.Literal() if re.fullmatch(r"(0|[1-9]\d*)(\.\d+)?", spelled_number(node)):
            return node.name
        case exp.Null():
            return "NULL"
        case exp.Is(expression=exp.Null()):
            return f"({_printed(node.this)} IS NULL)"
        case exp.Distinct():
            return f"DISTINCT {', '.join(map(_printed, node.expressions))}"
        case exp.Filter():
            return f"{_printed(node.this)} FILTER (WHERE {_printed(node.expression.this)})"
        case exp.Anonymous() if (name := fold(node.name)) not in _REWRITTEN:
            only(node, "this", "expressions")
            if name == "count" and all(isinstance(each, exp.Star) for each in node.expressions):
                return "count_star()"
            return f"{'COALESCE' if name == 'coalesce' else _word(name)}({', '.join(map(_printed, node.expressions))})"
        case exp.Binary() if type(node) in _OPERATORS:
            return f"({_printed(node.this)} {_OPERATORS[type(node)]} {_printed(node.expression)})"
    raise Refused("a name")


def default_name(node: exp.Expr) -> str | None:
    """DuckDB prints the expression. None where that text is not certain."""
    try:
        return _printed(node)
    except Refused:
        return None


def distinct_names(names: Iterable[str]) -> list[str]:
    """A repeated name gets _1, _2..."""
    counts: dict[str, int] = {}
    result = []
    for name in names:
        unique = name
        while fold(unique) in counts:
            counts[fold(name)] += 1
            unique = f"{name}_{counts[fold(name)]}"
        counts[fold(unique)] = 0
        result.append(unique)
    return result
