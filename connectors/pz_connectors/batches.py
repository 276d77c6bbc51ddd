"""Streams of Arrow batches: sizing them, and handing them to a library that pulls them."""

from collections.abc import Callable, Iterable, Iterator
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


def pieces(batches: Iterable[Any], next_size: Callable[[], int]) -> Iterator[Iterator[Any]]:
    """At least one run of batches, each with as many rows as is asked for, but the last."""
    source = (batch for batch in batches if batch.num_rows)
    held = next(source, None)

    def piece(room: int) -> Iterator[Any]:
        nonlocal held
        while held is not None and room:
            taken, held = held.slice(0, room), held.slice(min(room, held.num_rows))
            room -= taken.num_rows
            yield taken
            held = held if held.num_rows else next(source, None)

    while True:
        yield (current := piece(next_size()))
        for _ in current:  # What the reader left.
            pass
        if held is None:
            return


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
