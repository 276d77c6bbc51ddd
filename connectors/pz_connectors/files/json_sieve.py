"""Finds the records of a JSON file by their numbers, and those that are not sound objects."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pz_connectors.abi import Context
from pz_connectors.files.records import lines_of

_BLOCK = 2**20


def lines_at(path: Path, name: str, rows: Sequence[int], context: Context) -> Iterator[tuple[int | None, str]]:
    """The line and the text of these records, counted from 1, where there is one to a line."""
    wanted, before, passed = list(reversed(rows)), 0, 0
    with path.open("rb") as raw:
        raw.seek(3 * (raw.read(3) == b"\xef\xbb\xbf"))
        while wanted and (lines := raw.readlines(_BLOCK)):
            context.checkpoint()
            filled = len(lines) - sum(map(bytes.isspace, lines))
            indexes = [n for n, line in enumerate(lines) if not line.isspace()] if wanted[-1] <= passed + filled else []
            while wanted and wanted[-1] <= passed + filled:
                index = indexes[wanted.pop() - passed - 1]
                try:
                    yield before + index + 1, lines[index].rstrip(b"\r\n").decode()
                except UnicodeDecodeError:
                    for _ in lines_of(path, name):  # It raises, with the line.
                        pass
                    raise
            before, passed = before + len(lines), passed + filled
