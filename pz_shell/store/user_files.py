"""Files that belong to the user, and so keep their bytes, permissions and links."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pz_connectors.durable import sync


def as_saved(file: Path) -> str | None:
    """With its BOM and line endings. None if there is no such file."""
    with suppress(FileNotFoundError):
        return file.read_bytes().decode(errors="surrogateescape")
    return None


def save(texts: Mapping[Path, str | None]) -> None:
    """None deletes a file. All are written aside before any takes its place."""
    aside: dict[Path, Path] = {}
    try:
        for file, text in ((file.resolve(), text) for file, text in texts.items() if text is not None):
            if (exists := file.exists()) and not os.access(file, os.W_OK):
                raise PermissionError(13, os.strerror(13), file.name)
            file.parent.mkdir(parents=True, exist_ok=True)
            aside[file] = file.with_name(f".tmp-{os.getpid()}-{len(aside)}")
            with open(aside[file], "wb") as handle:
                if exists:
                    shutil.copymode(file, aside[file])
                    with suppress(PermissionError):
                        os.fchown(handle.fileno(), file.stat().st_uid, file.stat().st_gid)
                handle.write(text.encode(errors="surrogateescape"))
            sync(aside[file])
        for file, temporary in aside.items():
            temporary.replace(file)
    finally:
        for temporary in aside.values():
            temporary.unlink(missing_ok=True)
    for file in (file for file, text in texts.items() if text is None):
        file.unlink(missing_ok=True)
