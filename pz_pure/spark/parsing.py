"""Parses DuckDB's SQL with every call left as written. sqlglot would merge functions that differ, and add arguments."""

from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parsers.duckdb import DuckDBParser

from pz_pure.spark.refusals import Refused

_OWN_SYNTAX = ("CAST", "TRY_CAST", "EXTRACT", "POSITION", "SUBSTRING", "TRIM")


class _Parser(DuckDBParser):
    FUNCTIONS: ClassVar[dict[str, Any]] = {"COLUMNS": exp.Columns.from_arg_list}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {name: DuckDBParser.FUNCTION_PARSERS[name] for name in _OWN_SYNTAX}

    EXTRACT_FUNCTIONS: ClassVar[dict[str, Any]] = {}

    def _warn_unsupported(self) -> None:
        self.raise_error("not a query")


class _Dialect(DuckDB):
    def to_json_path(self, path: exp.Expr | None) -> exp.Expr | None:
        return path


def parse(sql: str) -> exp.Expr:
    dialect = _Dialect()
    try:
        trees = [tree for tree in _Parser(dialect=dialect).parse(dialect.tokenize(sql), sql) if tree]
    except (SqlglotError, AttributeError) as error:  # Some malformed input gives the latter.
        place = error.errors[0] if isinstance(error, ParseError) and error.errors else {}
        near = f" near `{place['highlight']}`" if place.get("highlight") else ""
        raise Refused(f"the syntax{near}", line=place.get("line")) from None
    queries = [tree for tree in trees if not isinstance(tree, exp.Semicolon)]
    if len(queries) != 1:
        raise Refused("anything but one query", "write a single SELECT")
    return queries[0]


def bare(node: exp.Expr) -> exp.Expr:
    """Without the parentheses around it."""
    return bare(node.this) if isinstance(node, exp.Paren) else node


def spelled_number(node: exp.Literal) -> str:
    """sqlglot puts a zero before `.5`, which would change its type."""
    return node.name[1:] if "start" not in node.meta and node.name.startswith("0.") else node.name


def whole_number(node: exp.Expr) -> int | None:
    node = bare(node)
    return int(node.name) if isinstance(node, exp.Literal) and not node.is_string and node.name.isdigit() else None
