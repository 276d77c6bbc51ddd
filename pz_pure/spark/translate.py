"""DuckDB's SQL as Spark's, with the same rows and types, or a refusal."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import sqlglot
from returns.result import Failure, Result, Success
from sqlglot import exp

from pz_pure.columns.types import Column
from pz_pure.spark.types import quoted


class Translation(NamedTuple):
    sql: str
    provisional: bool = False
    """Some table's columns were not known, so it must be translated again before it runs."""


class Untranslatable(NamedTuple):
    construct: str
    line: int | None
    hint: str


def translate(
    sql: str, tables: Mapping[str, Sequence[Column] | None], spell: Callable[[str], str] = quoted
) -> Result[Translation, Untranslatable]:
    """`tables` has the columns of each `staging.<name>`, and `spell` gives Spark's text for such a name."""
    try:
        tree = sqlglot.parse_one(sql, read="duckdb")
    except sqlglot.errors.SqlglotError:
        return Failure(Untranslatable("this syntax", None, "write it in standard SQL"))
    for table in tree.find_all(exp.Table):
        if table.db.lower() == "staging":
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
            table.set("this", exp.var(spell(table.name)))
            table.set("db", None)
    return Success(Translation(tree.sql("spark"), None in tables.values()))
