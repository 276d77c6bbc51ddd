"""One connector under test, and the ways to exercise it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import count
from typing import Any

from pz_connectors.abi import (
    Connector,
    ConnectorError,
    Context,
    Query,
    ReadRequest,
    Scan,
    Stream,
    WriteRequest,
    WriteSession,
    proved,
)
from pz_pure.columns.types import Column, parse_type
from pz_pure.options import Options
from pz_pure.plan.pushdown import Pushdown
from pz_pure.project.model import Read, Write
from pz_pure.run.landing import landing
from pz_pure.run.results import NodeError
from pz_pure.spec import Capability, ConnectorSpec
from pz_pure.state.slices import Bounds

Rows = list[tuple[Any, ...]]
PAIR = {"id": "bigint", "name": "varchar"}
_TOKENS = count(1)


class NotApplicable(Exception):
    """The connector does not claim what the vector tests."""


@dataclass(frozen=True)
class Trial:
    """One connector, on an empty target, in one tier."""

    spec: ConnectorSpec
    connector: Connector
    native: bool
    context: Callable[[], AbstractContextManager[Context]]
    read_options: Callable[[str], Options]
    """From an entity to the options that read all that was written to it."""
    write_options: Callable[[str], Options]
    witness: Callable[[str], Sequence[object]] | None = None
    """Reads an entity with another client: its column `v` in the order of `id`, as text, bytes or numbers."""
    prefix: str = ""
    """Starts the name of each entity, so that the target need not be empty."""
    sample: str | None = None
    """An entity that already holds rows, for a connector that cannot write its own."""

    @property
    def takes_query(self) -> bool:
        return self.native or self.spec.can(Capability.QUERY_WRITE)

    def needs(self, *any_of: Capability) -> None:
        if not self.spec.can(*any_of):
            raise NotApplicable(f"needs {' or '.join(any_of)}")

    def request(self, entity: str, strategy: str, order_by: tuple[str, ...] = ()) -> WriteRequest:
        self.needs(Capability.NATIVE_COPY if self.native else Capability.ARROW_WRITE)
        if strategy != "append":
            self.needs(Capability.REPLACE if strategy == "replace" else Capability.MERGE)
        keys = ("id",) if strategy == "merge" else ()
        entity = self.prefix + entity
        write = Write(strategy, keys, (), "fail_on_change", self.write_options(entity), order_by=order_by)
        return WriteRequest(entity, write, f"{next(_TOKENS):032x}")

    def session(self, entity: str, strategy: str, context: Context) -> WriteSession:
        return self.connector.write(self.request(entity, strategy), context)

    def data(self, sql: str, context: Context) -> Query | Stream:
        query = Query(sql, context.sql.columns(sql))
        return query if self.takes_query else context.sql.stream(query, 2**20)

    def write(self, entity: str, sql: str, strategy: str = "append", order_by: tuple[str, ...] = ()) -> int:
        with self.context() as source, self.context() as context:
            session = self.connector.write(self.request(entity, strategy, order_by), context)
            try:
                rows = session.prepare(self.data(sql, source))
                session.commit()
            except BaseException:
                session.abort()
                raise
            return rows

    def read(
        self,
        entity: str,
        columns: Mapping[str, str] | None = None,
        pushdown: Pushdown | None = None,
        bounds: Bounds | None = None,
    ) -> Rows:
        """As the engine would stage them, as text and in order."""
        contract = tuple(Column(name, parse_type(kind)) for name, kind in (columns or PAIR).items())
        request = self.reading(self.prefix + entity, contract)
        return self.staged(request._replace(pushdown=pushdown or Pushdown(), bounds=bounds))[1]

    def reading(self, entity: str, contract: tuple[Column, ...] | None = None) -> ReadRequest:
        self.needs(Capability.NATIVE_SCAN if self.native else Capability.ARROW_READ)
        return ReadRequest(entity, Read(contract, self.read_options(entity)), native=self.native)

    def staged(self, request: ReadRequest) -> tuple[tuple[Column, ...], Rows]:
        with self.context() as context, self.context() as engine:
            data = self.connector.read(request, context)
            query = proved(data, engine.sql) if isinstance(data, Scan) else engine.sql.receive(data)
            staged = landing(query.sql, query.columns, request.read.contract, request.pushdown, False, request.bounds)
            if isinstance(staged, NodeError):
                raise ConnectorError(*staged)
            return query.columns, engine.sql.rows(f"SELECT COLUMNS(*)::VARCHAR FROM (FROM ({staged.sql}) ORDER BY ALL)")


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"expected {expected!r:.500}, got {actual!r:.500}")


def expect_error(action: Callable[[], object], *kinds: type[Exception]) -> None:
    try:
        action()
    except NotApplicable:
        raise
    except kinds:
        return
    raise AssertionError(f"expected {' or '.join(kind.__name__ for kind in kinds)}")
