"""Brings a node's rejected rows into staging. Nothing here outlasts the run."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pz_connectors.abi import ConnectorError, SqlError
from pz_pure.codes import Code
from pz_pure.columns.types import DataType
from pz_pure.compile.manifest import Node, Pipeline
from pz_pure.run import rejects, sifting
from pz_pure.run.rejects import Reject
from pz_pure.run.results import NodeError
from pz_pure.sqltext import fold, rejects_table, staged
from pz_pure.state.entries import RowSet
from pz_pure.state.marks import Mark, cursor_type_of, parse_mark
from pz_pure.state.slices import Measured
from pz_shell.workbench.protocol import Session

if TYPE_CHECKING:
    from pz_shell.execute.job import Job

Keep = Callable[["Job", int], None]
"""Stores for good the rejects of a job's node, of which there are so many."""


def _replace(session: Session, node: str, sql: str) -> int:
    session.drop(rejects_table(node))
    return session.create_table(rejects_table(node), sql)


def no_rejects(session: Session, node: Node) -> None:
    """For a node whose rows were not read, so that a query of its rejects binds."""
    if node.quarantines:
        _replace(session, node.name, rejects.NO_REJECTS)


def examples(session: Session, node: str, rows: int = 3) -> list[Reject]:
    return [Reject(*row) for row in session.rows(rejects.first_sql(node, rows))]


def land_rejects(session: Session, node: str, offered: str | None, run_id: str, known: Sequence[str]) -> int:
    """Of what a connector set aside, all but the `known` rows. Returns their number."""
    session.rows(rejects.seen_sql(offered or rejects.NONE_OFFERED))
    return _replace(session, node, rejects.fresh_sql(run_id, node, known))


def _cursor_type(session: Session, node: str, cursor: str) -> DataType:
    return next(column.type for column in session.columns(f"FROM {staged(node)}") if fold(column.name) == fold(cursor))


def recurring(session: Session, node: str, cursor: str, mark: Mark | None) -> tuple[str, ...]:
    kind = _cursor_type(session, node, cursor)
    return tuple(row[0] for row in session.rows(rejects.recurring_sql(kind, mark if cursor_type_of(kind) else None)))


def reached(session: Session, node: str, cursor: str, found: Measured, horizon: Mark) -> Measured:
    """For a read that was cut short. Its order is proved, so it has got as far as its last row, rejected or not."""
    [(text,)] = session.rows(rejects.top_sql(_cursor_type(session, node, cursor), horizon))
    if (top := parse_mark(text or "")) is None or (found.top and found.top.value >= top.value):
        return found
    return found._replace(top=top.floored(found.type), at_top=RowSet())


def sift(session: Session, node: str, pipeline: Pipeline, run_id: str = "") -> int | None:
    """Moves the rows that fail a quarantining check out of the pipeline's table. Returns their number."""
    if not pipeline.sieves:
        return None
    columns, sieves = session.columns(f"FROM {staged(node)}"), {}
    for name, check in pipeline.sieves:
        try:
            if listing := sifting.listing_sql(node, name, check):
                session.rows(listing[0])
            sieve = sifting.sieve(node, name, check, columns, session.columns(listing[1]) if listing else ())
            if isinstance(sieve, NodeError):
                raise ConnectorError(*sieve)
            session.columns(f"FROM {staged(node)} AS checked WHERE {sieve.test}")
            if sieve.strays and session.rows(sieve.strays):
                raise ConnectorError(*sifting.untraceable(name, check))
        except SqlError as error:
            if error.kind == "other":
                raise
            cause = str(error).partition("\n")[0]
            raise ConnectorError(Code.NODE_FAILED, f"{name}: {cause} ({check.at})", "correct the check") from None
        sieves[name] = sieve
    if rejected := _replace(session, node, sifting.rejected_sql(run_id, node, columns, sieves)):
        removed = session.remove(node, sifting.any_test(sieves))
        assert removed == rejected
    return rejected


def violations(session: Session, pipeline: str, check: str) -> int:
    return int(session.rows(sifting.count_sql(pipeline, check))[0][0])
