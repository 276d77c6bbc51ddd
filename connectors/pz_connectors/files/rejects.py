"""The rows that a file read sets aside."""

import glob
import json
from collections.abc import Iterable
from typing import NamedTuple

from pz_connectors.abi import ConnectorError, Context
from pz_pure import limits
from pz_pure.run.rejects import OFFERED, too_many
from pz_pure.sqltext import literal
from pz_pure.state.slices import Bounds


class BadRow(NamedTuple):
    file: str
    line: int | None
    reason: str
    record: str
    cursor: str | None = None


class Tolerance(NamedTuple):
    """One for a whole read, which need go no further once it has too many rejects."""

    most: int
    bounds: Bounds | None
    probing: bool
    """Whether pz only asks if there is a row within the bounds. One with a bad value counts."""
    malformed: dict[str, list[BadRow]]
    """By file."""

    def reject(self, file: str, rows: Iterable[BadRow]) -> None:
        """In place of what was found in that file before."""
        own = self.malformed[file] = []
        room = self.most - sum(map(len, self.malformed.values()))
        for row in rows:
            own.append(row)
            if len(own) > room:
                places = (f"\n{each.file}:{each.line or '?'}: {each.reason}" for each in own[:3])
                raise ConnectorError(*too_many(None, "".join(places)))


def rejects_sql(rows: Iterable[BadRow], context: Context) -> str:
    path, longest = context.scratch(), limits.RECORD_BYTES
    with path.open("w", encoding="utf-8", errors="backslashreplace") as out:
        for row in rows:
            longest = max(longest, out.write(json.dumps(row._asdict()) + "\n"))
    columns = ", ".join(f"{name}: '{kind}'" for name, kind in OFFERED)
    return (
        f"FROM read_json({literal(glob.escape(str(path)))}, format = 'newline_delimited', columns = {{{columns}}},"
        f" compression = 'none', hive_partitioning = false, maximum_object_size = {longest})"
    )
