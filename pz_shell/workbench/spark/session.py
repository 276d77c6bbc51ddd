"""Tables are Parquet files in shared staging, and the run's DuckDB has a view of each.

So DuckDB still binds every query and decides its types, and connectors, previews and retries read staging as ever.
A user's SQL runs on Spark or fails. pz's own runs there if it translates, and otherwise here, with a note.
"""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pz_connectors.abi import ConnectorError, SqlError
from pz_pure.codes import Code
from pz_pure.columns.types import Column, DataType
from pz_pure.plan.plan import Plan
from pz_pure.project.model import Capture
from pz_pure.run.changes import changes_table
from pz_pure.run.rehearsal import columns_depend_on_data
from pz_pure.spark.carrying import carried_sql
from pz_pure.spark.planning import authored_sql, refusal
from pz_pure.spark.translate import Untranslatable, translate
from pz_pure.spark.types import quoted, spark_type
from pz_pure.spark.writing import is_ordered
from pz_pure.sqltext import literal, named_tables, rejects_table, staged, subquery
from pz_shell.store.runs import shared_folder
from pz_shell.workbench.duck import DuckSession, DuckWorkbench
from pz_shell.workbench.protocol import Worker
from pz_shell.workbench.spark.files import Executors
from pz_shell.workbench.spark.link import NOT_SHARED, Link, Spark, failure_note, for_writing
from pz_shell.workbench.spark.shelf import Relation, Shelf, Stored, entry_of, parquet_sql, parts_of

T = TypeVar("T")


class SparkWorkbench:
    def __init__(self, plan: Plan, local: DuckWorkbench, link: Link, folder: Path) -> None:
        self.plan, self.local, self.link, self.shelf = plan, local, link, Shelf(folder)
        captured = (
            name for name, load in plan.manifest.sources(plan.steps).items() if isinstance(load.read.sync, Capture)
        )
        self.kept_here = {*map(rejects_table, plan.steps), *map(changes_table, captured)}
        """These need the order of their rows. Spark gets a copy if a pipeline reads one."""

    def session(self, worker: Worker | None = None) -> "SparkSession":
        assert worker
        return SparkSession(self, worker)

    def close(self) -> None:
        self.link.close()
        self.local.close()


