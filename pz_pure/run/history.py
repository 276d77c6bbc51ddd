"""Which past runs still have work undone, which one to retry, and which may be swept."""

from collections.abc import Iterable, Iterator, Sequence

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.problems import Place, Problem, Problems, listed
from pz_pure.project.environments import home_folder
from pz_pure.run.journal import Record, Request

_STATE = "state of "


def undone(record: Record) -> set[str]:
    """The nodes that did not succeed, and the sources whose state was still to be saved."""
    unsaved = record.settled is None and record.request.verb == "run"
    states = (name for name, staged in record.staged.items() if unsaved and staged.progress and staged.progress.change)
    return (record.selected.keys() - record.done.keys()) | {_STATE + name for name in states}


def _stands_for(later: Request, earlier: Request) -> bool:
    """Whether the same nodes did the same work in both runs."""
    same = (later.variables, later.cursor_range) == (earlier.variables, earlier.cursor_range)
    return same and later.full_refresh >= earlier.full_refresh


def unresolved(newest_first: Iterable[Record]) -> Iterator[Record]:
    """Runs with work that neither a retry has taken over nor a later run has done."""
    done: dict[Request, set[str]] = {}
    clean: set[Request] = set()
    retried: set[str | None] = set()
    for record in newest_first:
        asked, left = record.request, undone(record)
        if record.damage:
            yield record
        elif left and record.run_id not in retried:
            later = [request for request in done if _stands_for(request, asked)]
            # A clean run of the same selection also settles nodes that have since been removed.
            whole = any(
                request in clean
                and request.verb == asked.verb
                and (request.selection == asked.selection or request.selection.everything)
                for request in later
            )
            if not whole and left.difference(*(done[request] for request in later)):
                yield record
        retried.add(record.retry_of)
        clean |= set() if left or record.damage else {asked}
        done.setdefault(asked, set()).update(
            record.done.keys() - record.inherited, (_STATE + name for name in record.settled or ())
        )


def _obstacle(chosen: Record, newest_first: Sequence[Record], env: str) -> Problem | None:
    flows = {chosen.selected.get(name.removeprefix(_STATE)) for name in undone(chosen)}
    at_stake = {target: name for name, target in chosen.sinks.items() if chosen.selected.get(name) in flows}
    for record in newest_first[: newest_first.index(chosen) + 1]:
        if record.damage:
            hint = "use `pz run`, and delete that run's directory"
            return Problem(
                Code.BAD_STATE, record.damage, Place(f"{home_folder(env)}/runs/{record.run_id}/journal.ndjson"), hint
            )
        written = ((record.done.keys() - record.inherited) | record.intents.keys()) if record is not chosen else ()
        if overlap := sorted(at_stake[record.sinks[name]] for name in written if record.sinks.get(name) in at_stake):
            message = f"run {record.run_id} has written {listed(overlap)} since run {chosen.run_id}"
            hint = "its rows may be older; repeat its `pz run` command, or forget it with `pz clean --purge`"
            return Problem(Code.OVERTAKEN, message, None, hint)
    return None


def run_to_retry(newest_first: Sequence[Record], run_id: str | None, env: str = "") -> Result[Record | None, Problems]:
    """None if there is nothing to do. A failed `pz test`, or a run that must be refused, comes after the others."""
    if run_id is None and newest_first:
        waiting = sorted(unresolved(newest_first), key=lambda record: record.request.verb != "run")
    else:
        chosen = next((record for record in newest_first if record.run_id == run_id), None)
        if chosen is None:
            message = f"there is no run {run_id}" if run_id else "there is no earlier run"
            return Failure((Problem(Code.NO_RUN, message, None, "see `pz runs`, or start one with `pz run`"),))
        for record in reversed(newest_first):  # Its latest retry knows all that has been committed since.
            chosen = record if record.retry_of == chosen.run_id else chosen
        waiting = [chosen] if undone(chosen) or chosen.damage else []
    refusals = []
    for record in waiting:
        if (problem := _obstacle(record, newest_first, env)) is None:
            return Success(record)
        refusals.append(problem)
    return Failure((refusals[0],)) if refusals else Success(None)


def held_by(record: Record) -> set[str]:
    """The run itself, and those that hold its staged sources."""
    return {record.run_id, *(staged.run_id for staged in record.staged.values())}


def worth_keeping(newest_first: Iterable[Record]) -> set[str]:
    """The newest unresolved failure of each flow, and the runs that hold its staged sources."""
    kept: set[str] = set()
    covered: set[str] = set()
    for record in unresolved(newest_first):
        if not undone(record) <= covered:
            kept |= held_by(record)
            covered |= undone(record) | (record.selected.keys() if record.request.verb == "run" else set())
    return kept


def to_sweep(newest_first: Sequence[str], keep_last: int, newer_than: str | None = None) -> list[str]:
    """Run ids sort by time, so `newer_than` is the start of one."""
    return [run_id for run_id in newest_first[keep_last:] if newer_than is None or run_id < newer_than]
