"""Decodes pgoutput's messages, a batch at a time and a column at a time, with no Python object for any value.

A batch is one buffer of messages. An array of positions, one for each message, moves through it from field to field.
"""

import struct
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pz_connectors.postgres.dialect import EPOCH_MICROSECONDS

_OPERATIONS = {"I": "insert", "U": "update", "D": "delete", "T": "truncate"}


class Tuples(NamedTuple):
    values: list[Any]
    unchanged: list[Any]
    """For each column, where the message leaves out a large value that did not change."""
    end: Any


class _Bytes:
    def __init__(self, messages: Any) -> None:
        _, offsets, self._data = messages.buffers()
        self.starts = pa.Array.from_buffers(pa.int32(), len(messages), [None, offsets], offset=messages.offset).cast(
            "int64"
        )
        self._bytes = pa.Array.from_buffers(pa.uint8(), self._data.size, [None, self._data])

    def at(self, positions: Any, ahead: int = 0) -> Any:
        return self._bytes[ahead:].take(positions)

    def has(self, positions: Any, letter: str, ahead: int = 0) -> Any:
        return pc.equal(self.at(positions, ahead), pa.scalar(ord(letter), pa.uint8()))

    def number(self, positions: Any, ahead: int, size: int) -> Any:
        total = self.at(positions, ahead).cast("int64")
        for index in range(1, size):
            total = pc.bit_wise_or(pc.shift_left(total, 8), self.at(positions, ahead + index))
        return total

    def _texts(self, starts: Any, ends: Any, present: Any) -> Any:
        """Starts and ends alternate as the offsets of one array, whose even items are then the values."""
        count = len(starts)
        paired = pc.bit_wise_or(starts, pc.shift_left(ends, 32))
        spans = pa.Array.from_buffers(pa.string(), 2 * count - 1, [None, paired.buffers()[1], self._data])
        return spans.take(pc.if_else(present, pa.arange(0, 2 * count, 2), None))

    def tuples(self, positions: Any, width: int) -> Tuples:
        """`positions` rise, and each is at a tuple's count of columns."""
        positions, values, unchanged = pc.add(positions, 2), [], []
        for _ in range(width):
            present = self.has(positions, "t")
            unchanged.append(self.has(positions, "u"))
            length = self.number(pc.if_else(present, positions, 0), 1, 4)
            starts = pc.add(positions, pc.if_else(present, 5, 1))
            positions = pc.add(starts, pc.if_else(present, length, 0))
            values.append(self._texts(starts, positions, present))
        return Tuples(values, unchanged, positions)


class Decoded(NamedTuple):
    batch: Any
    """The operation, the commit's position, the place within it, the commit's time, and each column as text."""
    incomplete: Any | None
    """Which rows lack a value, and have to be read again."""
    transactions: Any | None


