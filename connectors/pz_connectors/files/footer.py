"""Parquet's footer: where things are in the file, and the same footer with fewer row groups. Nothing here does IO."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pz_connectors.files.fetching import Span

MAGIC = b"PAR1"
_ROWS, _ROW_GROUPS = 3, 4
_BYTE, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT, _UUID = 3, 7, 8, 9, 10, 11, 12, 13
_WIDTHS = {1: 0, 2: 0, _BYTE: 1, _DOUBLE: 8, _UUID: 16}


class Extent(NamedTuple):
    """A column chunk or a bloom filter. Some writers give no size, or too small a one."""

    start: int
    size: int | None
    wanted: bool


def footer_start(last_eight: bytes, size: int) -> int | None:
    start = size - 8 - int.from_bytes(last_eight[:4], "little")
    return start if last_eight[4:] == MAGIC and start >= len(MAGIC) else None


def leaves(children: Sequence[int | None]) -> list[range]:
    """From each schema element's number of children, root first, to each top-level field's column chunks."""
    found, first, count, pending = [], 0, 0, 1
    for own in children[1:]:
        count, pending = count + (not own), pending - 1 + (own or 0)
        if not pending:
            found.append(range(first, count))
            first, pending = count, 1
    return found


def spans_of(extents: Sequence[Extent], end: int) -> list[Span]:
    """Each wanted extent up to the next, and the page indexes, which follow the last. `end` cuts them off."""
    if not any(extent.wanted for extent in extents):
        return []
    ordered = sorted(extents, key=lambda extent: extent.start)
    nexts = [*(extent.start for extent in ordered[1:]), end]
    spans = [(e.start, max(to, e.start + (e.size or 0))) for e, to in zip(ordered, nexts, strict=True) if e.wanted]
    indexes = ordered[-1].start + (ordered[-1].size or 0), end
    return [(max(0, start), min(stop, end)) for start, stop in (*spans, indexes)]


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


class _Thrift:
    """Steps over values in Thrift's compact protocol."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def varint(self) -> int:
        low = self.byte()
        return low if low < 128 else low & 127 | self.varint() << 7

    def fields(self) -> Iterator[tuple[int, int]]:
        number = 0
        while head := self.byte():
            number = number + (head >> 4) if head >> 4 else self.varint() >> 1
            yield number, head & 15

    def items(self) -> tuple[int, int]:
        head = self.byte()
        return self.varint() if head >> 4 == 15 else head >> 4, head & 15

    def skip(self, kind: int) -> None:
        if kind == _STRUCT:
            for _, inner in self.fields():
                self.skip(inner)
        elif kind in (_LIST, _SET, _MAP):
            count, inner = (self.varint(), 0) if kind == _MAP else self.items()
            kinds = divmod(self.byte(), 16) if kind == _MAP and count else (inner,)
            for each in kinds * count:
                self.skip(max(each, _BYTE))  # In a collection, a boolean takes a byte.
        elif kind in _WIDTHS:
            self.at += _WIDTHS[kind]
        else:
            value = self.varint()
            self.at += value if kind == _BINARY else 0


def with_row_groups(footer: bytes, kept: Collection[int], rows: int) -> bytes:
    """The end of a file that has only those row groups, which hold `rows` rows."""
    thrift, out, copied = _Thrift(footer), b"", 0
    for number, kind in thrift.fields():
        start = thrift.at
        if number == _ROW_GROUPS:
            value = [bytes([0xF0 | _STRUCT]), _varint(len(kept))]
            for group in range(thrift.items()[0]):
                first = thrift.at
                thrift.skip(_STRUCT)
                value += [footer[first : thrift.at]] * (group in kept)
        else:
            thrift.skip(kind)
            value = [_varint(rows << 1) if number == _ROWS else footer[start : thrift.at]]
        out, copied = out + footer[copied:start] + b"".join(value), thrift.at
    out += footer[copied : thrift.at]
    return out + len(out).to_bytes(4, "little") + MAGIC
