"""OAuth2 tokens from client credentials. All the nodes of a connection share one."""

import json
import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from pz_connectors.abi import ConnectorError
from pz_connectors.http.bindings import FORM_TYPE, Request
from pz_connectors.http.server import OAuth
from pz_connectors.http.urls import encoded
from pz_connectors.http.workers import POLL
from pz_pure.codes import Code

_EARLY = 300


class Grant(NamedTuple):
    token: str
    good_for: float
    """Seconds until it is renewed: five minutes before it expires, or halfway if it is short-lived."""


def grant_of(body: bytes) -> Grant:
    try:
        answer = json.loads(body)
        token, life = answer["access_token"], float(answer.get("expires_in") or math.inf)
        if isinstance(token, str) and token:
            return Grant(token, max(life - _EARLY, life / 2))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    raise ConnectorError(Code.BAD_RESPONSE, "the sign-in gave no usable access_token", "check `token_url`")


class Tokens:
    def __init__(self, oauth: OAuth) -> None:
        headers = (*oauth.headers.items(), ("Content-Type", FORM_TYPE))
        self._request = Request("POST", oauth.url, "&".join(encoded(oauth.form)).encode(), headers)
        self._lock = threading.Lock()
        self._token, self._renew_at = "", -math.inf
        self._refusal: ConnectorError | None = None
        self.issued: list[str] = []
        self.worked: set[str] = set()

    def current(self, post: Callable[[Request], bytes], checkpoint: Callable[[], None]) -> str:
        """A sign-in that was refused is not tried again, since that can lock an account."""
        while not self._lock.acquire(timeout=POLL):
            checkpoint()
        try:
            if self._refusal:
                raise self._refusal
            if (asked := time.monotonic()) >= self._renew_at:
                self._token, good_for = grant_of(post(self._request))
                self._renew_at = asked + good_for
                self.issued.append(self._token)
            return self._token
        except ConnectorError as error:
            self._refusal = None if error.transient else error
            raise
        finally:
            self._lock.release()

    def drop(self, token: str) -> None:
        if token == self._token:
            self._renew_at = -math.inf
