"""A connection's options as typed values."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import quote_plus

from pz_connectors.http import options as schemas
from pz_connectors.http.checking import Checker
from pz_connectors.http.urls import HEADER_NAME, OWN_HEADERS, Origin, origin_of
from pz_pure.codes import Code
from pz_pure.options import REFERENCE, Options, unsupported
from pz_pure.problems import Problem


class OAuth(NamedTuple):
    url: str
    headers: Mapping[str, str]
    form: tuple[tuple[str, str], ...]


class Credentials(NamedTuple):
    headers: Mapping[str, str] = {}
    param: tuple[str, str] | None = None
    oauth: OAuth | None = None


class Proxy(NamedTuple):
    url: str | None
    """None means that there is none."""
    login: str | None = None
    bypass: tuple[str, ...] = ()

    def serves(self, origin: Origin) -> bool:
        return not (origin.is_local or any(fnmatchcase(origin.host, host.lower()) for host in self.bypass))


class Tls(NamedTuple):
    ca_file: str | None = None
    certificate: str | None = None
    key: str | None = None
    password: str | None = None


class WaitHeader(NamedTuple):
    name: str
    kind: str


class Server(NamedTuple):
    base_url: str
    origin: Origin
    headers: Mapping[str, str]
    credentials: Credentials
    secrets: Mapping[str, str]
    """By label."""
    allowed: frozenset[str]
    timeout: int
    most_bytes: int
    wait_header: WaitHeader | None
    proxy: Proxy | None
    """None stands for the environment's."""
    tls: Tls
    check_path: str | None

    @property
    def in_clear(self) -> bool:
        return self.origin.scheme == "http" and not self.origin.is_local and bool(self.secrets)


