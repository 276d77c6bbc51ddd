"""What the executors need from an SQL engine. All SQL is in DuckDB's dialect, wherever it runs.

`rows` and `stream` bring what they read through the pz process, and change no table in staging.
"""

from pathlib import Path
from typing import Protocol

from pz_connectors.abi import Cluster, Sql
from pz_pure.compile.manifest import Node


class Worker(Protocol):
    """Whom a session works for."""

    node: Node

    def note(self, message: str) -> None: ...


class Session(Sql, Protocol):
    """One cursor, used by one node. Names are of tables and views in staging."""

    @property
    def cluster(self) -> Cluster | None:
        """Set if executors should read or write the node's files."""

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

    def remove(self, name: str, test: str) -> int:
        """Deletes each row, `checked`, that passes the test. Returns their number."""

    def computed(self, sql: str) -> str:
        """A query for the same rows, for `rows` to run. An engine elsewhere computes them first."""

    def narrowed(self, name: str, test: str) -> str:
        """In the same way, SQL for a table that has at least those rows of this one that pass the test."""

    def count(self, name: str) -> int: ...

    def parse(self, sql: str) -> None: ...

    def interrupt(self) -> None:
        """From any thread. The running statement, and every later one, raises Cancelled."""

    def close(self) -> None: ...


class Workbench(Protocol):
    def session(self, worker: Worker | None = None) -> Session: ...

    def close(self) -> None: ...
