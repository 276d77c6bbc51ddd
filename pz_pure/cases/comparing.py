"""Compares a pipeline's rows with the expected ones, as multisets and by column name."""

from collections.abc import Sequence
from typing import NamedTuple

from pz_pure.cases.reading import Case
from pz_pure.codes import Code
from pz_pure.columns.conform import protect_numbers, unprotected
from pz_pure.columns.types import FLOATS, JSON, VARCHAR, Column
from pz_pure.problems import Problem, listed
from pz_pure.sqltext import identifier

SHOWN_ROWS = 20


class Surplus(NamedTuple):
    times: int
    """How much more often the row was returned than expected. It is negative for a missing row."""
    cells: tuple[str | None, ...]


class Difference(NamedTuple):
    columns: tuple[str, ...]
    rows: tuple[Surplus, ...]
    """The first few, with like rows next to each other."""
    missing: int
    unexpected: int

    @property
    def culprits(self) -> list[str]:
        """The columns whose own values differ, where as many rows are missing as are unexpected."""

        def differs(index: int) -> bool:
            values = {row.cells[index] for row in self.rows}
            return any(sum(row.times for row in self.rows if row.cells[index] == value) for value in values)

        whole = sum(abs(row.times) for row in self.rows) == self.missing + self.unexpected
        paired = whole and self.missing == self.unexpected
        return [name for index, name in enumerate(self.columns) if paired and differs(index)]


def typed(columns: Sequence[Column]) -> tuple[Column, ...]:
    """A bare NULL has a type that nothing can be cast to."""
    return tuple(
        column._replace(type=column.type.replacing(lambda flat: VARCHAR if flat.name == '"NULL"' else flat))
        for column in columns
    )


def _canonical(column: Column) -> str:
    """As bytes, so that no collation or loose equality can take two values for one."""
    value = identifier(column.name)
    if column.type == JSON:
        value = unprotected(f"json({protect_numbers(value)})::VARCHAR")
    elif column.type.name in FLOATS:
        value = f"{value} + 0"  # -0.0 is 0.0.
    return f"encode(({value})::VARCHAR)"


def difference_sql(actual: str, expected: str, columns: Sequence[Column]) -> str:
    """Both relations have these columns, with these types. `difference_of` reads the result."""
    keys = [f"k{number}" for number in range(len(columns))]
    items = ", ".join(f"{_canonical(column)} AS {key}" for column, key in zip(columns, keys, strict=True))
    both = f"SELECT 1 AS side, {items} FROM {actual} UNION ALL SELECT -1, {items} FROM {expected}"
    unequal = f"SELECT sum(side) AS times, {', '.join(keys)} FROM ({both}) GROUP BY ALL HAVING times <> 0"
    totals = "sum(greatest(-times, 0)) OVER (), sum(greatest(times, 0)) OVER ()"
    order = ", ".join(f"TRY_CAST(decode({key}) AS DOUBLE), {key}" for key in keys)
    cells = ", ".join(f"decode({key})" for key in keys)
    return f"SELECT {totals}, times, [{cells}] FROM ({unequal}) ORDER BY {order} LIMIT {SHOWN_ROWS}"


def difference_of(
    columns: Sequence[Column], result: Sequence[tuple[int, int, int, list[str | None]]]
) -> Difference | None:
    if not result:
        return None
    rows = tuple(Surplus(times, tuple(cells)) for *_, times, cells in result)
    return Difference(tuple(column.name for column in columns), rows, *result[0][:2])


def failure(case: Case, difference: Difference, named: Sequence[Column]) -> Problem:
    """`named` are the columns that the expectation mentions."""
    message = f"{difference.missing} row(s) missing (-), {difference.unexpected} unexpected (+)"
    hint = "correct the pipeline, or `expect`"
    if culprits := difference.culprits:
        message += f"; they differ in {listed(culprits)}"
    if named and (unnamed := [name for name in culprits if name not in (column.name for column in named)]):
        hint = f"`expect` leaves out {listed(unnamed)}, which means NULL; add the values, or set `partial: true`"
    return Problem(Code.TEST_FAILED, message, case.at, hint)
