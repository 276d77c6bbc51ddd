"""Date tokens in a read's path become the few patterns that cover a window."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from pz_connectors.files.options import DATE_TOKENS, TOKEN
from pz_pure.state.slices import Bounds

_DEPTH = {"yyyy": 1, "yy": 1, "MM": 2, "dd": 3, "HH": 4, "mm": 5}


def _start(moment: datetime, depth: int) -> datetime:
    parts = moment.timetuple()[:depth] + (1, 1, 1, 0, 0)[depth:]
    return datetime(parts[0], parts[1], parts[2], parts[3], parts[4])


def _next(start: datetime, depth: int) -> datetime:
    step = (timedelta(days=366), timedelta(days=31), timedelta(days=1), timedelta(hours=1), timedelta(minutes=1))[
        depth - 1
    ]
    return _start(start + step, depth) if datetime.max - start > step else datetime.max


def _pattern(path: str, start: datetime, depth: int) -> str:
    def filled(token: str) -> str:
        return start.strftime(DATE_TOKENS[token]).zfill(len(token)) if _DEPTH[token] <= depth else "[0-9]" * len(token)

    return TOKEN.sub(lambda token: filled(token[1]), path)


def cover(path: str, bounds: Bounds | None) -> Iterator[str]:
    """From the bucket that holds the lower bound to the one that holds the upper, in the coarsest units that fit."""
    if not (bounds and bounds.lower and bounds.upper and bounds.lower.mark.is_time and bounds.upper.mark.is_time):
        yield _pattern(path, datetime.min, 0)
        return
    finest = max(_DEPTH[token] for token in TOKEN.findall(path))
    position = _start(datetime.fromisoformat(bounds.lower.mark.text[:16]), finest)
    last = bounds.upper.mark
    # A date's bucket is its whole day, even in a path that names hours.
    end = _next(
        _start(datetime.fromisoformat(last.text[:16]), depth := min(finest, 3 if last.kind == "date" else 5)), depth
    )
    while position < end:
        depth = next(d for d in range(1, finest + 1) if _start(position, d) == position and _next(position, d) <= end)
        yield _pattern(path, position, depth)
        position = _next(position, depth)
