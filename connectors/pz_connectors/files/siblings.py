"""Small CSV files that are plainly like another, and so can be read its way without a look of their own."""

from collections.abc import Sequence
from pathlib import Path

from pz_connectors.abi import Context
from pz_connectors.files.header import Dialect

_SMALL = 2**18


def is_model(dialect: Dialect) -> bool:
    """Whether its reading owes nothing to the rows below the header."""
    record = dialect.header.record
    plain = dialect.delimiter == "," and not dialect.padded and record.line == 1
    return plain and all(map(str.strip, record.fields)) and 1 < len(record.fields) == dialect.header.width


def rows_like(path: Path, model: Dialect) -> str | None:
    """A small file's rows, if it has the same header, rows of that width, one kind of line end and no quotes."""
    with path.open("rb") as raw:
        data = raw.read(_SMALL)
    if len(data) == _SMALL:
        return None
    text = data.decode("utf-8-sig", "replace")
    if "\r" in text and text.count("\r") == text.count("\n") == text.count("\r\n"):
        text = text.replace("\r\n", "\n")
    header, _, rows = (text.removesuffix("\n") + "\n").partition("\n")
    if header != model.header.record.raw or any(mark in text for mark in '"\r\ufffd') or "\n\n" in text:
        return None
    return rows if rows.count(",") == rows.count("\n") * (model.header.width - 1) else None


def bundle_of(paths: Sequence[Path], model: Dialect, context: Context) -> Path | None:
    """One file of all their rows, each ending in its file's index. None unless all are like the model."""
    bundle = context.scratch()
    with bundle.open("wb") as out:
        out.write(b"header\n")
        for index, path in enumerate(paths):
            context.checkpoint()
            if (rows := rows_like(path, model)) is None:
                return None
            out.write(rows.replace("\n", f",{index}\n").encode())
    return bundle
