"""Builds sources and pipelines outside any run. Sources are read as on a first run, with its retries, rate limits and
timeouts, and there is no state, journal or lock."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from pz_pure.artifacts.events import Happening
from pz_pure.plan.plan import Plan
from pz_pure.plan.selection import Selection
from pz_pure.run.journal import Request
from pz_pure.run.results import NodeError
from pz_shell.execute.clock import SystemClock
from pz_shell.execute.connections import Connections
from pz_shell.execute.extract import Memory
from pz_shell.execute.moments import now_and_horizon
from pz_shell.execute.runner import Runner, Surroundings
from pz_shell.workbench.protocol import Workbench


def _never(*_: object) -> NoReturn:
    raise AssertionError("nothing is stored or reused outside a run")


def run_aside(
    plan: Plan,
    names: Collection[str],
    workbench: Workbench,
    scratch: Path,
    connections: Connections,
    emit: Callable[[Happening], None] = lambda _: None,
) -> NodeError | None:
    """Stops at the first error, which is not masked."""
    specs = {name: connection.spec for name, connection in plan.manifest.connections.items()}
    request, (now, horizon) = Request("test", Selection()), now_and_horizon(datetime.now(UTC))
    memory = Memory("aside", request, now, horizon, {}, {}, _never, lambda _: {}, _never, specs, {}, {})
    around = Surroundings(
        memory, 0, workbench, scratch, connections.connectors, SystemClock(), emit, _never, lambda: None, lambda: False
    )
    runner = Runner(plan, around)
    runner.run(frozenset(names), fail_fast=True)
    failed = ((result.node.name, result.error) for result in runner.results if result.error)
    return next((error._replace(message=f"{name}: {error.message}") for name, error in failed), None)
