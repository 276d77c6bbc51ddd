"""What the executors need from an SQL engine."""

from typing import Protocol

from pz_connectors.abi import Sql


class Session(Sql, Protocol):
    """One cursor, used by one node. Names are of tables and views in staging."""

    def create_table(self, name: str, sql: str) -> int:
        """Returns the number of rows."""

    def create_view(self, name: str, sql: str) -> None: ...

    def create_empty(self, name: str, sql: str) -> None:
        """A table with the query's columns. The query is bound, not run."""

    def drop_view(self, name: str) -> None: ...

    def count(self, name: str) -> int: ...

    def parse(self, sql: str) -> None: ...

    def interrupt(self) -> None:
        """From any thread. The running statement, and every later one, raises Cancelled."""

    def close(self) -> None: ...


class Workbench(Protocol):
    def session(self) -> Session: ...

    def close(self) -> None: ...
