"""Builds sources and pipelines outside any run. Sources are read as on a first run, and nothing is recorded."""

from pathlib import Path

from pz_pure.plan.plan import Plan
from pz_pure.plan.selection import Selection
from pz_pure.problems import Problem, Problems
from pz_pure.run.journal import Request
from pz_shell.execute.clock import SystemClock
from pz_shell.execute.connections import Connections
from pz_shell.execute.extract import Memory
from pz_shell.execute.moments import now_and_horizon
from pz_shell.execute.run import Stopwatch
from pz_shell.execute.runner import Runner, Surroundings
from pz_shell.workbench.protocol import Workbench


def _ignore(*_: object) -> None:
    pass


def run_aside(plan: Plan, workbench: Workbench, scratch: Path, connections: Connections) -> Problems:
    watch, request = Stopwatch(), Request("test", Selection(), full_refresh=True)
    memory = Memory(watch.run_id, request, *now_and_horizon(watch.started), {}, {}, Path, lambda _: {}, _ignore, {})
    started = int(watch.started.timestamp() * 1000)
    around = Surroundings(
        memory,
        started,
        workbench,
        scratch,
        connections.connectors,
        SystemClock(),
        _ignore,
        _ignore,
        _ignore,
        lambda: False,
    )
    runner = Runner(plan, around)
    runner.run(frozenset(plan.steps), fail_fast=True)
    return tuple(
        Problem(
            error.code,
            connections.mask(f"{result.node.name} failed: {error.message}"),
            None,
            connections.mask(error.hint or ""),
        )
        for result in runner.results
        if (error := result.error)
    )
