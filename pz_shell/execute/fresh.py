"""Lands the first rows of a plan's sources and runs its pipelines, with no state, journal or lock."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from pz_connectors.abi import SqlError
from pz_pure.artifacts.events import Happening
from pz_pure.compile.manifest import Pipeline
from pz_pure.plan.plan import Plan
from pz_pure.plan.selection import Selection
from pz_pure.run.journal import Request
from pz_pure.run.results import NodeError
from pz_pure.sqltext import identifier, staged
from pz_shell.execute.clock import SystemClock
from pz_shell.execute.connections import Connections
from pz_shell.execute.extract import Memory
from pz_shell.execute.failures import failure_of
from pz_shell.execute.moments import now_and_horizon
from pz_shell.execute.runner import Runner, Surroundings
from pz_shell.workbench.protocol import Session, Workbench


def _never(*_: object) -> NoReturn:
    raise AssertionError("a preview stores nothing and reuses nothing")


def land_sources(
    plan: Plan, connections: Connections, workbench: Workbench, scratch: Path, emit: Callable[[Happening], None]
) -> NodeError | None:
    """As a first run would, with its retries, rate limits and timeouts."""
    started, sources = datetime.now(UTC), frozenset(plan.manifest.sources(plan.steps))
    memory = Memory("preview", Request("test", Selection()), *now_and_horizon(started), {}, {}, _never, _never, _never, {})
    around = Surroundings(
        memory, 0, workbench, scratch, connections.connectors, SystemClock(), emit, _never, lambda: None, lambda: False
    )
    runner = Runner(plan, around)
    runner.run(sources, fail_fast=True)
    failed = ((result.node.name, result.error) for result in runner.results if result.error)
    return next((error._replace(message=f"{name}: {error.message}") for name, error in failed), None)


def trim(session: Session, source: str, rows: int) -> bool:
    """Returns whether the source had more."""
    if session.count(source) <= rows:
        return False
    table, kept = staged(source), "pz:kept"
    session.create_table(kept, f"FROM {table} LIMIT {rows}")
    session.rows(f"DROP TABLE {table}; ALTER TABLE {staged(kept)} RENAME TO {identifier(source)}")
    return True


def build_pipelines(plan: Plan, session: Session) -> NodeError | None:
    for node in plan.manifest.nodes.values():
        if isinstance(node.work, Pipeline):
            try:
                session.create_table(node.name, node.work.sql)
            except SqlError as error:
                return failure_of(error, node)
    return None
