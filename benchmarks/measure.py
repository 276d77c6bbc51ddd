"""Runs a job's contenders in turn, and checks that they agree."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from benchmarks.environments import NO_TELEMETRY

# A child starts with its parent's peak memory, so a small process in between does the measuring.
_METER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as out:
    print(time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=out)
sys.exit(os.waitstatus_to_exitcode(status))
"""

_OUTCLASSED = 2
Role = Literal["rival", "floor", "aside"]
"""Of those after the first: what the target is set against, the bare engine or driver, or only there to compare."""


class Contender(NamedTuple):
    tool: str
    directory: Path
    command: Sequence[str]
    """Its first word is in the tool's environment."""
    leftovers: Sequence[str]
    """Removed before each run, so that every run is cold."""
    answer: Callable[[Path], object]
    """From the directory to a value that must be equal for all contenders."""
    before: Sequence[str] = ()
    """A command that sets the scene for each run. It is not timed, and may fail."""
    label: str = ""
    first: Sequence[str] = ()
    """A command that runs once, untimed, before the race."""
    reset: Callable[[], None] = lambda: None
    role: Role = "rival"
    exit_code: int = 0

    @property
    def name(self) -> str:
        return self.label or self.tool


class Job(NamedTuple):
    title: str
    target: float
    """For the fastest rival's time over the first contender's. If infinite, the floor sets the target."""
    prepare: Callable[[Path], list[Contender]]


class Measure(NamedTuple):
    seconds: float
    peak_bytes: float


def once(contender: Contender, bins: Mapping[str, Path]) -> Measure:
    for path in (contender.directory / name for name in contender.leftovers):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    if contender.before:
        subprocess.run(
            [bins[contender.tool] / contender.before[0], *contender.before[1:]],
            cwd=contender.directory,
            capture_output=True,
        )
    contender.reset()
    os.sync()
    program, *arguments = contender.command
    log, reading = contender.directory / "output.log", contender.directory / "reading.txt"
    # With DuckDB, Sling would download it and its extensions as it runs.
    own = {"SLING_DUCKDB_COMPUTE": "false", "SLING_HOME_DIR": str(contender.directory / "home")}
    with log.open("w") as output:
        command = [
            sys.executable,
            "-I",
            "-S",
            "-c",
            _METER,
            str(reading),
            str(bins[contender.tool] / program),
            *arguments,
        ]
        done = subprocess.run(
            command, cwd=contender.directory, env=os.environ | NO_TELEMETRY | own, stdout=output, stderr=output
        )
    if done.returncode != contender.exit_code:
        raise SystemExit(f"{contender.tool} failed; see {log}")
    return Measure(*map(float, reading.read_text().split()))


def race(contenders: Sequence[Contender], bins: Mapping[str, Path], runs: int) -> dict[str, Measure]:
    """The medians. The order alternates from round to round. A rival that another outclasses is timed only once."""
    taken: dict[str, list[Measure]] = {contender.name: [] for contender in contenders}
    for contender in (contender for contender in contenders if contender.first):
        once(contender._replace(command=contender.first, reset=lambda: None), bins)
    rivals, running = [each.name for each in contenders[1:] if each.role == "rival"], list(contenders)
    for round_number in range(runs):
        for contender in running[:: -1 if round_number % 2 else 1]:
            taken[contender.name].append(once(contender, bins))
        best = {name: min(taken[name]).seconds for name in rivals}
        running = [each for each in running if best.get(each.name, 0) <= _OUTCLASSED * min(best.values(), default=0)]
    answers = {contender.name: contender.answer(contender.directory) for contender in contenders}
    expected = answers[contenders[0].name]
    if not expected or any(answer != expected for answer in answers.values()):
        raise SystemExit(f"the outputs differ: {str(answers)[:2000]}")
    return {tool: Measure(*map(statistics.median, zip(*own, strict=True))) for tool, own in taken.items()}
