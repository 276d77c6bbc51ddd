"""The executors read a source's files and write a sink's. pz only makes links, and moves finished files."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pz_connectors.abi import ConnectorError, Query, Scan, SqlError
from pz_pure import limits
from pz_pure.codes import Code
from pz_pure.columns.types import BIGINT, VARCHAR, Column
from pz_pure.spark import reading, writing
from pz_pure.spark.carrying import spark_schema
from pz_pure.spark.reading import FileGroup
from pz_pure.spark.translate import Untranslatable
from pz_pure.spark.types import quoted
from pz_pure.spark.writing import Encoding
from pz_pure.sqltext import identifier, staged
from pz_shell.workbench.spark.link import NOT_SHARED, Spark, failure_note, for_reading, for_writing
from pz_shell.workbench.spark.shelf import Relation, Stored, parts_of

if TYPE_CHECKING:
    from pz_shell.workbench.spark.session import SparkSession

Piece = tuple[Sequence[str | None], Callable[[Path, bool], int]]
_FILE, _ROW, _PART = "pz:file", "pz:row", "pz_part"


def _selecting(frame: Any, steps: Sequence[Sequence[str]]) -> Any:
    return reduce(lambda earlier, items: earlier.selectExpr(*items), steps, frame)


def _union(frames: Sequence[Any]) -> Any:
    return reduce(lambda first, second: first.union(second), frames)


def _move(part: Path, rows: int, path: Path, _packed: bool) -> int:
    shutil.move(part, path)
    return rows


class Executors:
    def __init__(self, session: "SparkSession") -> None:
        self._session, self._shelf, self.decline = session, session.shelf, session.decline

    def _links(self, group: FileGroup) -> list[Path]:
        """Spark passes over some names, and unpacks others. It does neither to a number."""
        (folder := self._shelf.fresh_folder()).mkdir()
        links = [folder / str(number) for number in range(len(group.files))]
        for link, file in zip(links, group.files, strict=True):
            link.symlink_to(file.path)
        return links

    def _sees(self, spark: Spark, group: FileGroup, links: Sequence[Path]) -> bool:
        """Whether Spark has the same files at those paths, and of Parquet the same columns."""
        listing = spark.session.read.format("binaryFile").load(for_reading(links))
        seen = listing.selectExpr("int(_metadata.file_name)", "length", "unix_seconds(modificationTime)").collect()
        if sorted(map(tuple, seen)) != [
            (n, file.size, file.modified_ns // 10**9) for n, file in enumerate(group.files)
        ]:
            return False
        if group.layout.format != "parquet" or not (wanted := reading.stored_columns(group.layout)):
            return True
        stored = dict(spark.session.read.parquet(*for_reading(links[:1])).dtypes)
        expected = spark.session.read.schema(spark_schema(wanted)).parquet(*for_reading(links[:1])).dtypes
        return all(stored.get(name) == kind for name, kind in expected)

    def read(self, groups: Sequence[FileGroup], own: Scan) -> Scan | None:
        linked = [(group, self._links(group)) for group in groups]
        try:
            if not self._session.on_spark(lambda spark: all(self._sees(spark, *each) for each in linked)):
                self.decline("Spark does not see the same files and columns as pz")
                return None
            if groups[0].layout.format == "parquet":
                relation = Relation(self._shelf.fresh_name(), own.columns, own.sql, partial(self._parquet, linked))
                return own._replace(sql=f"FROM {self._session.temporary(relation)}", guarded=False)
            stored = self._text(linked, own.columns)
        except SqlError as error:
            self.decline(failure_note(error))
            return None
        return Scan(f"FROM {self._session.temporary(self._shelf.relation(stored))}", own.columns) if stored else None

    def _parquet(self, linked: Sequence[tuple[FileGroup, Sequence[Path]]], spark: Spark) -> Any:
        def frame(group: FileGroup, links: Sequence[Path]) -> Any:
            schema, reader = spark_schema(reading.stored_columns(group.layout)), spark.session.read
            files = (reader.schema(schema) if schema else reader).parquet(*for_reading(links))
            return _selecting(files, reading.parquet_steps(group))

        return _union([frame(*each) for each in linked])

    def _text(self, linked: Sequence[tuple[FileGroup, Sequence[Path]]], columns: tuple[Column, ...]) -> Stored | None:
        """A header is known by its text, so a row that repeats it shows in their count."""
        tallies: list[Callable[[], list[int]]] = []

        def frame(spark: Spark, group: FileGroup, links: Sequence[Path]) -> Any:
            steps, items = reading.text_steps(group)
            lines, tally = spark.counting(
                _selecting(spark.session.read.text(for_reading(links)), steps), "odd", "heading"
            )
            tallies.append(tally)
            return lines.where("NOT skipped").selectExpr(*items)

        stored = self._session.store(lambda spark: _union([frame(spark, *each) for each in linked]), columns)
        expected = [[0, len(group.files) * (group.layout.format != "json")] for group, _ in linked]
        if self._session.on_spark(lambda _: [tally() for tally in tallies]) == expected:
            return stored
        self.decline("some rows or values are not plainly written")
        return None

    def write(self, query: Query, encoding: Encoding, keys: Sequence[str]) -> list[Piece] | None:
        relation = self._session.whole(query.sql)
        assert relation and relation.stored
        try:
            found = writing.obstacle(encoding, query.columns) or self._write(relation.stored, encoding, keys)
        except SqlError as error:
            found = failure_note(error)
        if isinstance(found, str):
            self.decline(found)
            return None
        return found

    def _write(self, stored: Stored, encoding: Encoding, keys: Sequence[str]) -> list[Piece] | str:
        """One task writes each file. A Parquet table in one part is already the file."""
        self._session.litter.append(folder := self._shelf.fresh_folder())
        if encoding.format == "parquet" and not keys and len(parts := parts_of(stored.folder)) == 1:
            with suppress(OSError):
                folder.mkdir()
                os.link(parts[0], folder / "part")
                if parts[0].stat().st_nlink == 2:  # Two outputs must not be one file.
                    return [((), partial(_move, folder / "part", stored.rows))]
            shutil.rmtree(folder, ignore_errors=True)
        numbered = Relation(
            self._shelf.fresh_name(),
            (*stored.columns, Column(_FILE, VARCHAR), Column(_ROW, BIGINT)),
            "",
            lambda spark: stored.frame(
                spark, f"_metadata.file_name AS {quoted(_FILE)}", f"_metadata.row_index AS {quoted(_ROW)}"
            ),
        )
        names = [f"pz:key{at}" for at in range(len(keys))]
        items = [*writing.duck_items(encoding, stored.columns), identifier(_FILE), identifier(_ROW)]
        items += (f"{key} AS {identifier(name)}" for key, name in zip(keys, names, strict=True))
        rows = self._session.frame_of(f"SELECT {', '.join(items)} FROM {staged('t')}", {"t": numbered})
        if isinstance(rows, Untranslatable):
            return f"Spark cannot give the same result for {rows.construct}"
        counts = self._session.on_spark(partial(_written, rows, stored, encoding, names, folder))
        if len(counts) > limits.PARTITIONS:
            return "there are too many partitions"
        pieces: list[Piece] = []
        for part, values, count in counts:
            if len(parts := parts_of(folder / f"{_PART}={part}" if keys else folder)) != 1:
                raise ConnectorError(Code.STAGING_NOT_SHARED, "pz cannot see all that the executors wrote", NOT_SHARED)
            pieces.append((values, partial(_move, parts[0], count)))
        return pieces


def _written(
    rows: Callable[[Spark], Any], stored: Stored, encoding: Encoding, keys: Sequence[str], folder: Path, spark: Spark
) -> list[tuple[str, Sequence[str | None], int]]:
    """Each partition's digest, keys and rows."""
    frame, items = rows(spark), writing.spark_items(encoding, stored.columns)
    order = [spark.expr(quoted(name)) for name in (_FILE, _ROW)] * stored.ordered
    counts: list[tuple[str, Sequence[str | None], int]] = [("", (), stored.rows)]
    if keys:
        values = f"array({', '.join(map(quoted, keys))})"
        digest = f"'p' || sha2(to_json({values}), 256)"
        found = frame.selectExpr(digest + " AS part", values + " AS keys").groupBy("part", "keys").count()
        counts = sorted(map(tuple, found.limit(limits.PARTITIONS + 1).collect()))
        if len(counts) > limits.PARTITIONS:
            return counts
        frame = frame.repartition(spark.expr(digest)).sortWithinPartitions(spark.expr(digest), *order)
        items.append(f"{digest} AS {_PART}")
    else:
        frame = frame.coalesce(1).sortWithinPartitions(*order) if order else frame.coalesce(1)
    frame, tally = spark.counting(frame.selectExpr(*items), "true")
    writer = frame.write.format(encoding.format).options(**encoding.options)
    (writer.partitionBy(_PART) if keys else writer).save(for_writing(folder))
    if tally() != [stored.rows]:
        raise ConnectorError(Code.STAGING_NOT_SHARED, "the executors did not find all the staged rows", NOT_SHARED)
    return counts
