"""The pages that a read has fetched: their records in files, and a log from which a retry goes on."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from msgspec import Raw

from pz_connectors.abi import Cancelled
from pz_connectors.http.bindings import Filling
from pz_connectors.http.columns import LINE_END
from pz_connectors.http.paging import Position
from pz_connectors.http.reads import Item

_FILE_BYTES = 4 * 2**20


class Page(NamedTuple):
    """All that a crawl needs to know of a page, once its records are spooled."""

    records: int = 0
    next: Position | None = None
    digest: int = 0
    delta: str | None = None
    cursors: tuple[str | None, str | None] = (None, None)
    """The first and the last."""
    items: Sequence[Item] = ()
    passed_over: str | None = None


def _page(stored: Any) -> Page:
    page = Page(*stored)
    value, url = page.next or (None, None)
    return page._replace(next=page.next and Position(Filling(*value) if value else None, url))


class Spool:
    """From any thread. `place` names a file, `identity` tells this read from another, and `on_full` gets each file."""

    def __init__(
        self, place: Callable[[str], Path], identity: str, started: str, on_full: Callable[[Path, int], None]
    ) -> None:
        self._place, self._on_full, self._lock = place, on_full, threading.Lock()
        self.started = started
        """When the first attempt began."""
        self.rows = self.size = self.longest = 0
        self.earlier: dict[str, Page] = {}
        self.files: dict[Path, int] = {}
        """With their sizes."""
        self._open: BinaryIO | None = None
        self._closed, self._log_path, kept = False, place("log"), [json.dumps([identity, started])]
        with suppress(OSError, ValueError, TypeError):
            self._load(identity, kept)
        self._log_path.write_text("\n".join(kept) + "\n")
        self._log = self._log_path.open("ab", buffering=0)
        for file, size in self.files.items():
            os.truncate(file, size)
            self.size += size
            on_full(file, self.longest)

    def _load(self, identity: str, kept: list[str]) -> None:
        """As far as the log is whole, and the records that it tells of are there."""
        head, *lines = self._log_path.read_text().splitlines()
        known, started = json.loads(head)
        for line in lines if known == identity else ():
            key, name, size, longest, stored = json.loads(line)
            page = _page(stored)
            if name:
                with self._place(name).open("rb") as records:
                    records.seek(size - len(LINE_END))
                    if records.read(len(LINE_END)) != LINE_END:
                        return
                self.files[self._place(name)], self.rows = size, self.rows + page.records
            self.earlier[key], self.started, self.longest, kept[0] = page, started, longest, head
            kept.append(line)

    def _write(self, *parts: bytes) -> tuple[str, int]:
        """Returns the file's name and size."""
        if self._open is None:
            self._open = self._place(str(len(self.files))).open("wb")
        file, written = Path(self._open.name), sum(map(self._open.write, parts))
        self._open.flush()
        self.files[file], self.size = self._open.tell(), self.size + written
        if self.files[file] >= _FILE_BYTES:
            self._seal()
        return file.name, self.files[file]

    def _seal(self) -> None:
        if self._open:
            file, self._open = self._open, None
            file.close()
            self._on_full(Path(file.name), self.longest)

    def add(self, key: str, page: Page, start: bytes, records: Sequence[Raw], longest: int, resumable: bool) -> None:
        """`start` begins each line. The log ends for good before a page that is not `resumable`."""
        lines = (LINE_END + start).join(records)
        with self._lock:
            if self._closed:
                raise Cancelled
            self.rows, self.longest = self.rows + len(records), max(self.longest, longest + len(start))
            name, size = self._write(start, lines, LINE_END) if records else ("", 0)
            if not resumable:
                self._log.close()
            elif not self._log.closed:
                self._log.write(json.dumps([key, name, size, self.longest, page]).encode() + b"\n")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._log.close()
            self._seal()

    def forget(self) -> None:
        """The next attempt starts from the first page."""
        self._log_path.unlink(missing_ok=True)
