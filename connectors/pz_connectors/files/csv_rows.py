"""The SQL that reads delimited text, with DuckDB's sniffer off and every column as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pz_connectors.files.tables import Cells, Field, ordinality, path_list
from pz_pure.columns.infer import Habits
from pz_pure.sqltext import literal

USUAL_RECORD = 2 * 2**20
_BUFFER = 16 * 2**20


class CsvReader(NamedTuple):
    fields: tuple[Field, ...]
    habits: Habits
    delimiter: str
    width: int
    skip: int = 1
    tidy: bool = True
    empty_is_null: bool = True
    """Only so does DuckDB tell `""` from nothing, but it then forgives a surplus field. Counting comes first."""
    longest: int = USUAL_RECORD
    parallel: bool = True
    indexed: bool = False
    """Whether each row has a last field more, which stands for `file_index`."""

    def call(self, paths: Sequence[Path]) -> str:
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(self.width))
        columns += ", origin: 'UBIGINT'" * self.indexed
        null = "''" if self.empty_is_null else "chr(10)"
        return (
            f"read_csv({path_list(paths)}, columns = {{{columns}}}, delim = {literal(self.delimiter)},"
            f""" skip = {self.skip}, header = false, auto_detect = false, quote = '"', escape = '"',"""
            f" nullstr = {null}, allow_quoted_nulls = false, strict_mode = true, hive_partitioning = false,"
            f" compression = 'none', parallel = {self.parallel}, max_line_size = {self.longest},"
            f" buffer_size = {max(_BUFFER, 2 * self.longest)})"
        )

    def rows(self, paths: Sequence[Path], cells: Cells, numbered: bool) -> str:
        named, items = len(self.fields), ""
        # An empty row, or a value after the last column, sends the file to be checked. Each cell looks for the first
        # only when it is empty itself, which costs a tenth of what a WHERE clause would.
        irregular = "error('the file has an irregular row')"
        filled = " OR ".join(f"c{n} >= '!'" for n in range(min(named, 8)))
        for n in cells:
            value = f"c{n}" if self.empty_is_null else f"nullif(c{n}, '')"
            checked = f"CASE WHEN c{n} >= '!' THEN c{n} WHEN {filled} THEN {value} ELSE {irregular} END"
            items += f", {value if self.tidy else checked} AS c{n}"
        spare = " AND ".join(f"coalesce(c{n}, '') = ''" for n in range(named, self.width))
        where = f" WHERE CASE WHEN {spare} THEN true ELSE {irregular} END" if spare else ""
        number, clause = ordinality(numbered)
        file = "origin AS file_index" if self.indexed else "file_index"
        return f"SELECT {file}{items}{number} FROM {self.call(paths)}{clause}{where}"


@dataclass(frozen=True, eq=False)
class BundleReader:
    """Reads many small files from one copy of all their rows. DuckDB spends longer on opening each than on its rows."""

    each: CsvReader
    paths: Sequence[Path]
    bundle: Path

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.each.fields

    @property
    def habits(self) -> Habits:
        return self.each.habits

    def rows(self, paths: Sequence[Path], cells: Cells, numbered: bool) -> str:
        if numbered or paths != self.paths:
            return self.each.rows(paths, cells, numbered)
        return self.each._replace(indexed=True).rows([self.bundle], cells, False)
