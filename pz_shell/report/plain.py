"""Events as plain lines. Scripts read the node and summary lines, so their form is fixed."""

from pz_pure.artifacts.events import (
    AmbiguousDates,
    Happening,
    KeysCollapsed,
    NodeCompleted,
    Notice,
    RetentionSwept,
    RunCompleted,
    RunEvent,
    SourceDrifted,
)
from pz_pure.codes import Code
from pz_pure.problems import Problem, listed
from pz_pure.project.environments import advice_for
from pz_pure.run.messages import BreakerChanged, RetryScheduled
from pz_pure.run.results import NodeResult
from pz_pure.run.stalls import stall_of
from pz_shell.report.output import complain, say

WORDS = {"success": "ok", "failed": "FAIL", "skipped": "skip"}


def node_line(result: NodeResult) -> str:
    return f"{WORDS[result.status]} {result.node.name} {result.work.rows} rows {result.work.duration_ms}ms"


def swept_line(swept: RetentionSwept, verb: str = "cleaned") -> str:
    failures = f"; {swept.failures} could not be deleted" if swept.failures else ""
    size = f"{swept.bytes / 2**20:.1f} MB"
    return f"{verb} {swept.runs} staging database(s) and {swept.workdirs} stale workdir(s) — freed {size}{failures}"


def text_of(event: RunEvent) -> str | None:
    return (text := _text(event)) and advice_for(text, event.env)


def _text(event: RunEvent) -> str | None:
    match event.what:
        case NodeCompleted(result):
            detail = f"\n{result.error.code}: {result.error.text}" if result.error else ""
            if (work := result.work).rejected:
                detail += f"\n{work.read} read = {work.rows} passed + {work.rejected} rejected"
            hint = f"\nhint: {result.node.name}: {stall}" if (stall := stall_of(result)) else ""
            return node_line(result) + detail.replace("\n", "\n  ") + hint
        case Notice(level, message):
            return f"{level}: {message}".replace("\n", "\n  ")
        case AmbiguousDates(node, _, columns):
            return (
                f"warning: {Code.AMBIGUOUS_DATES}: {node.name}: {listed(columns)} stays text, because no date in it"
                " shows whether the day or the month comes first; set `date_format`"
            )
        case RunCompleted(_, (succeeded, failed, skipped), _, _, file):
            return f"run {event.run_id}: {succeeded} succeeded, {failed} failed, {skipped} skipped ({file})"
        case RetryScheduled(node, attempt, most, delay_ms, reason):
            return f"retry: {node.name} attempt {attempt}/{most} in {delay_ms}ms ({' '.join(reason.split())})"
        case BreakerChanged(connection, old, new, trigger, cool_down_ms):
            cool_down = f"; cool down {cool_down_ms / 1000:g}s" if new == "open" else ""
            return f"breaker: connection {connection} {old}->{new} ({trigger}{cool_down})"
        case SourceDrifted(node, entity, _, changes):
            key = f"{node.connection}.{entity}"
            drifted = f"{key} has drifted: {listed(map(str, changes))}"
            return f"warning: {Code.SCHEMA_MISMATCH}: {drifted}; `pz schema accept {key}` accepts it"
        case KeysCollapsed(node, _, groups, extra_rows):
            return f"warning: {Code.COLLAPSED_KEYS}: {node.name}: {groups} key(s) repeat; {extra_rows} row(s) left out"
        case RetentionSwept() as swept:
            return swept_line(swept)
        case Problem() as problem:
            return str(problem)
    return None


def is_aside(what: Happening) -> bool:
    """Whether it belongs on stderr."""
    return isinstance(what, Problem)


class PlainView:
    def show(self, event: RunEvent) -> None:
        if text := text_of(event):
            (complain if is_aside(event.what) else say)(text)

    def close(self) -> None:
        pass
