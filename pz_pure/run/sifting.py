"""How checks with `on_fail: quarantine` take rows out of their pipeline's table.

Every check judges the rows as the SQL returned them, so their order does not matter. A row that fails several is
rejected once, and its reason names them all.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.columns.types import Column
from pz_pure.compile.manifest import Check
from pz_pure.project.model import AcceptedValues, CheckRule, NotNull, Unique
from pz_pure.run.checks import Leniency, offending_sql, row_test
from pz_pure.run.rejects import record_sql
from pz_pure.run.results import NodeError
from pz_pure.sqltext import fold, identifier, literal, rejects_table, staged, subquery


class Sieve(NamedTuple):
    test: str
    """Whether the row `checked` fails."""
    strays: str | None = None
    """Returns a row if the check has found one that the pipeline does not have."""


def _listing(check: str) -> str:
    return identifier(f"pz:{check}")


def listing_sql(pipeline: str, name: str, check: CheckRule) -> tuple[str, str] | None:
    """If one row cannot tell whether it fails, SQL that lists the offenders once, and SQL that reads the list."""
    if isinstance(check.rule, NotNull | AcceptedValues):
        return None
    offending = subquery(offending_sql(Check(pipeline, check, ()), 0, Leniency()))
    return f"CREATE OR REPLACE TEMP TABLE {_listing(name)} AS {offending}", f"FROM {_listing(name)}"


def sieve(
    pipeline: str, name: str, check: CheckRule, columns: Sequence[Column], listed: Sequence[Column]
) -> Sieve | NodeError:
    """A row fails if it agrees with a listed one in every column that both have."""
    if isinstance(check.rule, NotNull | AcceptedValues):
        return Sieve(f"coalesce({row_test(check.rule)}, false)")
    own = {fold(column.name) for column in columns}
    shared = check.rule.columns if isinstance(check.rule, Unique) else [c.name for c in listed if fold(c.name) in own]
    if not shared:
        return untraceable(name, check)
    same = " AND ".join(f"listed.{key} IS NOT DISTINCT FROM checked.{key}" for key in map(identifier, shared))
    listing, table = f"{_listing(name)} AS listed", f"{staged(pipeline)} AS checked"
    strays = f"SELECT 1 FROM {listing} ANTI JOIN {table} ON {same} LIMIT 1"
    return Sieve(f"EXISTS (SELECT 1 FROM {listing} WHERE {same})", None if isinstance(check.rule, Unique) else strays)


def untraceable(name: str, check: CheckRule) -> NodeError:
    message = f"{name} returns rows that are not its pipeline's, so it cannot quarantine them ({check.at})"
    return NodeError(Code.BAD_QUARANTINE, message, "select the pipeline's columns unchanged, or only its key")


def any_test(sieves: dict[str, Sieve]) -> str:
    return " OR ".join(each.test for each in sieves.values())


def _failing(pipeline: str, sieves: dict[str, Sieve]) -> str:
    return f"FROM {staged(pipeline)} AS checked WHERE {any_test(sieves)}"


def rejected_sql(run_id: str, pipeline: str, columns: Sequence[Column], sieves: dict[str, Sieve]) -> str:
    names = ", ".join(f"CASE WHEN {each.test} THEN {literal(name)} END" for name, each in sieves.items())
    return (
        f"SELECT {literal(run_id)} AS run_id, {literal(pipeline)} AS node, NULL::VARCHAR AS file,"
        f" NULL::BIGINT AS line, NULL::BIGINT AS page, concat_ws(', ', {names}) AS reason,"
        f" {record_sql(columns, 'checked')} AS record {_failing(pipeline, sieves)} ORDER BY ALL"
    )


def count_sql(pipeline: str, check: str) -> str:
    own = f"list_contains(string_split(reason, ', '), {literal(check)})"
    return f"SELECT count(*) FROM {staged(rejects_table(pipeline))} WHERE {own}"
