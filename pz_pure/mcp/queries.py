"""SQL that a tool binds or runs may read staging, and nothing else. The judge is DuckDB's own parse of it."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pz_pure.codes import Code
from pz_pure.compile.manifest import Check, Manifest, Node, Pipeline, SourceLoad
from pz_pure.masking import Masker
from pz_pure.problems import Problem
from pz_pure.project.model import CheckRule, CustomSql
from pz_pure.run.rehearsal import place_of, sql_problem
from pz_pure.sqltext import fold, rejects_table, tokens

_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "repeat", "repeat_row", "unnest")
_PRYING = ("current_query", "current_setting", "getenv", "json_serialize_plan", "pg_get_viewdef", "write_log")
_QUERY_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")
_ONE_SELECT = re.compile(r"(?is)(?:\s|--[^\n]*+|(?>/\*.*?\*/))*+(?:select|with|values)\b[^;]*+[;\s]*")
_FILE_ENDINGS = re.compile(r"csv|tsv|json|jsonl|ndjson|parquet|gz|zst|xlsx|db|ddb|duckdb|sqlite3?|txt|avro|arrows?")


class Parser(NamedTuple):
    serialize: Callable[[Sequence[str]], Iterable[str]]
    """DuckDB's json_serialize_sql of each. One call for many is far cheaper."""
    system_views: Collection[str]


def _without_pivots(sql: str) -> str:
    """DuckDB serializes no PIVOT that must look for its values. A SELECT of the same parts stands in for it."""
    depth, new = 0, []
    clause: dict[int, str] = {}
    for word in tokens(sql):
        text = word.text.lower()
        if text in ("pivot", "pivot_wider"):
            new.append((word, "FROM"))
            clause[depth] = "source"
        elif text in ("on", "using") and depth in clause:
            new.append((word, " SELECT " if clause[depth] == "source" else ","))
            clause[depth] = "values"
        elif text == ")":
            clause.pop(depth, None)
        depth += (text == "(") - (text == ")")
    for word, text in reversed(new):
        sql = sql[: word.start] + text + sql[word.end :]
    return sql


def _parts(serialized: str) -> list[dict[str, Any]]:
    """Every object of the tree. The last is its root."""
    parts: list[dict[str, Any]] = []

    def noted(part: dict[str, Any]) -> dict[str, Any]:
        parts.append(part)
        return part

    json.loads(serialized, object_hook=noted)
    return parts


def _reaches(parts: list[dict[str, Any]], parser: Parser, tables: Collection[str]) -> Iterator[str]:
    for part in parts:
        kind = part.get("type")
        if kind == "TABLE_FUNCTION":
            if fold(name := part["function"].get("function_name", "")) not in _TABLE_FUNCTIONS:
                yield f"calls {name}()"
        elif kind == "BASE_TABLE":
            *schema, table = path = [fold(name) for name in part["qualified_name"]["path"]]
            known = schema == ["staging"] and table in tables
            as_file = re.search(r"[./\\:]", "".join(path)) or (schema and _FILE_ENDINGS.fullmatch(table))
            system = {"information_schema", "pg_catalog"}.intersection(schema) or table in parser.system_views
            if (as_file or system) and not known:
                yield f"reads {'.'.join(part['qualified_name']['path'])!r}"
        elif kind == "SHOW_REF" and not part.get("query"):
            yield "reads DuckDB's catalog"
        elif isinstance(kind, str) and kind.endswith("_NODE") and kind not in _QUERY_NODES:
            yield "holds a statement other than SELECT"
        elif fold(name := str(part.get("function_name", ""))) in _PRYING:
            yield f"calls {name}()"


def _problem(node: Node, sql: str, serialized: str, parser: Parser, tables: Collection[str]) -> Problem | None:
    try:
        tree = (parts := _parts(serialized))[-1]
        if tree["error"] and tree["error_type"] == "parser":
            line = sql.encode()[: int(tree.get("position", 0))].count(b"\n") + 1
            return sql_problem(node, f"Parser Error: {tree['error_message']}", line)
        tree = (parts := _parts(*parser.serialize([_without_pivots(sql)])))[-1] if tree["error"] else tree
    except RecursionError:
        return _refusal(node, "is nested too deeply to be checked")
    if tree["error"] or len(tree["statements"]) != 1 or "\0" in sql:
        return _refusal(node, "is not one SELECT that pz can check")
    return next((_refusal(node, cause) for cause in _reaches(parts, parser, tables)), None)


def _refusal(node: Node, cause: str) -> Problem:
    hint = "read data with source() and ref(), or ask the user to run this with the pz command"
    return Problem(Code.SQL_REACHES_OUT, f"{node.name}: the SQL {cause}", place_of(node, None), hint)


def _in_source(node: Node, query: str, connector: str, parser: Parser) -> Problem | None:
    """A server's SQL has the rights of its login. Only what runs on this machine, or asks for its files, is judged."""
    if connector == "duckdb":
        return _problem(node, query, next(iter(parser.serialize([query]))), parser, ())
    if connector == "sqlite" and not _ONE_SELECT.fullmatch(query):
        return _refusal(node, "is not one SELECT with no semicolon in it")
    return _refusal(node, "loads a file") if re.search(r"(?i)infile\b", query) else None


def sql_problems(manifest: Manifest, names: Iterable[str], parser: Parser) -> dict[str, Problem]:
    """By node. SQL that cannot be parsed is among them."""
    found: dict[str, Problem | None] = {}
    tables = {fold(table) for name in manifest.nodes for table in (name, rejects_table(name))}
    mask = Masker((), manifest.variables, manifest.nodes)
    queries: dict[str, str] = {}
    for name in names:
        match (node := manifest.nodes[name]).work:
            case Pipeline(sql) | Check(check=CheckRule(rule=CustomSql(sql=sql))):
                queries[name] = str.__str__(sql)
            case SourceLoad(connection, _, read) if query := read.options.text("query"):
                found[name] = _in_source(node, query, manifest.connections[connection].spec.name, parser)
    for (name, sql), serialized in zip(queries.items(), parser.serialize([*queries.values()]), strict=True):
        found[name] = _problem(manifest.nodes[name], sql, serialized, parser, tables)
    return {name: Problem(p.code, mask(p.message), p.at, mask(p.hint)) for name, p in found.items() if p}
