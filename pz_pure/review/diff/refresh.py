"""The advice to load again, with what else that does: `--full-refresh` takes a whole flow, and empties no target."""

from pz_pure.artifacts.outline import Outline
from pz_pure.compile.graph import reachable
from pz_pure.problems import listed
from pz_pure.review.diff.above import above
from pz_pure.review.diff.changes import readers


class Refresh:
    def __init__(self, outline: Outline) -> None:
        self._outline, self._readers = outline, readers(outline)
        self._resumed = above(outline, [name for name, entry in outline.items() if entry.get("sync")])
        self._appends: dict[str, list[str]] = {}

    def is_incremental(self, name: str) -> bool:
        return bool(self._resumed[name])

    def __call__(self, name: str) -> str:
        if name not in self._appends:
            flow = reachable([name], lambda each: (*self._outline[each].parents, *self._readers[each]))
            appends = (each for each in flow if self._outline[each].get("strategy") == "append")
            self._appends |= dict.fromkeys(flow, sorted(filter(self.is_incremental, appends)))
        others = [each for each in self._appends[name] if each != name]
        return "run its flow once with --full-refresh" + f", which repeats the rows of {listed(others, 5)}" * bool(
            others
        )
