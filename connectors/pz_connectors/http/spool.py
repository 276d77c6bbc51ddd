"""The pages that a read has fetched: their records in one file, and a log from which a retry goes on."""

import json
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Raw

from pz_connectors.abi import Cancelled
from pz_connectors.http.bindings import Filling
from pz_connectors.http.columns import LINE_END
from pz_connectors.http.paging import Position
from pz_connectors.http.reads import Item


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
    """From any thread. `identity` tells this read from another, and `started` is when its first attempt began."""

    def __init__(self, records: Path, log: Path, identity: str, started: str) -> None:
        self.path, self._log_path, self._lock = records, log, threading.Lock()
        self.started, self.rows, self.size, self.longest = started, 0, 0, 0
        self.earlier: dict[str, Page] = {}
        kept = [json.dumps([identity, started])]
        with suppress(OSError, ValueError, TypeError):
            self._load(identity, kept)
        log.write_text("\n".join(kept) + "\n")
        self._log, self._records = log.open("ab", buffering=0), records.open("ab")
        self._records.truncate(self.size)

    def _load(self, identity: str, kept: list[str]) -> None:
        """As far as the log is whole, and the records that it tells of are there."""
        head, *lines = self._log_path.read_text().splitlines()
        known, started = json.loads(head)
        with self.path.open("rb") as records:
            for line in lines if known == identity else ():
                key, size, longest, stored = json.loads(line)
                if size and os.pread(records.fileno(), len(LINE_END), size - len(LINE_END)) != LINE_END:
                    return
                self.earlier[key] = page = _page(stored)
                self.started, self.size, self.longest, kept[0] = started, size, longest, head
                self.rows += 0 if page.items else page.records
                kept.append(line)

    def add(self, key: str, page: Page, start: bytes, records: Sequence[Raw], longest: int, resumable: bool) -> None:
        """`start` begins each line."""
        lines = (LINE_END + start).join(records)
        with self._lock:
            if self._records.closed:
                raise Cancelled
            if records:
                self.size += sum(map(self._records.write, (start, lines, LINE_END)))
                self._records.flush()
                self.rows, self.longest = self.rows + len(records), max(self.longest, longest + len(start))
            if not resumable:
                self._log.close()
            elif not self._log.closed:
                self._log.write(json.dumps([key, self.size, self.longest, page]).encode() + b"\n")

    def close(self) -> None:
        with self._lock:
            self._log.close()
            self._records.close()

    def forget(self) -> None:
        """The next attempt starts from the first page."""
        self._log_path.unlink(missing_ok=True)
