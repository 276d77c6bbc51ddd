"""When a crawl may end before its last page.

- A full read stops at `max_pages`.
- An incremental read counts only pages that get past the watermark, and goes on until its cursor has risen. So every
  capped run advances, however many rows share a cursor.
- A descending read stops at the first page that reaches below its bounds.

Each of the last two is sound only if the rows were in order, which the caller must check afterwards.
"""

from typing import Literal, NamedTuple

from pz_pure.state.marks import Mark
from pz_pure.state.slices import Bounds

Stop = Literal["capped", "cut", "past_window", "at_watermark", "fell"]


class Brake(NamedTuple):
    max_pages: int | None = None
    bounds: Bounds | None = None
    watermark: Mark | None = None
    ascending: bool = False
    at_watermark: bool = False
    counted: int = 0
    first: Mark | None = None
    last: Mark | None = None

    @property
    def needs_cursors(self) -> bool:
        return bool(self.bounds and (self.max_pages or (self.at_watermark and self.bounds.lower)))

    def after(self, first: Mark | None, last: Mark | None) -> "Brake":
        """A page has been read. The marks are its first and last cursors that are not NULL."""
        horizon = self.bounds and self.bounds.horizon
        news = last and not (self.watermark and last.value <= self.watermark.value)
        unordered = last and horizon and last.is_time and last.value > horizon.value
        counts = self.bounds is None or bool(news and not unordered)
        return self._replace(counted=self.counted + counts, first=self.first or first, last=last or self.last)

    @property
    def stop(self) -> Stop | None:
        """Why no more pages are read, although there are some."""
        if self.bounds is None:
            return "capped" if self.max_pages and self.counted >= self.max_pages else None
        (lower, upper), first, last = (self.bounds.lower, self.bounds.upper), self.first, self.last
        if first is None or last is None:
            return None
        if self.at_watermark:
            below = lower and (
                last.value < lower.mark.value or (last.value == lower.mark.value and not lower.inclusive)
            )
            return "at_watermark" if below else None
        if self.max_pages and last.value < first.value and self.counted >= self.max_pages:
            return "fell"
        if not self.max_pages or self.counted < self.max_pages or not (self.ascending or last.value > first.value):
            return None
        return "past_window" if upper and last.value > upper.mark.value else "cut"
