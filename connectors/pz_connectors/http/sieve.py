"""The SQL that parts spooled records into those that fit the contract and those that are set aside."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from pz_connectors.http.columns import IS_OBJECT, ITEM_TEXT, KEYS, PAGE_NUMBER, RECORD_TEXT, Source, Spooled
from pz_pure.columns.lenient import Lenient, of_nested, of_scalar
from pz_pure.columns.shapes import trimmed
from pz_pure.run.rejects import concerns_sql, misfit_reason
from pz_pure.sqltext import fold, identifier, literal
from pz_pure.state.slices import Bounds


class Sieve(NamedTuple):
    spooled: Spooled
    sources: Sequence[Source]
    misshapen: Mapping[tuple[str, ...] | None, str]
    """The reason to reject a record with these keys. None stands for one that is not an object."""

    def _lenient(self, number: int) -> Lenient:
        source, cell = self.sources[number], f"c{number}"
        convert = partial(self.spooled.item, source, cell, True)
        if source.pointers and source.nested:
            return of_nested(convert)
        return of_scalar(convert, f"{trimmed(cell)} <> ''" if source.pointers else "false")

    @property
    def _judged(self) -> str:
        """Each line with the value of each source N as vN, and a `reason` that is empty if it passes."""
        converted = [self._lenient(number) for number in range(len(self.sources))]
        shapes = [
            (f"NOT {IS_OBJECT}" if keys is None else f"{KEYS} = [{', '.join(map(literal, keys))}]", reason)
            for keys, reason in self.misshapen.items()
        ]
        misfits = [(each.misfit, misfit_reason(s.column)) for each, s in zip(converted, self.sources, strict=True)]
        reasons = ", ".join(f"CASE WHEN {test} THEN {literal(reason)} END" for test, reason in shapes + misfits)
        values = "".join(f", {each.value} AS v{number}" for number, each in enumerate(converted))
        return f"SELECT json, concat_ws('; ', {reasons}) AS reason{values} FROM ({self.spooled.cells(self.sources)})"

    @property
    def passed(self) -> str:
        items = ", ".join(f"v{number}" for number in range(len(self.sources)))
        header = ", ".join(identifier(source.column.name) for source in self.sources)
        return f"FROM (SELECT {items} FROM ({self._judged}) WHERE reason = '') t({header})"

    def rejects(self, bounds: Bounds | None, most: int) -> str:
        """A read with `for_each` has its item in place of a file."""
        cursors = [
            (n, s.column) for n, s in enumerate(self.sources) if bounds and fold(s.column.name) == fold(bounds.cursor)
        ]
        cursor, kind = next(((f"v{number}", column.type) for number, column in cursors), ("NULL", None))
        rows = (
            f"SELECT nullif({ITEM_TEXT}, '0') AS file, NULL AS line, {PAGE_NUMBER} AS page, reason,"
            f" {RECORD_TEXT} AS record, {cursor}::VARCHAR AS cursor FROM ({self._judged}) WHERE reason <> ''"
        )
        return f"FROM ({rows}) WHERE {concerns_sql(bounds, kind)} LIMIT {most + 1}"
