"""State on an HTTP server, with ETags. The protocol has nothing else, so runs and locks stay local."""

import json
import time
from collections.abc import Iterable, Mapping
from email.message import Message
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import HTTPRedirectHandler, Request, build_opener

from pz_pure.codes import Code
from pz_pure.problems import Problem
from pz_pure.project.environments import own_entries, stored_name
from pz_pure.project.state import TOKEN, OverHttp
from pz_pure.state.entries import Change, Payload, Scope
from pz_shell.store.home import Home
from pz_shell.store.local import LocalStore, StoreError, conflict
from pz_shell.store.remote import check_lengths, payload_of

_PASSING, _ATTEMPTS, _LONGEST_WAIT = (429, 502, 503, 504), 4, 30
_MOST_BYTES, _LONGEST_KEY = 64 * 2**20, 512


class _Answer(NamedTuple):
    status: int
    headers: Message
    body: bytes


class _NoRedirects(HTTPRedirectHandler):
    """The token would follow them anywhere."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _failed(message: str, code: Code = Code.STORE_FAILED) -> StoreError:
    return StoreError(Problem(code, f"the state store {message}", None, f"check its URL, {TOKEN} and the server"))


class HttpStore(LocalStore):
    def __init__(self, home: Home, backend: OverHttp, token: str | None) -> None:
        super().__init__(home)
        self._backend, self._opener = backend, build_opener(_NoRedirects)
        self._headers = {"Content-Type": "application/json"}
        if token := (token or "").strip():
            if not (token.isascii() and token.isprintable()):
                raise StoreError(
                    Problem(Code.NO_STATE_STORE, f"{TOKEN} has characters that a header cannot", None, "correct it")
                )
            self._headers["Authorization"] = f"Bearer {token}"
            if backend.url.startswith("http:"):
                self.warnings = (Problem(Code.TOKEN_IN_CLEAR, f"{TOKEN} is sent unencrypted", None, "use https"),)

    def _once(self, request: Request) -> _Answer:
        try:
            with self._opener.open(request, timeout=self._backend.timeout_seconds) as response:
                body = response.read(_MOST_BYTES + 1)
                if len(body) > _MOST_BYTES or response.length:
                    raise _failed("sent an answer that is too large, or cut short")
                return _Answer(response.status, response.headers, body)
        except HTTPError as refusal:
            with refusal:
                return _Answer(refusal.code, refusal.headers, b"")
        except (OSError, HTTPException, ValueError) as error:
            raise _failed(
                f"did not answer: {getattr(error, 'reason', type(error).__name__)}", Code.STORE_UNREACHABLE
            ) from None

    def _ask(self, method: str, path: str, expected: Iterable[int], body: str | None = None, **headers: str) -> _Answer:
        url, named = f"{self._backend.url.rstrip('/')}/{path}", {k.replace("_", "-"): v for k, v in headers.items()}
        for attempt in range(_ATTEMPTS):
            answer = self._once(Request(url, body.encode() if body else None, self._headers | named, method=method))
            asked = answer.headers.get("Retry-After", "")
            wait = int(asked) if asked.isdecimal() else 0.2 * 2**attempt
            if answer.status not in _PASSING or attempt == _ATTEMPTS - 1 or wait > _LONGEST_WAIT:
                break
            time.sleep(wait)
        if answer.status not in expected:
            code = Code.STORE_UNREACHABLE if answer.status in (401, 403) else Code.STORE_FAILED
            raise _failed(f"answered {method} {path} with {answer.status}", code)
        return answer

    def read(self, scope: Scope) -> Mapping[str, Payload]:
        try:
            entries = json.loads(self._ask("GET", scope, [200]).body)["entries"]
            if not isinstance(entries, list):
                raise TypeError
            own = own_entries({entry["key"]: entry["payload"] for entry in entries}, self.home.env)
            return {key: payload_of(scope, key, payload) for key, payload in own.items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise _failed(f"answered GET {scope} with something other than a list of entries") from None

    def _path(self, change: Change) -> str:
        return f"{change.scope}/{quote(stored_name(change.key, self.home.env), safe='')}"

    def _entry(self, change: Change) -> tuple[Payload | None, str | None]:
        path = self._path(change)
        status, headers, body = self._ask("GET", path, [200, 204])
        if status == 200 and not headers.get("ETag"):
            raise _failed(f"answered GET {path} without an ETag")
        stored = payload_of(change.scope, change.key, body.decode(errors="replace")) if status == 200 else None
        return stored, headers.get("ETag") if stored else None

    def swap(self, change: Change) -> None:
        path = self._path(change)
        stored, tag = self._entry(change)
        if stored != change.expected:
            raise conflict(change)
        if change.new is None:
            self._ask("DELETE", path, [204])
            return
        status = self._ask(
            "PUT", path, [200, 201, 204, 409, 412], change.new, **({"If_Match": tag} if tag else {})
        ).status
        # A repeated request conflicts with itself if the first one got through.
        if status >= 400 and self._entry(change)[0] != change.new:
            raise conflict(change)

    def verify(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if self._entry(change)[0] != change.expected:
                message = f"another run has moved the state of {change.key}, so this one's rows may be out of date"
                raise StoreError(Problem(Code.STATE_CONFLICT, message, None, "nothing was written here; run again"))

    def check_keys(self, keys: Iterable[str]) -> None:
        check_lengths((stored_name(key, self.home.env) for key in keys), _LONGEST_KEY)
