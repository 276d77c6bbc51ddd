"""Judges each job against its target, and writes the table and the chart."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from benchmarks.measure import Role

RUNS = 5
_ABOVE_FLOOR = 1.15
_HEADER = (
    "| Job | pz | Peak memory | Fastest peer | Ratio | Floor | Target | Others |\n|---|--:|--:|--:|--:|--:|---|---|"
)


class Timing(NamedTuple):
    name: str
    role: Role
    is_peer: bool
    seconds: float
    peak_bytes: float

    def __str__(self) -> str:
        return f"{self.name} {self.seconds:.2f} s"


class Result(NamedTuple):
    title: str
    target: float
    start_up: float
    """What pz takes on one row, beyond importing DuckDB, which a floor has in its own time."""
    timings: Sequence[Timing]
    """pz's is the first."""
    runs: int

    def _fastest(self, role: Role) -> Timing | None:
        return min((each for each in self.timings[1:] if each.role == role), key=lambda t: t.seconds, default=None)

    @property
    def rival(self) -> Timing:
        return self._fastest("rival") or self.timings[0]

    @property
    def floor(self) -> Timing | None:
        return self._fastest("floor")

    @property
    def ratio(self) -> float:
        return self.rival.seconds / self.timings[0].seconds

    @property
    def goal(self) -> tuple[str, float]:
        """Its name and its seconds. No job is asked to beat its floor, and none may lose to its rival."""
        seconds = self.rival.seconds / self.target
        if self.floor and seconds < self.floor.seconds and self.ratio < self.target:
            seconds = min(_ABOVE_FLOOR * self.floor.seconds + self.start_up, self.rival.seconds)
            return f"{seconds:.2f} s, by the floor", seconds
        return f"{self.target:.3g}x", seconds

    @property
    def met(self) -> bool:
        return self.timings[0].seconds <= self.goal[1]


def table(results: Sequence[Result]) -> Iterator[str]:
    yield _HEADER
    for each in results:
        ours, *rest = each.timings
        others = ", ".join(str(other) for other in rest if other not in (each.rival, each.floor))
        cells = (f"{ours.seconds:.2f} s", f"{ours.peak_bytes / 2**20:.0f} MiB", each.rival, f"{each.ratio:.2f}x")
        verdict = f"{each.goal[0]}: {'met' if each.met else '**missed**'}"
        title = each.title + f" ({each.runs} runs)" * (each.runs != RUNS)
        yield f"| {' | '.join(map(str, (title, *cells, each.floor or '', verdict, others)))} |"


def chart(results: Sequence[Result]) -> Iterator[str]:
    """An SVG of pz's time as a share of the fastest peer's."""
    raced = sorted((each for each in results if each.rival.is_peer), key=lambda each: -each.ratio)
    left, full, top, step = 290, 380, 50, 22
    width, bottom = left + full + 130, top + step * len(raced)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 30}" font-family="sans-serif"'
    yield f' font-size="12" fill="#1f2328"><rect width="{width}" height="{bottom + 30}" fill="#fff"/>'
    yield '<text x="12" y="22" font-size="14">Time as a share of the fastest peer\'s. Shorter is better.</text>'
    for row, each in enumerate(raced):
        y, colour = top + step * row, "#2f6fb5" if each.met else "#d9822b"
        yield f'<text x="{left - 8}" y="{y + 12}" text-anchor="end">{escape(each.title)}</text>'
        yield f'<rect x="{left}" y="{y}" width="{full}" height="16" fill="#e8ebef"/>'
        yield f'<rect x="{left}" y="{y}" width="{min(full, full / each.ratio):.0f}" height="16" fill="{colour}"/>'
        yield f'<text x="{left + full + 8}" y="{y + 12}">{each.ratio:.1f}x {escape(each.rival.name)}</text>'
        if each.floor:
            x = left + full * each.floor.seconds / each.rival.seconds
            yield f'<path d="M{x:.0f} {y}v16" stroke="#1f2328" stroke-width="2"/>'
    yield f'<path d="M{left + full // 2} {top - 4}V{bottom}" stroke="#1f2328" stroke-dasharray="3"/>'
    yield f'<text x="{left + full // 2}" y="{top - 8}" text-anchor="middle">twice as fast</text>'
    yield f'<text x="{left}" y="{bottom + 18}">Blue met its target, orange missed it. A tick is the floor.</text></svg>'
