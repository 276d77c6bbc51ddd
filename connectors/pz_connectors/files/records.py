"""Delimited text as records, in Python: for a file's head, for line numbers, and for files that DuckDB refuses."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pz_connectors.abi import ConnectorError
from pz_connectors.files.tables import ENCODING_HINT
from pz_pure import limits
from pz_pure.codes import Code

_UNDECODED = re.compile("[\udc80-\udcff]")


class Record(NamedTuple):
    line: int
    fields: list[str]
    raw: str
    """Without its line break."""
    broken: bool = False
    """Its quotes do not pair up."""

    @property
    def is_empty(self) -> bool:
        return not "".join(self.fields).strip(" \t") and '"' not in self.raw


def lines_of(path: Path, name: str) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as text:
        for number, line in enumerate(iter(partial(text.readline, limits.RECORD_BYTES), ""), 1):
            if not line.isascii() and _UNDECODED.search(line):
                raise ConnectorError(Code.AMBIGUOUS_FILE, f"{name}:{number}: the text is not UTF-8", ENCODING_HINT)
            if len(line) >= limits.RECORD_BYTES:
                raise too_long(name, number)
            yield line


def too_long(name: str, line: int) -> ConnectorError:
    message = f"{name}:{line}: the record is longer than {limits.RECORD_BYTES} bytes"
    return ConnectorError(Code.PAST_LIMIT, message, "check the format, and look for a quote that is never closed")


def records(lines: Iterable[str], delimiter: str, padded: bool = False, first_line: int = 1) -> Iterator[Record]:
    """`padded` drops the blanks after each delimiter."""
    taken: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
    reader = csv.reader(remembered(), delimiter=delimiter, skipinitialspace=padded, strict=True)
    number = first_line
    while True:
        try:
            fields, broken = next(reader), False
        except StopIteration:
            return
        except csv.Error:
            fields, broken = [taken[0]], True
        yield Record(number, fields, "".join(taken).rstrip("\r\n"), broken)
        number += len(taken)
        taken.clear()
