"""What every use of DuckDB needs: the workbench's, and the connector's for DuckDB files."""

from typing import Any

SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
ROWS_PER_FETCH = 2048


class ArrowCapsule:
    """Hands DuckDB a bare stream. Given the reader itself, it would wrap it in a scanner that reads far ahead."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader

    def __arrow_c_schema__(self) -> object:
        return self._reader.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._reader.__arrow_c_stream__(requested_schema)
