"""One request and its answer, within a deadline and a size. It follows no redirect and retries nothing."""

import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3 import exceptions

from pz_connectors.abi import Cancelled, ConnectorError
from pz_connectors.http.bindings import Request
from pz_connectors.http.options import MOST_AT_ONCE
from pz_connectors.http.server import Proxy, Server, basic
from pz_connectors.http.urls import Origin
from pz_connectors.http.workers import Task
from pz_pure.codes import Code
from pz_pure.run.policy import Transient

_CHUNK, _EXCERPT_BYTES = 2**20, 2**16
_DEFAULTS = {"Accept": "application/json", "Accept-Encoding": "gzip, deflate", "User-Agent": "pz"}


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """Their names are in lower case."""
    body: bytes
    """Only its start, unless it was a success and was wanted whole."""
    url: str
    wire_bytes: int = 0
    """Of both bodies, as they travelled."""


class Unreached(ConnectorError):
    """The request did not get to the server."""


class Transport:
    def __init__(self, server: Server, project: Path) -> None:
        self._server, self._project = server, project
        self._lock = threading.Lock()
        self._pools: dict[tuple[Origin, bool], urllib3.PoolManager] = {}

    def _tls(self, trusted: bool) -> ssl.SSLContext:
        tls, context = self._server.tls, ssl.create_default_context()
        ca_file, certificate, key = (name and self._project / Path(name).expanduser() for name in tls[:3])
        try:
            if ca_file:
                context.load_verify_locations(ca_file)
            if certificate and trusted:
                context.load_cert_chain(certificate, key, tls.password or "")
        except OSError as error:
            message = f"the files under `tls` cannot be loaded: {error}"
            raise ConnectorError(
                Code.BAD_OPTION, message, "give PEM files, and the key's password if it has one"
            ) from None
        return context

    def _pool(self, origin: Origin, trusted: bool) -> urllib3.PoolManager:
        with self._lock:
            if (origin, trusted) not in self._pools:
                settings: dict[str, Any] = {"maxsize": 2 * MOST_AT_ONCE, "timeout": self._server.timeout + 1}
                settings |= {"ssl_context": self._tls(trusted)} if origin.scheme == "https" else {}
                proxy = self._server.proxy or _environment_proxy(origin)
                if proxy.url and proxy.serves(origin):
                    login = {"Proxy-Authorization": proxy.login} if proxy.login else None
                    self._pools[origin, trusted] = urllib3.ProxyManager(proxy.url, proxy_headers=login, **settings)
                else:
                    self._pools[origin, trusted] = urllib3.PoolManager(**settings)
            return self._pools[origin, trusted]

    def exchange(
        self, request: Request, origin: Origin, trusted: bool, whole: bool, checkpoint: Callable[[], None]
    ) -> Answer:
        """Only a `trusted` origin sees the client certificate. Another thread waits on the socket, so this can stop."""
        pool, deadline = self._pool(origin, trusted), time.monotonic() + self._server.timeout
        abandoned = threading.Event()

        def watch() -> None:
            checkpoint()
            if time.monotonic() > deadline:
                message = f"{origin} took more than {self._server.timeout}s to answer"
                raise ConnectorError(
                    Code.NO_CONNECTION, message, "raise `timeout_seconds`, or ask for less", Transient()
                )

        checkpoint()
        try:
            return Task(lambda: self._exchange(pool, request, origin, whole, abandoned)).result(watch)
        except (exceptions.HTTPError, OSError) as error:
            raise _failure(error, origin) from None
        finally:
            abandoned.set()

    def _exchange(
        self, pool: urllib3.PoolManager, request: Request, origin: Origin, whole: bool, abandoned: threading.Event
    ) -> Answer:
        parts, headers = urlsplit(request.url), urllib3.HTTPHeaderDict(_DEFAULTS)
        headers.update(dict(request.headers))
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise ConnectorError(Code.UNSENDABLE, "a token has a character that a header cannot carry", "check the API")
        url = f"{origin}{parts.path or '/'}{'?' * bool(parts.query)}{parts.query}"
        response = pool.urlopen(
            request.method,
            url,
            body=request.body,
            headers=headers,
            redirect=False,
            retries=False,
            preload_content=False,
        )
        try:
            body = b""
            if whole and 200 <= response.status < 300:
                body = self._body(response, origin, abandoned)
            else:
                with suppress(exceptions.HTTPError, OSError):  # The status has said what matters.
                    body = response.read(_EXCERPT_BYTES)
            named = {name.lower(): response.headers[name] for name in response.headers}
            return Answer(response.status, named, body, request.url, len(request.body or "") + response.tell())
        finally:
            response.close()  # An answer that was read to its end has given its connection back already.
            response.release_conn()

    def _body(self, response: urllib3.BaseHTTPResponse, origin: Origin, abandoned: threading.Event) -> bytes:
        most, chunks, size = self._server.most_bytes, list[bytes](), 0
        while max(size, response.length_remaining or 0) <= most:
            if abandoned.is_set():
                raise Cancelled
            if not (chunk := response.read1(_CHUNK, decode_content=True)):
                return b"".join(chunks)
            chunks.append(chunk)
            size += len(chunk)
        message = f"an answer from {origin} is larger than {most // 2**20} MiB"
        raise ConnectorError(Code.PAST_LIMIT, message, "ask for smaller pages, or raise `max_response_mb`")


def _environment_proxy(origin: Origin) -> Proxy:
    if origin.is_local:
        return Proxy(None)
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    url = proxies.get(origin.scheme) or proxies.get("all")
    if not url or proxy_bypass(f"{origin.host}:{origin.port}"):
        return Proxy(None)
    parts = urlsplit(url if "://" in url else f"http://{url}")
    login = basic(unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    return Proxy(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", login)


def _failure(error: Exception, origin: Origin) -> ConnectorError:
    root: BaseException = error
    while inner := next((each for each in (*root.args, root.__cause__) if isinstance(each, BaseException)), None):
        root = inner
    cause = (root.strerror if isinstance(root, OSError) else None) or str(root) or type(root).__name__
    if isinstance(error, exceptions.DecodeError):
        return ConnectorError(
            Code.BAD_RESPONSE, f"an answer from {origin} cannot be unpacked: {cause}", "check the API"
        )
    if isinstance(root, ssl.SSLError) and not isinstance(root, ssl.SSLEOFError | ssl.SSLZeroReturnError):
        return Unreached(Code.NO_CONNECTION, f"TLS with {origin} failed: {cause}", "check `base_url` and `tls`")
    if isinstance(error, exceptions.ProxyError):
        transient = None if "407" in cause else Transient()
        return Unreached(Code.NO_CONNECTION, f"the proxy for {origin} failed: {cause}", "check `proxy`", transient)
    message = f"the connection to {origin} failed: {cause}"
    kind = Unreached if isinstance(error, exceptions.ConnectTimeoutError) else ConnectorError
    return kind(Code.NO_CONNECTION, message, "check `base_url` and the network", Transient())
