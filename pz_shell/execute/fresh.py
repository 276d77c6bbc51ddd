"""Cuts a plan's sources down to their first rows, and runs its pipelines on those."""

from pz_connectors.abi import ConnectorError, SqlError
from pz_pure.compile.manifest import Pipeline
from pz_pure.plan.plan import Plan
from pz_pure.run.results import NodeError
from pz_pure.sqltext import identifier, staged
from pz_shell.execute.failures import failure_of
from pz_shell.execute.quarantine import sift
from pz_shell.workbench.protocol import Session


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
                sift(session, node.name, node.work)
            except (SqlError, ConnectorError) as error:
                return failure_of(error, node)
    return None
