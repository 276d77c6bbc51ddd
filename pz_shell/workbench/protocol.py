"""What the executors need from an SQL engine."""

from pathlib import Path
from typing import Protocol

from pz_connectors.abi import Sql


class Session(Sql, Protocol):
    """One cursor, used by one node. Names are of tables and views in staging."""

    def create_table(self, name: str, sql: str) -> int:
        """Returns the number of rows."""

    def extend_table(self, name: str, sql: str) -> int:
        """Returns the number of rows added. Other sessions see them at once, with higher `rowid`s than the rest."""

    def create_view(self, name: str, sql: str) -> None: ...

    def create_empty(self, name: str, sql: str) -> None:
        """A table with the query's columns. The query is bound, not run."""

    def copy_table(self, staging: Path, name: str) -> int:
        """From an earlier run's staging. Returns the number of rows."""

    def drop(self, name: str) -> None:
        """The table or view, if there is one."""

    def count(self, name: str) -> int: ...

    def parse(self, sql: str) -> None: ...

    def interrupt(self) -> None:
        """From any thread. The running statement, and every later one, raises Cancelled."""

    def close(self) -> None: ...


class Workbench(Protocol):
    def session(self) -> Session: ...

    def close(self) -> None: ...
