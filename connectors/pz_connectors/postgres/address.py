"""A connection's options as libpq takes them, and libpq's errors as pz reports them."""

import re

from pz_connectors.abi import ConnectorError
from pz_connectors.databases.link import Purpose, Trouble, failure

_BY_STATE: dict[str, Trouble] = {"08": "lost", "57P": "lost", "53300": "lost", "28": "login", "42501": "denied"}
_BY_STATE |= {"40": "busy", "55P03": "busy", "55006": "busy", "53400": "busy", "53200": "busy", "57014": "busy"}
_PASSING = re.compile("starting up|shutting down|recovery mode|not yet accepting|too many|connection slots")
"""A failed connection has no SQLSTATE."""
_LASTING = re.compile("FATAL|password|certificate|SSL was required|not known")


def conninfo(purpose: Purpose) -> str:
    options, mode = purpose.options.values, purpose.options.text("ssl_mode")
    settings = {key: options.get(key) for key in ("host", "port", "user", "password")} | {
        "dbname": options["database"],
        "connect_timeout": options["connect_timeout_seconds"],
        "sslmode": mode,
        "sslrootcert": purpose.file("ssl_ca") or ("system" if mode == "verify-full" else None),
        "sslcert": purpose.file("ssl_cert"),
        "sslkey": purpose.file("ssl_key"),
        "application_name": "pz",
        "client_encoding": "UTF8",
        "keepalives_idle": 60,
    }
    escaped = {key: re.sub(r"([\\'])", r"\\\1", str(value)) for key, value in settings.items() if value is not None}
    return " ".join(f"{key}='{value}'" for key, value in escaped.items())


def connect_failure(message: str) -> ConnectorError:
    lasting = _LASTING.search(message) and not _PASSING.search(message)
    return failure("login" if lasting else "lost", message)


def statement_failure(message: str, state: str | None, alive: bool) -> ConnectorError:
    trouble: Trouble = next(
        (trouble for start, trouble in _BY_STATE.items() if (state or "").startswith(start)), "refused"
    )
    if state is None and re.search("conflict with recovery|deadlock detected|could not serialize", message):
        trouble = "busy"
    return failure(trouble if alive else "lost", message)
