"""Replaces a file so that a reader, or a crash, never sees half of it."""

import os
import threading
from contextlib import suppress
from pathlib import Path


def replace_text(path: Path, text: str) -> None:
    temporary = f"{path.parent}/.tmp-{os.getpid()}-{threading.get_ident()}"
    try:
        with open(temporary, "wb") as file:
            file.write(text.encode(errors="backslashreplace"))
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def refresh_text(path: Path, text: str) -> None:
    """As `replace_text`, but leaves alone a file that already holds the text."""
    with suppress(OSError):
        if path.read_bytes() == text.encode(errors="backslashreplace"):
            return
    replace_text(path, text)