class Decoder:
    """Returns the changes of one table, in the transactions that commit in a range.

    `columns` are the published ones. `needed` are the positions of those to be read, and may go beyond them.
    """

    def __init__(
        self, relation: int, columns: Sequence[str], key: Sequence[str], needed: Collection[int], commits: range
    ) -> None:
        self._needed = needed
        self._relation, self._columns, self._commits = relation, list(columns), commits
        self._key = [self._columns.index(name) for name in key]
        self._seen = 0
        self._open: list[Any] = [None] * 4
        """What is known of the transaction that the last batch ended in."""

    def _transactions(self, data: _Bytes) -> list[Any]:
        """For each message, its transaction's commit position, time and id, and its own place in it."""
        begins, numbers = data.has(data.starts, "B"), pa.arange(self._seen, self._seen + len(data.starts))
        heads = data.starts.filter(begins)
        facts = [*(data.number(heads, *place) for place in ((1, 8), (9, 8), (17, 4))), numbers.filter(begins)]
        which = pc.cumulative_sum(begins.cast("int64"))
        known = [pa.concat_arrays([pa.array([was], "int64"), now]) for was, now in zip(self._open, facts, strict=True)]
        self._open, self._seen = [each[-1].as_py() for each in known], self._seen + len(numbers)
        commit, time, xid, first = (each.take(which) for each in known)
        return [commit, pc.add(time, EPOCH_MICROSECONDS), xid, pc.multiply(pc.subtract(numbers, first), 2)]

    def _check_relations(self, messages: Sequence[bytes]) -> None:
        for message in messages:
            *_, rest = message[5:].split(b"\0", 2)
            rest, names = rest[3:], []
            while rest:
                name, _, rest = rest[1:].partition(b"\0")
                rest = rest[8:]
                names.append(name.decode())
            if names != self._columns:
                raise ValueError(f"the log has the columns {', '.join(names)}")

    def _truncates(self, message: bytes) -> bool:
        return self._relation in struct.unpack(f">{(len(message) - 6) // 4}I", message[6:])

    def decode(self, messages: Any) -> Iterator[Decoded]:
        """Raises ValueError if the log's columns are not the table's."""
        data = _Bytes(messages)
        facts = self._transactions(data)
        wanted = pc.and_(pc.greater_equal(facts[0], self._commits.start), pc.less(facts[0], self._commits.stop))
        ours = pc.and_(wanted, pc.equal(data.number(data.starts, 1, 4), self._relation))
        self._check_relations(messages.filter(pc.and_(ours, data.has(data.starts, "R"))).to_pylist())
        for index in pc.indices_nonzero(pc.and_(wanted, data.has(data.starts, "T"))).to_pylist():
            if self._truncates(messages[index].as_py()):
                blanks = [pa.nulls(1, pa.string())] * len(self._columns)
                yield self._rows("T", [each[index : index + 1] for each in facts], blanks)
        for letter in "IUD":
            chosen = pc.and_(ours, data.has(data.starts, letter))
            # An update starts with the old key if that changed, or with the whole old row.
            with_old = pc.invert(data.has(pc.if_else(chosen, data.starts, 0), "N", 5))
            for has_old, mask in ((False, pc.and_not(chosen, with_old)), (True, pc.and_(chosen, with_old))):
                if mask.true_count:
                    own = [each.filter(mask) for each in facts]
                    yield from self._changes(letter, has_old, data, data.starts.filter(mask), own)

    def _changes(self, letter: str, has_old: bool, data: _Bytes, starts: Any, facts: list[Any]) -> Iterator[Decoded]:
        width = len(self._columns)
        first = data.tuples(pc.add(starts, 6), width)
        keys = [
            value if at in self._key else pa.nulls(len(starts), pa.string()) for at, value in enumerate(first.values)
        ]
        if letter == "D":
            yield self._rows(letter, facts, keys)
            return
        new = data.tuples(pc.add(first.end, 1), width) if has_old else first
        if has_old:
            moved = pa.repeat(False, len(starts))
            for at in self._key:
                new.values[at] = pc.if_else(new.unchanged[at], keys[at], new.values[at])
                moved = pc.or_(moved, pc.not_equal(keys[at], new.values[at]))
            yield self._rows("D", [each.filter(moved) for each in facts], [each.filter(moved) for each in keys])
        incomplete = pa.repeat(max(self._needed) >= width, len(starts))
        for each in (each for at, each in enumerate(new.unchanged) if at in self._needed):
            incomplete = pc.or_(incomplete, each)
        rows = self._rows(letter, [*facts[:3], pc.add(facts[3], 1)], new.values)
        yield rows._replace(incomplete=incomplete, transactions=facts[2])

    def _rows(self, letter: str, facts: Sequence[Any], values: Sequence[Any]) -> Decoded:
        commit, time, _, place = facts
        columns = [pa.repeat(_OPERATIONS[letter], len(commit)), commit, place, time, *values]
        return Decoded(
            pa.record_batch(columns, ["op", "commit", "place", "time", *(f"c{n}" for n in range(len(values)))]),
            None,
            None,
        )
