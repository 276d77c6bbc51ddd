"""One DuckDB instance for each open file, apart from the one that staging uses, whose settings do not suit it.

A process can open a file only once. It opens it read-only while nothing in it writes, so that others can read too.
"""

import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb

from pz_connectors.abi import Cancelled
from pz_connectors.databases.link import Purpose
from pz_connectors.duck import SETTINGS
from pz_pure.sqltext import literal

_CHANGED = threading.Condition()


@dataclass
class _Instance:
    connection: duckdb.DuckDBPyConnection
    writable: bool
    spill: "tempfile.TemporaryDirectory[str]"
    users: int = 0


_OPEN: dict[Path, _Instance] = {}


def _opened(file: Path, purpose: Purpose) -> _Instance:
    version, spill = purpose.options.text("storage_version"), tempfile.TemporaryDirectory(prefix="pz-")
    limit = f"{purpose.options.integer('memory_mib')}MiB"
    connection = duckdb.connect(config=SETTINGS | {"memory_limit": limit, "temp_directory": spill.name})
    how = "READ_ONLY" if not purpose.writes else f"STORAGE_VERSION {literal(version)}" if version else "READ_WRITE"
    try:
        connection.execute(f"SET GLOBAL TimeZone = 'UTC'; ATTACH {literal(str(file))} AS pz_file (TYPE duckdb, {how})")
    except BaseException:
        connection.close()
        spill.cleanup()
        raise
    return _Instance(connection, purpose.writes, spill)


def acquire(file: Path, purpose: Purpose, ended: Callable[[], bool]) -> duckdb.DuckDBPyConnection:
    """A cursor. A writer waits for those who opened the file read-only."""
    with _CHANGED:
        while purpose.writes and file in _OPEN and not _OPEN[file].writable:
            if ended():
                raise Cancelled
            _CHANGED.wait(0.05)
        instance = _OPEN[file] = _OPEN.get(file) or _opened(file, purpose)
        instance.users += 1
        return instance.connection.cursor()


def release(file: Path) -> None:
    with _CHANGED:
        instance = _OPEN[file]
        instance.users -= 1
        if not instance.users:
            del _OPEN[file]
            _CHANGED.notify_all()
            with instance.spill:
                instance.connection.close()
