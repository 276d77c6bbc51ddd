"""Replaces a file so that a reader, or a crash, never sees half of it."""

import os
import threading
from contextlib import suppress
from pathlib import Path


def sync(path: Path | str) -> None:
    """Waits until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_text(path: Path, text: str, *, durable: bool = False) -> None:
    """A `durable` file also survives a power cut."""
    temporary = f"{path.parent}/.tmp-{os.getpid()}-{threading.get_ident()}"
    try:
        with open(temporary, "wb") as file:
            file.write(text.encode(errors="backslashreplace"))
        if durable:
            sync(temporary)
        os.replace(temporary, path)
        if durable:
            sync(path.parent)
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
