"""Finds the JSON files of a glob in which no record has one of the contract's keys, as after a renaming."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pz_connectors.abi import Context
from pz_connectors.files.json_faults import Text
from pz_connectors.files.json_rows import objects
from pz_pure.columns.types import header_key
from pz_pure.problems import listed

_HEAD_BYTES = 2**16


def note_absent_keys(
    by_layout: Mapping[str, Sequence[Text]], names: Sequence[str], lenient: bool, context: Context
) -> None:
    """Only a file whose first records lack a key is read to its end."""
    wanted = {header_key(name): name for name in names}
    lacking: dict[tuple[str, ...], list[str]] = {}
    for layout, texts in by_layout.items():
        if not (doubtful := [text for text in texts if not _opens_with(text.path, set(wanted))]):
            continue
        records = objects([text.path for text in doubtful], layout, lenient)
        keys = f"SELECT DISTINCT file_index, unnest(json_keys(json) || ['']) AS key FROM {records}"
        for index, own in sorted(context.sql.rows(f"SELECT file_index, list(key) FROM ({keys}) GROUP BY 1")):
            present = set(map(header_key, own))
            if absent := tuple(name for key, name in wanted.items() if key not in present):
                lacking.setdefault(absent, []).append(doubtful[index].file.name)
    for absent, files in lacking.items():
        context.note(f"no record of {listed(files, 3)} has {listed(absent)}, so those rows get NULL", "warning")


def _opens_with(path: Path, keys: set[str]) -> bool:
    with path.open("rb") as raw:
        head = raw.read(_HEAD_BYTES).decode(errors="replace")
    decoder, end = json.JSONDecoder(), 0
    with suppress(ValueError, RecursionError):
        while keys:
            record, end = decoder.raw_decode(head, head.index("{", end))
            keys -= set(map(header_key, record))
    return not keys