class SparkSession(DuckSession):
    def __init__(self, bench: SparkWorkbench, worker: Worker) -> None:
        super().__init__(bench.local.cursor())
        self._bench, self._worker, self.shelf = bench, worker, bench.shelf
        self._authored = authored_sql(worker.node)
        self._temporary: list[str] = []
        self.litter: list[Path] = []
        """Folders to remove when the node ends."""
        if bench.plan.steps[worker.node.name].strategy in ("spark_scan", "spark_copy"):
            self.cluster = Executors(self)

    def on_spark(self, action: Callable[[Spark], T]) -> T:
        return self._bench.link.run(action, lambda: self._interrupted)

    def decline(self, reason: str) -> None:
        self._worker.note(f"{self._worker.node.name}: its rows pass through the pz process: {reason}")

    def _table_columns(self, sql: str) -> tuple[Column, ...]:
        def storable(flat: DataType) -> DataType:
            return DataType("INTEGER") if flat.name.strip('"') == "NULL" else flat

        return tuple(Column(name, type.replacing(storable)) for name, type in self.columns(f"FROM {subquery(sql)}"))

    def frame_of(self, sql: str, relations: Mapping[str, Relation]) -> Callable[[Spark], Any] | Untranslatable:
        tables = {name: relation.columns for name, relation in relations.items()}
        result = translate(sql, tables, lambda name: relations[name.lower()].view)
        if (translation := result.value_or(None)) is None:
            return result.failure()

        def frame(spark: Spark) -> Any:
            for relation in relations.values():
                relation.announce(spark)
            return spark.session.sql(translation.sql)

        return frame

    def _relations(self, sql: str) -> dict[str, Relation]:
        """Of the tables that the query names. One that only DuckDB has is copied out."""
        known = self.shelf.relations
        for name in named_tables(sql):
            if name not in known and self._is_table(name):
                self.shelf.kept.add((copy := self._store_here(f"FROM {staged(name)}")).folder)
                known.setdefault(name, self.shelf.relation(copy))
        return {name: known[name] for name in sorted(named_tables(sql)) if name in known}

    def _is_table(self, name: str) -> bool:
        """`staging` may also be an alias in the query."""
        return bool(self.rows(f"FROM (SHOW TABLES FROM staging) WHERE lower(name) = {literal(name)}"))

    def store(self, frame: Callable[[Spark], Any], columns: tuple[Column, ...], ordered: bool = False) -> Stored:
        """The executors write the frame's rows, and pz counts them again to see that it has all the files."""
        folder, names = self.shelf.fresh_folder(), [f"c{at}" for at in range(len(columns))]
        items = [f"CAST({n} AS {spark_type(c.type)}) AS {quoted(c.name)}" for n, c in zip(names, columns, strict=True)]

        def write(spark: Spark) -> int:
            typed, counts = spark.counting(frame(spark).toDF(*names).selectExpr(*items), "true")
            typed.write.parquet(for_writing(folder))
            return counts()[0]

        self.litter.append(folder)
        rows = self.on_spark(write)
        if not parts_of(folder) or self._rows_in(folder) != rows:
            raise ConnectorError(Code.STAGING_NOT_SHARED, "pz cannot see all that the executors wrote", NOT_SHARED)
        return Stored(folder, columns, rows, ordered)

    def _rows_in(self, folder: Path) -> int:
        return int(self.rows(f"SELECT count(*) FROM {parquet_sql(folder)}")[0][0])

    def _store_here(self, sql: str) -> Stored:
        folder, columns = self.shelf.fresh_folder(), self._table_columns(sql)
        self.litter.append(folder)
        folder.mkdir()
        target = literal(str(folder / "part-0.parquet"))
        [(rows,)] = self.rows(f"COPY {subquery(carried_sql(sql, columns))} TO {target} (FORMAT parquet)")
        return Stored(folder, columns, rows)

    def _store_there(self, sql: str) -> Stored | None:
        """None if DuckDB should run it after all."""
        named, authored = named_tables(sql), sql == self._authored
        if not authored and not (named and all(name in self.shelf.relations for name in named)):
            return None
        if (whole := None if authored else self.whole(sql)) and whole.stored:
            return whole.stored
        columns: tuple[Column, ...] = ()
        if not columns_depend_on_data(sql):
            self.columns(sql)  # This gives a mistake its line.
            columns = self._table_columns(sql)
        frame = whole.frame if whole else self.frame_of(sql, self._relations(sql))
        for name, type in columns:
            if callable(frame) and spark_type(type) is None:
                frame = Untranslatable(f"column '{name}' of type {type}", None, "cast it to another type")
        if isinstance(frame, Untranslatable):
            if authored:
                problem = refusal(self._worker.node, frame)
                raise ConnectorError(problem.code, f"{problem.message} ({problem.at})", problem.hint)
            self.decline(f"Spark cannot give the same result for {frame.construct}")
            return None
        try:
            return self.store(frame, columns or self._table_columns(sql), authored and is_ordered(sql))
        except SqlError as error:
            if authored:
                raise
            self.decline(failure_note(error))
            return None

    def whole(self, sql: str) -> Relation | None:
        """The relation of which the query is a plain copy."""
        copied = (name for name in named_tables(sql) if sql.lower() == f"from {staged(name)}")
        return self.shelf.relations.get(next(copied, ""))

    def _shelve(self, name: str, relation: Relation) -> None:
        self._create("OR REPLACE VIEW", name, relation.sql)
        self.shelf.relations[name.lower()] = relation

    def temporary(self, relation: Relation) -> str:
        """SQL for a table that lasts until the node ends."""
        self._temporary.append(name := relation.view.replace("_", ":"))
        self._shelve(name, relation)
        return staged(name)

    def _keep(self, name: str, stored: Stored) -> int:
        self.drop(name)
        self.shelf.kept.add(stored.folder)
        entry_of(self.shelf.folder, name).symlink_to(stored.folder.name)
        self._shelve(name, self.shelf.relation(stored))
        return stored.rows

    def create_table(self, name: str, sql: str) -> int:
        if name in self._bench.kept_here:
            return super().create_table(name, sql)
        return self._keep(name, self._store_there(sql) or self._store_here(sql))

    def create_view(self, name: str, sql: str) -> None:
        """Only Parquet files stay where they are. Any other view would be computed here for the sinks below."""
        if sql != self._authored and (whole := self.whole(sql)) and not whole.stored:
            self._shelve(name, whole)
        else:
            self.create_table(name, sql)

    def copy_table(self, staging: Path, name: str) -> int:
        """From a run on Spark, the files are linked, so each run can be swept on its own."""
        sql, folder = self._earlier(staging, name), self.shelf.fresh_folder()
        parts = [part for shared in shared_folder(staging.parent) for part in parts_of(entry_of(shared, name))]
        if parts and name not in self._bench.kept_here:
            self.litter.append(folder)
            with suppress(OSError):
                folder.mkdir()
                for part in parts:
                    os.link(part, folder / part.name)
                return self._keep(name, Stored(folder, self.columns(sql), self._rows_in(folder)))
        return self.create_table(name, sql)

    def drop(self, name: str) -> None:
        super().drop(name)
        entry_of(self.shelf.folder, name).unlink(missing_ok=True)
        if (relation := self.shelf.relations.pop(name.lower(), None)) and relation.stored:
            self.shelf.kept.discard(relation.stored.folder)
            self.litter.append(relation.stored.folder)

    def remove(self, name: str, test: str) -> int:
        """Spark would shuffle the rows of a pipeline that has put them in order."""
        sql, old = (
            f"SELECT * FROM {staged(name)} AS checked WHERE ({test}) IS NOT TRUE",
            self.shelf.relations[name.lower()].stored,
        )
        assert old
        new = (
            replace(self._store_here(sql), ordered=True)
            if old.ordered
            else self._store_there(sql) or self._store_here(sql)
        )
        return old.rows - self._keep(name, new)

    def computed(self, sql: str) -> str:
        return f"FROM {self.temporary(self.shelf.relation(stored))}" if (stored := self._store_there(sql)) else sql

    def narrowed(self, name: str, test: str) -> str:
        return subquery(self.computed(f"SELECT * FROM {staged(name)} WHERE {test}"))

    def close(self) -> None:
        self._interrupted = False
        try:
            for name in self._temporary:
                super().drop(name)
                del self.shelf.relations[name]
        finally:
            for folder in set(self.litter) - self.shelf.kept:
                shutil.rmtree(folder, ignore_errors=True)
            super().close()