def basic(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()


def server_of(options: Options, found: list[Problem]) -> Server:
    """Adds each problem to `found`. A value that still holds a `${NAME}` passes."""
    check, base = Checker(options, found, references=True), options.text("base_url") or ""
    origin = _origin(check, "base_url")
    headers = {name: value.strip() for name, value in check.texts("headers")}
    auth = _auth(check)
    credentials = _credentials(auth) if auth else Credentials()
    for key, own in (("headers", headers), ("auth", credentials.headers)):
        for name, value in own.items():
            _check_header(check, key, name, value)
    hosts = [host.lower() for host in options.names("allow_hosts")]
    plain = all(
        re.fullmatch(r"[\w.-]+|\[[0-9a-f:.]+\]", host) or REFERENCE.search(host)
        for host in options.names("allow_hosts")
    )
    check.need(plain, "allow_hosts", "must list bare host names", "leave out the scheme, the port and wildcards")
    path = options.text("check_path")
    check.need(path is None or path.startswith(("/", "${")), "check_path", "must start with /", "add it")
    wait = check.section("retry_after", schemas.RETRY_AFTER)
    return Server(
        base.partition("#")[0],
        origin or Origin("https", "", 443),
        headers,
        credentials,
        {label: value for label, value in _secrets(auth, headers) if value},
        frozenset(hosts),
        options.integer("timeout_seconds") or 30,
        (options.integer("max_response_mb") or 256) * 2**20,
        wait and WaitHeader(wait.text("header").lower(), wait.text("kind")),
        _proxy(check),
        _tls(check),
        path,
    )


def _origin(check: Checker, key: str) -> Origin | None:
    url = check.options.text(key)
    origin = origin_of(url or "")
    hint = "write it like https://api.example.com/v2, and give a user and password their own keys"
    check.need(origin or url is None or REFERENCE.search(url), key, "must be an http or https URL", hint)
    return origin


def _check_header(check: Checker, key: str, name: str, value: str) -> None:
    named = REFERENCE.search(name) or (HEADER_NAME.fullmatch(name) and name.lower() not in OWN_HEADERS)
    check.need(named, key, f"cannot set a header named {name!r}", "remove it")
    sendable = value.isascii() and value.isprintable()
    check.need(sendable, key, f"gives header {name!r} a character that it cannot carry", "use printable ASCII")


def _auth(check: Checker) -> Checker | None:
    block = check.options.section("auth")
    kind = Checker.word(block, "type")
    if kind in schemas.OTHER_AUTH:
        code, hint = unsupported("such sign-in")
        check.found.append(Problem(code, f"auth type '{kind}' is not supported", check.options.at("auth"), hint))
        return None
    return None if REFERENCE.search(kind) else check.variant("auth", "type", schemas.AUTH)


def _credentials(auth: Checker) -> Credentials:
    text = auth.text
    match text("type"):
        case "api_key":
            auth.need(
                bool(text("header")) != bool(text("param")), "key", "needs one of 'header' and 'param'", "set one"
            )
            key = text("key").strip()
            return Credentials({text("header"): key}) if text("header") else Credentials(param=(text("param"), key))
        case "bearer":
            return Credentials({"Authorization": f"Bearer {text('token').strip()}"})
        case "basic":
            auth.need(":" not in text("user"), "user", "cannot hold a colon", "put the rest in 'password'")
            return Credentials({"Authorization": basic(text("user"), text("password"))})
    origin = _origin(auth, "token_url")
    safe = origin is None or origin.scheme == "https" or origin.is_local
    auth.need(safe, "token_url", "would carry the secret unencrypted", "use https")
    form = {"grant_type": "client_credentials", **dict(auth.texts("params"))}
    form |= {"scope": text("scope")} if text("scope") else {}
    if text("client_auth") == "basic":
        login = basic(quote_plus(text("client_id")), quote_plus(text("client_secret")))
        return Credentials(oauth=OAuth(text("token_url"), {"Authorization": login}, tuple(form.items())))
    form |= {"client_id": text("client_id"), "client_secret": text("client_secret")}
    return Credentials(oauth=OAuth(text("token_url"), {}, tuple(form.items())))


def _secrets(auth: Checker | None, headers: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    if auth:
        yield from ((key, auth.text(key).strip()) for key in ("key", "token", "password", "client_secret"))
        yield from ((name, value) for name, value in auth.texts("params") if re.search(schemas.SECRET_IN_AUTH, name))
        # Some APIs take their key as the user's name, with an empty password.
        yield "user", "" if auth.text("password") else auth.text("user")
    for name, value in headers.items():
        if re.search(schemas.SECRET_HEADER, name):
            yield from ((name.lower(), value), (f"{name.lower()}.token", value.rpartition(" ")[2]))


def _proxy(check: Checker) -> Proxy | None:
    if (word := check.options.text("proxy")) is not None:
        check.need(word == "none" or REFERENCE.search(word), "proxy", "must be `none` or a map", "write {url: ...}")
        return Proxy(None)
    if (proxy := check.section("proxy", schemas.PROXY)) is None:
        return None
    origin = _origin(proxy, "url")
    proxy.need(origin is None or origin.scheme == "http", "url", "must start with http://", "correct it")
    proxy.need(proxy.has("user") == proxy.has("password"), "user", "and 'password' go together", "set both")
    login = basic(proxy.text("user"), proxy.text("password")) if proxy.has("user") else None
    return Proxy(str(origin), login, proxy.options.names("bypass"))


def _tls(check: Checker) -> Tls:
    if (tls := check.section("tls", schemas.TLS)) is None:
        return Tls()
    own = tls.section("client_certificate", schemas.CERTIFICATE)
    if own and own.text("path").lower().endswith((".p12", ".pfx")):
        hint = "convert it to PEM with `openssl pkcs12`"
        own.need(False, "path", "names a PKCS#12 file, which is not supported", hint, Code.UNSUPPORTED)
    files = (own.options.text(key) for key in ("path", "key_path", "password")) if own else ()
    return Tls(tls.options.text("ca_file"), *files)
