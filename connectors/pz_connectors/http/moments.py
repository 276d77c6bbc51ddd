"""How a read's bounds and the run's date are written into a request.

A bound only ever moves outward, since pz trims what comes back. An API may leave out the rows that equal its lower
bound, so the bound steps below rows that are wanted, unless the API is known to include them.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal, localcontext
from typing import NamedTuple

from pz_pure.state.marks import Mark
from pz_pure.state.slices import Edge

_PARTS = re.compile(r"'([^']*)'|(([A-Za-z])\3*)|(.)", re.DOTALL)
_LETTERS = "yMdHmsf"
_EPOCH = datetime(1970, 1, 1)
_FIRST, _LAST = datetime(1, 1, 9), datetime(9998, 12, 1)
_PAST_A_CLOCK_CHANGE = timedelta(hours=3)
NAMED = {"iso8601": "yyyy-MM-ddTHH:mm:ssZ", "date": "yyyy-MM-dd", "epoch_s": "s", "epoch_ms": "fff"}


class Bound(NamedTuple):
    text: str
    is_number: bool = False


class Format(NamedTuple):
    pattern: str
    zone: tzinfo = UTC
    epoch: bool = False

    @property
    def unit(self) -> str:
        return max(fields_of(self.pattern), key=lambda field: _LETTERS.index(field[0]))


def fields_of(pattern: str) -> list[str]:
    return [part[2] for part in _PARTS.finditer(pattern) if part[2] and part[2] not in ("T", "Z")]


def is_pattern(pattern: str, letters: str = _LETTERS, whole: bool = True) -> bool:
    """A `whole` one runs from the year down without a gap, so that it names one moment."""
    fields = fields_of(pattern)
    used = {field[0] for field in fields}
    known = all(re.fullmatch("yyyy|MM?|dd?|HH?|mm?|ss?|f{1,7}" + "|yy" * (not whole), field) for field in fields)
    return bool(used) and known and (used == set(letters[: len(used)]) if whole else used <= set(letters))


def zone_of(name: str) -> tzinfo | None:
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(name)
    return None


def spelled(moment: datetime, pattern: str) -> str:
    numbers = dict(zip(_LETTERS, moment.timetuple()[:6], strict=False))

    def part(match: re.Match[str]) -> str:
        if match[3] == "f":
            return f"{moment.microsecond:06}0"[: len(match[0])]
        if match[3] in numbers:
            return f"{numbers[match[3]] % (100 if match[0] == 'yy' else 10_000):0{len(match[0])}}"
        return match[0] if match[1] is None else match[1]

    return _PARTS.sub(part, pattern)


def moment_of(mark: Mark) -> datetime:
    return datetime.fromisoformat(mark.text[:26])


def run_date(started: Mark, days: int, form: Format) -> str:
    return spelled(moment_of(started).replace(tzinfo=UTC).astimezone(form.zone) + timedelta(days), form.pattern)


def _length(unit: str) -> timedelta:
    seconds = {"d": 86400, "H": 3600, "m": 60, "s": 1}.get(unit[0])
    return timedelta(seconds=seconds) if seconds else timedelta(microseconds=10 ** max(0, 6 - len(unit)))


def _shifted(moment: datetime, unit: str, steps: int) -> datetime:
    """The start of the unit that is so many steps from the moment's."""
    if unit[0] not in "yM":
        return moment - (moment - _EPOCH) % _length(unit) + steps * _length(unit)
    months = (moment.year + steps) * 12 if unit[0] == "y" else moment.year * 12 + moment.month - 1 + steps
    return datetime(max(1, months // 12), months % 12 + 1, 1)


def _written(moment: datetime, form: Format, outward: int, step: bool) -> Bound:
    """`outward` is -1 or 1. With `step`, the result is beyond the moment's own unit."""
    local = _shifted(moment, form.unit, outward * step)
    while local.replace(tzinfo=form.zone).utcoffset() != local.replace(tzinfo=form.zone, fold=1).utcoffset():
        local = _shifted(local + outward * _PAST_A_CLOCK_CHANGE, form.unit, max(0, outward))
    if form.epoch:
        return Bound(str((local - _EPOCH) // _length(form.unit)), is_number=True)
    return Bound(spelled(local, form.pattern))


def _local(mark: Mark, form: Format) -> tuple[datetime, bool]:
    """The time on the zone's clocks, and whether it starts a unit."""
    moment = min(max(moment_of(mark), _FIRST), _LAST)
    if mark.kind != "date":
        moment = moment.replace(tzinfo=UTC).astimezone(form.zone).replace(tzinfo=None, fold=0)
    return moment, _shifted(moment, form.unit, 0) == moment and len(mark.text) <= 26


def lower_bound(edge: Edge, form: Format, scale: int, api_includes: bool) -> Bound:
    """`scale` is the number of digits that a numeric cursor has after its point."""
    if not edge.mark.is_time:
        with localcontext(prec=80):
            step = Decimal(1).scaleb(-scale) if edge.inclusive and not api_includes else 0
            return Bound(f"{edge.mark.value - step:f}", is_number=True)
    moment, aligned = _local(edge.mark, form)
    coarse = form.unit[0] in ("yM" if edge.mark.kind == "date" else "yMd")
    return _written(moment, form, -1, not api_includes and (edge.inclusive or coarse or not aligned))


def upper_bound(edge: Edge, form: Format, scale: int = 0, last: bool = False) -> Bound:
    """The next window makes up for an API that leaves out the rows at the bound, so only the `last` steps above it."""
    if not edge.mark.is_time:
        with localcontext(prec=80):
            return Bound(f"{edge.mark.value + (Decimal(1).scaleb(-scale) if last else 0):f}", is_number=True)
    moment, aligned = _local(edge.mark, form)
    return _written(moment, form, 1, last or not aligned)
