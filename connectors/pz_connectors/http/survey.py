"""Looks through each of a spool's files while the crawl goes on, for what the query must know of all the records."""

import threading
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self

from pz_connectors.abi import Context
from pz_connectors.http import columns
from pz_connectors.http.workers import Task


class Survey:
    def __init__(self, context: Context) -> None:
        self._sql, self._lock = context.sql, threading.Lock()
        self._files: SimpleQueue[tuple[Path, int] | None] = SimpleQueue()
        self._wanted = True
        self.shapes: dict[tuple[str, ...] | None, None] = {}
        """Each distinct list of keys. None stands for a record that is not an object."""
        self.long_numbers = False
        self._task = Task(self._work)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """The connector has one cursor, so the crawl's own queries go through here too."""
        with self._lock:
            return self._sql.rows(sql)

    def add(self, file: Path, longest: int) -> None:
        self._files.put((file, longest))

    def _work(self) -> None:
        while (file := self._files.get()) and self._wanted:
            for keys, is_object, long in self.rows(columns.survey_sql(columns.lines_sql([file[0]], file[1]))):
                self.shapes[tuple(keys) if is_object else None] = None
                self.long_numbers |= long

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._wanted = failure is None
        self._files.put(None)
        self._task.result(lambda: None)
