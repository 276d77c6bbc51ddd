"""Where state is kept: `--state-url`, then project.yml's `state:`, then `PZ_STATE_*`."""

import re
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias
from urllib.parse import parse_qsl, unquote

from pz_pure.codes import Code
from pz_pure.document import Entries, Entry, Scalar
from pz_pure.options import REFERENCE, Option, Options, read_options
from pz_pure.problems import Place, Problem

STATE = (
    Option(
        "backend", "text", "unset, local: files under .pz/state", choices=("local", "postgres", "sqlserver", "http")
    ),
    Option("connection", "text", "a database: its connection's name; unset, `PZ_STATE_CONNECTION_STRING`"),
    Option("schema", "text", "a database: the schema of pz's tables; unset, pz"),
    Option("artifacts", "boolean", "a database: whether it also keeps the runs; unset, true"),
    Option("events", "boolean", "a database: whether it also keeps each run's events; unset, false"),
    Option("url", "text", "http: the base URL"),
    Option("timeout_seconds", "integer", "http: the longest wait for an answer; unset, 100", minimum=1, maximum=3600),
)
CONNECTION_STRING, TOKEN = "PZ_STATE_CONNECTION_STRING", "PZ_STATE_TOKEN"
_KEYS = {"local": (), "http": ("url", "timeout_seconds")}
_DATABASE_KEYS = ("connection", "schema", "artifacts", "events")
_SYNONYMS = {"server": "host", "datasource": "host", "dbname": "database", "initialcatalog": "database"}
_SYNONYMS |= {"userid": "user", "uid": "user", "username": "user", "pwd": "password", "sslmode": "ssl_mode"}
_SYNONYMS |= {"trustservercertificate": "trust_server_certificate", "sslrootcert": "ssl_ca", "sslcert": "ssl_cert"}
_SYNONYMS |= {"sslkey": "ssl_key", "connecttimeout": "connect_timeout_seconds"}


class InDatabase(NamedTuple):
    connector: str
    connection: str | None
    schema: str
    keeps_runs: bool
    keeps_events: bool
    at: Place | None


class OverHttp(NamedTuple):
    url: str
    timeout_seconds: int


Backend: TypeAlias = InDatabase | OverHttp | None
"""None is local."""


def _entry(key: str, text: str, at: Place) -> Entry:
    return Entry(at, key, Scalar(at, text, int(text) if text.isascii() and text.isdigit() and len(text) < 10 else text))


def read_state(doc: Entries, environ: Mapping[str, str], url: str | None, found: list[Problem]) -> Backend:
    refused = {"token": (Code.BAD_STATE_SETTING, f"set {TOKEN} in the environment")}
    own = read_options(doc, STATE, "state", Code.BAD_STATE_SETTING, found, refused)
    names = {option.name: f"PZ_STATE_{option.name.upper()}" for option in STATE if option.name != "connection"}
    given = (
        _entry(key, environ[name], Place(name))
        for key, name in names.items()
        if environ.get(name) and not doc.find(key)
    )
    defaults = read_options(Entries(doc.at, tuple(given)), STATE, "the environment", Code.BAD_STATE_SETTING, found)
    options = Options({**defaults.values, **own.values}, doc)
    backend = options.text("backend") or "local"
    for key in sorted(own.values.keys() - {"backend", *_KEYS.get(backend, _DATABASE_KEYS)}):
        if own.values[key] is not False and (url is None or "backend" in own.values):
            message = f"'{key}' does not belong to the state backend {backend}"
            found.append(Problem(Code.BAD_STATE_SETTING, message, own.at(key), "remove it, or set `backend`"))
    if url is not None or backend == "http":
        return OverHttp(options.text("url") or "" if url is None else url, options.integer("timeout_seconds") or 100)
    if backend == "local":
        if environ.get(CONNECTION_STRING) and "backend" not in options.values:
            hint = "set PZ_STATE_BACKEND or `state.backend` to postgres, sqlserver or local"
            found.append(Problem(Code.BAD_STATE_SETTING, f"{CONNECTION_STRING} is set, but no backend", None, hint))
        return None
    keeps_runs = options.values.get("artifacts") is not False
    if options.flag("events") and not keeps_runs:
        found.append(Problem(Code.BAD_STATE_SETTING, "'events' needs 'artifacts'", own.at("events"), "set both"))
    schema, at = options.text("schema") or "pz", own.at("connection") if doc.entries else None
    return InDatabase(backend, options.text("connection"), schema, keeps_runs, options.flag("events"), at)


def url_problem(url: str) -> Problem | None:
    if re.fullmatch(r"https?://[^/@\s?#]+(/[!-~]*)?", url) and not re.search("[?#]", url):
        return None
    hint = f"give an absolute http or https URL with no query or password; a token goes in {TOKEN}"
    return Problem(Code.NO_STATE_STORE, "the state backend http has no usable URL", None, hint)


def _url_pairs(text: str) -> list[tuple[str, str]]:
    found = re.fullmatch(r"\w+://(?:([^:@/?#]*)(?::([^@/?#]*))?@)?([^@/?#]*)/([^@/?#]*)(?:\?([^@#]*))?", text)
    if found is None:
        return []
    named = [
        (key, unquote(value or ""))
        for key, value in zip(("user", "password", "host", "database"), found.groups(), strict=False)
    ]
    return named + [pair for pair in parse_qsl(found[5] or "") if pair[0] != "application_name"]


def _written_pairs(text: str) -> list[tuple[str, str]]:
    if re.match(r"""[^=]+=(?:'[^']*'|[^;'=])*;""", text):
        quoted = r"""'((?:[^']|'')*)'|"((?:[^"]|"")*)"|\{((?:[^}]|\}\})*)\}"""
        found = re.findall(rf"(\w[\w ]*?)\s*=\s*(?:{quoted}|([^;]*))", text)
        return [
            (key, a.replace("''", "'") + b.replace('""', '"') + c.replace("}}", "}") + bare.strip())
            for key, a, b, c, bare in found
        ]
    words = re.findall(r"(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(\S*))", text)
    return [(key, re.sub(r"\\(.)", r"\1", quoted + bare)) for key, quoted, bare in words]


def connection_doc(text: str) -> Entries:
    """A connection's options, from a URL, from `Key=value;` pairs, or from libpq's `key=value` words.

    A URL that can be split in more than one way gives none, since a piece of its password could be taken for a name.
    """
    pairs = _url_pairs(text.strip()) if re.match(r"\s*\w+://", text) else _written_pairs(text)
    values = {_SYNONYMS.get(re.sub("[ _]", "", key.lower()), key.lower()): value for key, value in pairs if value}
    if split := re.fullmatch(r"(?:tcp:)?(\[.*\]|[^:,]*)(?:[:,](\d+))?", values.get("host", "")):
        values |= {key: value for key, value in (("host", split[1].strip("[]")), ("port", split[2])) if value}
    at = Place(CONNECTION_STRING)
    return Entries(at, tuple(_entry(key, REFERENCE.sub(r"$\g<0>", value), at) for key, value in values.items()))
