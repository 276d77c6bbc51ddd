"""The SQL of each check, and the words for its outcome."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.compile.manifest import Check
from pz_pure.project.model import AcceptedValues, CustomSql, Freshness, NotNull, RowCount, Unique
from pz_pure.run.results import NodeError, Work
from pz_pure.sqltext import fold, identifier, literal, staged, subquery
from pz_pure.state.entries import Watermark, watermark_of

SAMPLES = 5
_SAMPLE_COLUMNS = 12
_SAMPLE_WIDTH = 60


class CheckSql(NamedTuple):
    violations: str
    samples: str


class Leniency(NamedTuple):
    """What the incremental reads above a check excuse. A gate that a quiet night fails would wedge the load."""

    behind: bool = False
    """A window has not caught up."""
    some_empty: bool = False
    all_empty: bool = False
    watermarks: tuple[Watermark, ...] = ()
    sliced: bool = False
    """Whether there is any such read."""


def leniency(slices: Sequence[Work]) -> Leniency:
    """From the work of the sources above the check."""
    made = [(work.rows, work.progress) for work in slices if work.progress]
    empty = [rows == 0 for rows, _ in made]
    marks = tuple(watermark_of(progress.watermark) for _, progress in made if progress.watermark)
    return Leniency(
        any(progress.caught_up is False or progress.partial for _, progress in made),
        any(empty),
        any(empty) and all(empty),
        marks,
        bool(made),
    )


def check_sql(
    check: Check, now_ms: int, lenient: Leniency | None = None, computed: Callable[[str], str] = str
) -> CheckSql:
    """`computed` may replace the query for the offending rows by another for the same rows."""
    offending = subquery(computed(offending_sql(check, now_ms, lenient or Leniency())))
    # Ordered, so that the same data always gives the same samples.
    samples = f"SELECT COLUMNS(*)::VARCHAR FROM (FROM {offending} ORDER BY ALL LIMIT {SAMPLES})"
    return CheckSql(f"SELECT count(*) FROM {offending}", samples)


def offending_sql(check: Check, now_ms: int, lenient: Leniency) -> str:
    """One row per violation. Columns are qualified, so that a missing one cannot bind to an alias or a function."""
    table = f"{staged(check.pipeline)} AS checked"
    match check.check.rule:
        case NotNull() | AcceptedValues() as rule:
            return f"FROM {table} WHERE {row_test(rule)}"
        case Unique(columns):
            keys = ", ".join(map(_column, columns))
            known = " OR ".join(f"{_column(name)} IS NOT NULL" for name in columns)
            return (
                f"SELECT {keys}, count(*) AS occurrences FROM {table} WHERE {known} GROUP BY {keys} HAVING count(*) > 1"
            )
        case RowCount(least, most):
            least = 0 if lenient.behind or lenient.all_empty else least or 0
            outside = f"count(*) BETWEEN {int(lenient.some_empty)} AND {least - 1}" + (
                "" if most is None else f" OR count(*) > {most}"
            )
            return f"SELECT count(*) AS row_count FROM {table} HAVING {outside}"
        case Freshness(column, max_age_ms):
            newest = f"max({_column(column)})"
            marks = [w.mark for w in lenient.watermarks if w.mark and w.mark.is_time and fold(w.cursor) == fold(column)]
            newest = f"coalesce({newest}, {max(marks, key=lambda mark: mark.value).sql})" if marks else newest
            excused = "true" if lenient.behind else f"{lenient.some_empty and not marks} AND count(*) = 0"
            stale = f"NOT ({excused}) AND coalesce({newest} < to_timestamp({(now_ms - max_age_ms) / 1000}), true)"
            return f"SELECT {newest} AS {identifier(f'max({column})')} FROM {table} HAVING {stale}"
        case CustomSql(_, sql):
            return sql


def row_test(rule: NotNull | AcceptedValues) -> str:
    """Whether the row `checked` is a violation."""
    if isinstance(rule, NotNull):
        return " OR ".join(f"{_column(name)} IS NULL" for name in rule.columns)
    return f"NOT {_accepted(_column(rule.column), rule.values)}"


def _column(name: str) -> str:
    return f"checked.{identifier(name)}"


def _accepted(column: str, values: Sequence[str]) -> str:
    """Values are compared as text, since a cast to the column's type would let 2.5 accept 3."""
    zeros = r"(\.\d*[1-9])0*$|\.0*$"

    def among(text: str, spellings: Sequence[str]) -> str:
        return f"{text} IN ({', '.join(map(literal, spellings))})"

    text = f"{column}::VARCHAR"
    numbers = among(f"regexp_replace({text}, '{zeros}', '\\1')", [re.sub(zeros, r"\1", value) for value in values])

    def equal_as(kind: str) -> str:
        accepted = ", ".join(f"TRY_CAST({literal(value)} AS {kind})" for value in values)
        return f"list_contains([{accepted}], TRY_CAST({text} AS {kind}))"

    return (
        f"CASE WHEN regexp_matches(typeof({column}), '^(DECIMAL|.*INT)') THEN {numbers}"
        f" WHEN typeof({column}) IN ('DOUBLE', 'FLOAT') THEN {equal_as('DOUBLE')}"
        f" WHEN typeof({column}) IN ('TIMESTAMP', 'TIMESTAMP WITH TIME ZONE') THEN {equal_as('TIMESTAMPTZ')}"
        f" WHEN typeof({column}) = 'BOOLEAN' THEN {among(text, [value.lower() for value in values])}"
        f" ELSE {among(text, values)} END"
    )


def wants_samples(check: Check) -> bool:
    return check.check.samples or isinstance(check.check.rule, RowCount | Freshness)


def cell(name: str, value: object, redacted: Sequence[str]) -> str:
    if fold(name) in map(fold, redacted):
        return f"{name}=•••"
    text = "NULL" if value is None else str(value)
    return f"{name}={repr(text[:_SAMPLE_WIDTH])[1:-1]}{'…' * (len(text) > _SAMPLE_WIDTH)}"


def violation(check: Check, count: int, names: Sequence[str], rows: Sequence[Sequence[object]]) -> NodeError:
    rule = check.check.rule
    subject = set(map(fold, getattr(rule, "columns", None) or [getattr(rule, "column", "")]))
    shown = [index for index, name in enumerate(names) if index < _SAMPLE_COLUMNS or fold(name) in subject]
    samples = [", ".join(cell(names[index], row[index], check.redacted) for index in shown) for row in rows]
    match rule:
        case RowCount(least, most):
            bounds = [f"{word}={bound}" for word, bound in (("min", least), ("max", most)) if bound is not None]
            detail = ": " + ", ".join(samples + bounds)
        case Freshness(_, _, max_age):
            detail = ": " + ", ".join([*samples, f"max_age={max_age}"])
        case _:
            detail = "".join(f"\n{sample}" for sample in samples) if check.check.samples else " (samples disabled)"
    message = f"{check.check.type} on {check.pipeline}: {count} violation(s){detail}"
    return NodeError(
        Code.CHECK_FAILED, message, f"correct the data or the pipeline, or change the check at {check.check.at}"
    )
