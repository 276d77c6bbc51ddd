"""Brings remote files, or spans of them, to scratch files. What is left out stays a hole, which takes no space."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import TypeAlias

from pz_connectors.abi import Context, ReadRequest
from pz_connectors.files.tables import DataFile

Span: TypeAlias = tuple[int, int]
REQUEST_BYTES = 8 * 2**20
GAP_BYTES = 64 * 2**10
_SAMPLE_BYTES = 64 * 2**20


def requests_for(spans: Iterable[Span]) -> list[Span]:
    """Spans that lie close are joined, and long ones are cut."""
    joined: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if joined and start <= joined[-1][1] + GAP_BYTES:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return [(at, min(end, at + REQUEST_BYTES)) for start, end in joined for at in range(start, end, REQUEST_BYTES)]


def size_of(file: DataFile) -> int:
    """How much of it is still remote."""
    return file.remote.size if file.remote else 0


def fetch(wanted: Sequence[tuple[DataFile, Iterable[Span]]], context: Context) -> None:
    from pz_connectors.files.workers import in_parallel

    def copy(file: DataFile, start: int, end: int) -> None:
        assert file.remote
        data = file.remote.get(start, end)
        with file.path.open("r+b") as out:
            out.seek(start)
            out.write(data)

    for file, _ in wanted:
        if not file.path.exists():
            file.path.touch(0o600)
            os.truncate(file.path, size_of(file))
    copies = (partial(copy, file, *span) for file, spans in wanted for span in requests_for(spans))
    in_parallel(copies, context.checkpoint)


def fetched(files: Sequence[DataFile], context: Context) -> Sequence[DataFile]:
    """The files, each whole on a local disk."""
    if not any(file.remote for file in files):
        return files
    fetch([(file, [(0, size_of(file))]) for file in files], context)
    return [file._replace(remote=None) for file in files]


def sampled(files: Sequence[DataFile], request: ReadRequest) -> Sequence[DataFile]:
    """Where only the columns are wanted, the first few remote files stand for all."""
    if not request.only_columns:
        return files
    return files[: max(1, sum(total <= _SAMPLE_BYTES for total in accumulate(map(size_of, files))))]
