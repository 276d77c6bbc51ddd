"""URLs: where a request may go, and how credentials stay out of those that are shown or stored."""

import re
from collections.abc import Collection, Iterable, Mapping
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import quote, unquote_plus, urljoin, urlsplit

_URL = re.compile(r"(?i)(https?)://([\w.-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?(?:[/?#][^\x00-\x1f\x7f]*)?")
_PORTS = {"http": 80, "https": 443}
_SLOT = re.compile(r"\{pz:([^{}]+)\}")
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
OWN_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "accept-encoding")


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}" + (f":{self.port}" if self.port != _PORTS[self.scheme] else "")

    @property
    def is_local(self) -> bool:
        try:
            return self.host == "localhost" or ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return False


def origin_of(url: str) -> Origin | None:
    """None unless the URL is one that every parser reads alike. So it has no user, and no backslash before its path."""
    if (match := _URL.fullmatch(url)) is None:
        return None
    scheme = match[1].lower()
    port = int(match[3] or _PORTS[scheme])
    try:
        urlsplit(url)
        return Origin(scheme, match[2].encode("idna").decode().lower(), port) if 0 < port < 2**16 else None
    except ValueError:
        return None


def resolved(link: str, current: str) -> str:
    """A link as an absolute URL without its fragment. One that is malformed stays so, for the guard to refuse."""
    link = link.replace("{pz:", "%7Bpz:")  # Only `concealed` may make a slot, or a server could ask for any secret.
    try:
        return (link if _URL.fullmatch(link) else urljoin(current, link.strip())).partition("#")[0]
    except ValueError:
        return link


def trespass(url: str, home: Origin, allowed: Collection[str]) -> str | None:
    """Why a request may not go to the URL, or None if it may."""
    if (origin := origin_of(url)) is None:
        return "something that is not a plain http or https URL"
    if home.scheme == "https" and origin.scheme == "http":
        return f"{origin}, which is not encrypted"
    return None if origin == home or origin.host in allowed else f"{origin}, which is not the connection's origin"


def joined(base: str, path: str) -> str:
    """The path, and its query, after those of the base."""
    (root, _, own), (tail, _, more) = base.partition("?"), path.partition("?")
    query = "&".join(filter(None, (own, more)))
    return root.rstrip("/") + tail + (f"?{query}" if query else "")


def _pairs(url: str) -> tuple[str, list[str]]:
    start, _, query = url.partition("?")
    return start, query.split("&") if query else []


def _whole(start: str, pairs: Iterable[str]) -> str:
    return f"{start}?{query}" if (query := "&".join(pairs)) else start


def encoded(params: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{quote(name, safe='$[]')}={quote(value, safe='')}" for name, value in params]


def with_params(url: str, params: Collection[tuple[str, str]], without: Collection[str] = ()) -> str:
    """The parameters replace those of the same names. The rest of the query keeps its spelling."""
    (start, pairs), gone = _pairs(url), {*without, *(name for name, _ in params)}
    kept = [pair for pair in pairs if unquote_plus(pair.partition("=")[0]) not in gone]
    return _whole(start, kept + encoded(params)) if gone else url


def concealed(url: str, secrets: Mapping[str, str]) -> str:
    """`secrets` maps values to labels. Each parameter that is a secret becomes a slot, which `revealed` fills."""
    start, pairs = _pairs(url)

    def hidden(pair: str) -> str:
        name, _, value = pair.partition("=")
        label = secrets.get(unquote_plus(value)) or secrets.get(unquote_plus(value.replace("+", "%2B")))
        return f"{name}={{pz:{label}}}" if label else pair

    return _whole(start, map(hidden, pairs)) if pairs else url


def revealed(url: str, values: Mapping[str, str]) -> str:
    """`values` maps labels to the secrets as they are now."""
    return _SLOT.sub(lambda slot: quote(values.get(slot[1], ""), safe=""), url)


def is_segment(value: str) -> bool:
    """Whether the value, once escaped, names something inside the path that it is put in."""
    return value not in ("", ".", "..")
