"""The file of a database that is one."""

from pathlib import Path

from pz_connectors.abi import ConnectorError
from pz_connectors.databases.link import Purpose
from pz_pure.codes import Code


def database_file(purpose: Purpose) -> Path:
    """A write makes the folder. A read never makes an empty database."""
    file = (purpose.file("path") or purpose.project).resolve()
    if purpose.writes and not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
    elif not file.is_file():
        raise ConnectorError(Code.FILE_MISSING, f"there is no file {purpose.options.text('path')}", "correct `path`")
    return file
