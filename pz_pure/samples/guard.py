"""What `pz staging query` lets through. The database is read-only and shut off from files besides.

A table with redacted columns is read through a stand-in in which they are masked, so no expression can show them.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from pz_pure.codes import Code
from pz_pure.problems import Refusal, listed
from pz_pure.samples.cells import REDACTED, Heading
from pz_pure.samples.marks import MARKS
from pz_pure.sqltext import fold, identifier, literal, staged, tokens

_STARTS = ("select", "with", "from", "values", "(", "table", "pivot", "unpivot", "describe", "show", "summarize")
_HARMLESS = ("generate_series", "json_each", "json_tree", "range", "unnest", "duckdb_columns", "duckdb_tables")


def _refusal(message: str, hint: str) -> Refusal:
    return Refusal(Code.QUERY_FAILED, message, None, hint)


def one_query(text: str) -> str:
    """Without its closing semicolon. Raises Refusal."""
    words = list(tokens(text))
    while words and words[-1].text == ";":
        text = text[: words.pop().start]
    if not words or words[0].text.lower() not in _STARTS or any(word.text == ";" for word in words):
        raise _refusal("the SQL is not one SELECT", "staging can only be read, with one query at a time")
    if [_name(word.text) for word in words] in (["show", "tables"], ["show", "tables", "from", "staging"]):
        return f"FROM (SHOW TABLES FROM staging) WHERE name <> {literal(MARKS)} ORDER BY name"
    return text


def _name(word: str) -> str:
    return fold(word[1:-1] if word[0] == '"' else word)


def mentioned(sql: str, tables: Collection[str]) -> set[str]:
    """Of these folded names, those that the query may mean."""
    return {_name(word.text) for word in tokens(sql)}.intersection(tables)


def stand_in(table: str, columns: Sequence[Heading]) -> str:
    """NULL stays NULL, so that a query can still find the rows that failed a `not_null` check."""
    names = [(identifier(column.name), column.redacted) for column in columns]
    items = (f"CASE WHEN {n} IS NOT NULL THEN '{REDACTED}' END AS {n}" if redacted else n for n, redacted in names)
    return f"CREATE VIEW memory.{identifier(table)} AS SELECT {', '.join(items)} FROM {staged(table)}"


def redirected(sql: str, redacted: Collection[str]) -> str:
    """The query with these tables' stand-ins in their place."""
    words = list(tokens(sql))
    for schema, dot, table in reversed(list(zip(words, words[1:], words[2:], strict=False))):
        if (_name(schema.text), dot.text) == ("staging", ".") and _name(table.text) in redacted:
            sql = f"{sql[: schema.start]} memory{sql[schema.end :]}"
    return sql


def _parts(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        if isinstance(part := pending.pop(), dict):
            yield part
            pending += part.values()
        elif isinstance(part, list):
            pending += part


def check_tree(serialized: str, redacted: Collection[str], sources: Mapping[str, str]) -> None:
    """`serialized` is DuckDB's own parse of the redirected query. `sources` has nodes by key. Raises Refusal."""
    try:
        tree = json.loads(serialized)
    except RecursionError:
        raise _refusal("the SQL is nested too deeply", "simplify it") from None
    if tree["error"]:
        if tree["error_type"] == "parser":
            raise _refusal(f"the SQL cannot be parsed: {tree['error_message']}", "correct it")
        raise _refusal("the SQL is not one SELECT", "if it is a PIVOT, list its values: ON column IN ('a', 'b')")
    for part in _parts(tree):
        if part.get("type") == "TABLE_FUNCTION":
            if fold(name := part["function"].get("function_name", "")) not in _HARMLESS:
                raise _refusal(f"{name}() is not allowed", f"read staging.NAME, or one of: {listed(_HARMLESS)}")
        elif part.get("type") == "BASE_TABLE":
            *schema, table = path = [fold(name) for name in part["qualified_name"]["path"]]
            is_open = schema == ["staging"] and table not in redacted
            if not (is_open or schema in ([], ["memory"], ["information_schema"])) or re.search(r"[./]", table):
                written = ".".join(path)
                hint = f"name it staging.{sources[written]}" if written in sources else "name a table as staging.NAME"
                raise _refusal(f"{written!r} is not a table of this run", hint)
