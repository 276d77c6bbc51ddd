"""Streams of Arrow batches: sizing them, and handing them to a library that pulls them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa


def gathered(batches: Iterable[Any], most_bytes: int) -> Iterator[Any]:
    """Small batches joined into larger ones."""
    pending: list[Any] = []
    size = 0
    for batch in batches:
        if pending and size + batch.nbytes > most_bytes:
            yield pa.concat_batches(pending) if pending[1:] else pending[0]
            pending, size = [], 0
        pending.append(batch)
        size += batch.nbytes
    if pending:
        yield pa.concat_batches(pending) if pending[1:] else pending[0]


def empty(schema: Any) -> Any:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


class Pulled:
    """A reader for a library that keeps only the text of its producer's exception, or takes one for the end."""

    def __init__(self, schema: Any, batches: Iterable[Any]) -> None:
        self.error: BaseException | None = None
        self.rows = 0
        self.reader = pa.RecordBatchReader.from_batches(schema, self._guarded(batches))

    def _guarded(self, batches: Iterable[Any]) -> Iterator[Any]:
        try:
            for batch in batches:
                self.rows += batch.num_rows
                yield batch
        except GeneratorExit:
            raise
        except BaseException as error:
            self.error = error
            raise RuntimeError("the stream failed") from None

    @contextmanager
    def pulling(self) -> Iterator[Any]:
        try:
            yield self.reader
        finally:
            if self.error:
                raise self.error from None
