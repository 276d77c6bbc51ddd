"""A run's folder in shared staging, and the tables in it. Each is a folder of Parquet files that never change."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from pz_connectors.files.tables import path_list
from pz_pure.columns.export import restoring
from pz_pure.columns.types import Column
from pz_pure.spark.carrying import spark_items, spark_schema
from pz_shell.workbench.spark.link import Spark, for_reading


def parts_of(folder: Path) -> list[Path]:
    """In the order of their rows."""
    return sorted(folder.glob("part-*"), key=lambda part: (len(part.name), part.name))


def parquet_sql(folder: Path) -> str:
    return f"read_parquet({path_list(parts_of(folder))}, hive_partitioning = false, can_have_nan = true)"


def entry_of(shared: Path, name: str) -> Path:
    """A link to the table's folder, by which a retry finds it."""
    return shared / f"table-{sha256(name.encode()).hexdigest()[:16]}"


@dataclass(frozen=True)
class Stored:
    folder: Path
    columns: tuple[Column, ...]
    rows: int
    ordered: bool = False

    @property
    def sql(self) -> str:
        return restoring(parquet_sql(self.folder), self.columns)

    def frame(self, spark: Spark, *more: str) -> Any:
        files = spark.session.read.schema(spark_schema(self.columns)).parquet(*for_reading([self.folder]))
        return files.selectExpr(*spark_items(self.columns), *more)


@dataclass
class Relation:
    """What Spark knows a table or view of staging by. Without `stored`, it reads files where they are."""

    view: str
    columns: tuple[Column, ...]
    sql: str
    """For DuckDB."""
    frame: Callable[[Spark], Any]
    stored: Stored | None = None
    _known: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def announce(self, spark: Spark) -> None:
        with self._lock:
            if not self._known:
                self.frame(spark).createOrReplaceTempView(self.view)
                self._known = True


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.relations: dict[str, Relation] = {}
        """By name, in lower case."""
        self.kept: set[Path] = set()
        """The folders that outlast the node that wrote them."""
        self._numbers = itertools.count()

    def fresh_name(self) -> str:
        return f"pz_staged_{next(self._numbers)}"

    def fresh_folder(self) -> Path:
        return self.folder / str(next(self._numbers))

    def relation(self, stored: Stored) -> Relation:
        return Relation(self.fresh_name(), stored.columns, stored.sql, stored.frame, stored)
