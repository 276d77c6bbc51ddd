"""Cuts the file that DuckDB writes into parts as it is written. It goes through a pipe, so no disk holds it."""

import fcntl
import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pz_connectors.abi import ConnectorError
from pz_connectors.files.options import is_packed
from pz_connectors.files.writing import Fill
from pz_pure.codes import Code

_MOST_PARTS = 10_000
_GRACE = 0.2


def part_bytes(number: int) -> int:
    """Parts grow, so that the 10,000 that S3 allows hold 484 GiB."""
    return 8 * 2**20 << (number - 1) // 2000


def _gzipped(pipe: BinaryIO) -> Callable[[int], bytes]:
    """DuckDB does not compress what it writes to a pipe."""
    packer, ready, ended = zlib.compressobj(wbits=31), bytearray(), False

    def read(size: int) -> bytes:
        nonlocal ended
        while len(ready) < size and not ended:
            ended = not (chunk := pipe.read(2**20))
            ready.extend(packer.flush() if ended else packer.compress(chunk))
        data, ready[:size] = bytes(ready[:size]), b""
        return data

    return read


def in_parts(fill: Fill, take: Callable[[bytes], None], url: str) -> tuple[int, bytes]:
    """Gives `take` each full part, on another thread. Returns the rows, and the bytes after the last full part."""
    source, sink = os.pipe()
    with suppress(AttributeError, OSError):  # Only Linux can, and only up to a quota.
        fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 2**20)

    def cut() -> bytes:
        with open(source, "rb") as pipe:  # If this fails, closing the pipe stops DuckDB.
            read = _gzipped(pipe) if is_packed(url) else pipe.read
            for number in range(1, _MOST_PARTS + 1):
                if len(data := read(part_bytes(number))) < part_bytes(number):
                    return data
                take(data)
        raise ConnectorError(Code.PAST_LIMIT, f"{url} needs more than {_MOST_PARTS} parts", "set `partition_by`")

    pool = ThreadPoolExecutor(1, "pz-cutter")
    rest = pool.submit(cut)
    pool.shutdown(wait=False)
    try:
        try:
            rows = fill(Path(f"/dev/fd/{sink}"), False)
        finally:
            os.close(sink)
    except Exception:
        if wait([rest], _GRACE).done:
            rest.result()  # Its failure is why DuckDB's pipe broke.
        raise
    return rows, rest.result()
