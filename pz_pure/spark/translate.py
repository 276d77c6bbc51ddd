"""DuckDB's SQL as Spark's, with the same rows and types, or a refusal.

Only what a rule knows is translated. Each expression gets DuckDB's type, and each conversion is written out, so none of
Spark's own coercions apply.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.columns.types import Column
from pz_pure.spark.layout import indented
from pz_pure.spark.parsing import parse
from pz_pure.spark.queries import query
from pz_pure.spark.refusals import Refused, located, shown
from pz_pure.spark.scopes import Query, Scope, Statement
from pz_pure.spark.types import quoted
from pz_pure.spark.values import INTEGER, NULL, SELECT


class Translation(NamedTuple):
    sql: str
    provisional: bool = False
    """Some table's columns were not known, so it must be translated again before it runs."""
    columns: tuple[Column, ...] = ()
    """As DuckDB names and types them, with INTEGER for a bare NULL. Empty if provisional."""


class Untranslatable(NamedTuple):
    construct: str
    line: int | None
    hint: str


def translate(
    sql: str, tables: Mapping[str, Sequence[Column] | None], spell: Callable[[str], str] = quoted
) -> Result[Translation, Untranslatable]:
    """`tables` has the columns of each `staging.<name>`, and `spell` gives Spark's text for such a name."""
    statement = Statement(tables, spell, query)
    statement.taken |= {name.lower() for name in tables if name.lower().startswith("with_")}
    try:
        result = _storable(query(parse(sql), Scope(statement)), statement)
    except Refused as refused:
        return Failure(Untranslatable(refused.construct, refused.line, refused.hint))
    except RecursionError:
        return Failure(Untranslatable("a query nested this deeply", None, "split it into several pipelines"))
    return Success(
        Translation(indented(result.sql), statement.provisional, () if statement.provisional else result.columns)
    )


def _storable(result: Query, statement: Statement) -> Query:
    for node in (statement.unnamed[each.name] for each in result.columns if each.name in statement.unnamed):
        with located(node):
            raise Refused(f"the unnamed column {shown(node)}", "name it with AS")
    if result.open or all(each.type != NULL for each in result.columns):
        return result
    # No file has a type for a bare NULL.
    names = [(quoted(each.name), each.type) for each in result.columns]
    listed = ",\n".join(f"CAST({name} AS INT) AS {name}" if type == NULL else name for name, type in names)
    columns = tuple(each._replace(type=INTEGER) if each.type == NULL else each for each in result.columns)
    return Query(f"{SELECT}{listed}\nFROM ({result.sql})", columns)
