"""Finds the two uses of quotes that DuckDB's CSV reader must be guarded against."""

import mmap
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

_WINDOW = 16 * 2**20
_QUOTES_AT_A_TIME = 1000


class Quotes(NamedTuple):
    loose: bool
    """A field starts with a blank and a quote. DuckDB would take that for an opening quote."""
    empty: bool
    """A field may be `""`."""


def quotes_in(path: Path, delimiter: str, checkpoint: Callable[[], None]) -> Quotes:
    loose, empty = _contains(path, (f'{delimiter} "'.encode(), b'""'), checkpoint)
    return _outside_values(path, delimiter, checkpoint) if loose else Quotes(False, empty)


def _contains(path: Path, quotings: Sequence[bytes], checkpoint: Callable[[], None]) -> list[bool]:
    """Which of the sequences occur; each ends in a quote. Mapped windows take a third of the time of reads."""
    found = [False] * len(quotings)
    with path.open("rb") as raw:
        size = raw.seek(0, 2)
        for start in range(0, size, _WINDOW):
            checkpoint()
            with mmap.mmap(raw.fileno(), min(_WINDOW + 8, size - start), offset=start, prot=mmap.PROT_READ) as window:
                if (first := window.find(b'"')) >= 0:
                    found = [
                        seen or window.find(each, max(0, first - 8)) >= 0
                        for seen, each in zip(found, quotings, strict=True)
                    ]
    return found


def _outside_values(path: Path, delimiter: str, checkpoint: Callable[[], None]) -> Quotes:
    """Prose in a quoted value is full of commas, blanks and quotes. Any quote that parts no value counts as loose."""
    opening = rf'(?:(?<={re.escape(delimiter)})|(?<![^\r\n])|(?<=\A\xef\xbb\xbf))"'
    value = '[^"]*+(?:""[^"]*+)*"(?!")'
    filled, every = (
        re.compile(f'(?:[^"]*+{opening}{guard}{value}){{1,{_QUOTES_AT_A_TIME}}}'.encode())
        for guard in ('(?!"(?!"))', "")
    )
    at, freed, pattern = 0, 0, filled
    with path.open("rb") as raw, mmap.mmap(raw.fileno(), 0, prot=mmap.PROT_READ) as text:
        while True:
            checkpoint()
            if found := pattern.match(text, at):
                at, found = found.end(), None  # A match keeps the map from closing.
            elif text.find(b'"', at) < 0:
                return Quotes(False, pattern is every)
            elif pattern is every:
                return Quotes(True, True)
            else:
                pattern = every
            if at - freed > 2 * _WINDOW:
                text.madvise(mmap.MADV_DONTNEED, freed, _WINDOW)
                freed += _WINDOW
