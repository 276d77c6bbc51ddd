"""Which past runs still have work undone, which one to retry, and which may be swept."""

from collections.abc import Iterable, Iterator, Sequence

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.problems import Problem, Problems, listed
from pz_pure.run.journal import Record


def _state_of(record: Record) -> set[str]:
    return {f"state of {name}" for name, staged in record.staged.items() if staged.progress and staged.progress.change}


def undone(record: Record) -> set[str]:
    return (set(record.selected) - record.done.keys()) | (set() if record.finished else _state_of(record))


def unresolved(newest_first: Iterable[Record]) -> Iterator[Record]:
    """Runs with work that neither a retry has taken over nor a later run has done."""
    later: set[str] = set()
    retried: set[str | None] = set()
    for record in newest_first:
        if record.run_id not in retried and not undone(record) <= later:
            yield record
        retried.add(record.retry_of)
        later |= record.done.keys() - record.inherited
        later |= _state_of(record) if record.finished else set()


def run_to_retry(newest_first: Sequence[Record], run_id: str | None) -> Result[Record | None, Problems]:
    """None if there is nothing to do. A failed `pz test` is taken only if no run is waiting."""
    if run_id is None and newest_first:
        waiting = list(unresolved(newest_first))
        chosen = next((record for record in waiting if record.request.verb == "run"), next(iter(waiting), None))
    else:
        chosen = next((record for record in newest_first if record.run_id == run_id), None)
        if chosen is None:
            message = f"there is no run {run_id}" if run_id else "there is no earlier run"
            return Failure((Problem(Code.NO_RUN, message, None, "see `pz runs`, or start one with `pz run`"),))
        for record in reversed(newest_first):  # Its latest retry knows all that has been committed since.
            chosen = record if record.retry_of == chosen.run_id else chosen
    if chosen is None or not undone(chosen):
        return Success(None)
    for record in newest_first[: newest_first.index(chosen)]:
        written = (record.done.keys() - record.inherited) | record.intents.keys()
        if overlap := sorted(written.intersection(chosen.sinks)):
            message = f"run {record.run_id} has written {listed(overlap)} since run {chosen.run_id}"
            hint = "a retry would put older rows over newer ones; use `pz run` for what is left"
            return Failure((Problem(Code.OVERTAKEN, message, None, hint),))
    return Success(chosen)


def worth_keeping(newest_first: Iterable[Record]) -> set[str]:
    """The newest unresolved failure of each flow, and the runs that hold its staged sources."""
    kept: set[str] = set()
    covered: set[str] = set()
    for record in unresolved(newest_first):
        if not undone(record) <= covered:
            kept |= {record.run_id, *(staged.run_id for staged in record.staged.values())}
            covered |= set(record.selected) if record.request.verb == "run" else undone(record)
    return kept


def to_sweep(newest_first: Sequence[str], keep_last: int, newer_than: str | None = None) -> list[str]:
    """Run ids sort by time, so `newer_than` is the start of one."""
    return [run_id for run_id in newest_first[keep_last:] if newer_than is None or run_id < newer_than]
