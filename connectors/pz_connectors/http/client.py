"""A connection's requests: credentials, redirects, the origin guard, statuses and the server's own pacing."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pz_connectors.abi import ConnectorError
from pz_connectors.http import urls
from pz_connectors.http.auth import Tokens
from pz_connectors.http.bindings import Request
from pz_connectors.http.server import Server
from pz_connectors.http.statuses import LONGEST_PAUSE_MS, Action, Situation, judge, quota_wait_ms, stated_wait_ms
from pz_connectors.http.transport import Answer, Transport
from pz_connectors.http.workers import sleep_until
from pz_pure.codes import Code
from pz_pure.masking import Masker
from pz_pure.run.policy import Transient

MOST_REDIRECTS = 5
_ACCESS_TOKEN, _SIGN_IN = "access_token", "the sign-in"
_SHORTEST_TELLING, _EXCERPT, _NOTICEABLE_MS = 6, 300, 2000
_HINTS = {401: "check `auth`", 403: "check `auth` and the account's rights", 404: "check `path`", 407: "check `proxy`"}
_HINTS |= {429: "set `rate_limit` on the connection, or raise `retry.max_attempts`"}
_PAST_THE_END = "if that is how the API ends its pages, follow its links with `next_url` or `link_header`"


class Refused(ConnectorError):
    """An answer with an error status."""

    status: int | None = None
    """None if it was the answer to a sign-in."""


class Caller(NamedTuple):
    checkpoint: Callable[[], None] = lambda: None
    note: Callable[[str], None] = lambda _: None
    writes: bool = False
    """A write wants no body, and follows only redirects that keep its own."""
    concurrent: bool = False
    """Whether a wait that the server asks for must also hold up other requests."""
    alias: str | None = None
    """For a request with redacted values: what messages say in place of its URL. They quote nothing of its answer."""
    transferred: Callable[[int], None] = lambda _: None


class Client:
    def __init__(self, server: Server, project: Path) -> None:
        self.server, self._transport = server, Transport(server, project)
        self._tokens = Tokens(oauth) if (oauth := server.credentials.oauth) else None
        self._not_before = 0.0
        self._variables: dict[str, str] = {}

    def keep_out_of_links(self, label: str, value: str) -> None:
        """For a parameter from the environment, which may be a credential that pz does not know as one."""
        self._variables = {**self._variables, label: value}

    def _labels(self) -> dict[str, str]:
        issued = dict.fromkeys(self._tokens.issued, _ACCESS_TOKEN) if self._tokens else {}
        return issued | {value: label for label, value in self.server.secrets.items()}

    def excerpt(self, text: str) -> str:
        """Masked before it is cut, or half a secret could remain."""
        masked = " ".join(Masker(self._labels(), {})(text).split())
        return "".join(filter(str.isprintable, masked[:_EXCERPT])) + "..." * (len(masked) > _EXCERPT)

    def link(self, link: str, current: str) -> str:
        """A link from an answer, once it has passed the guard, and with no credential among its parameters."""
        url, server = urls.resolved(link, current), self.server
        self._guard(url)
        without = server.credentials.param[:1] if server.credentials.param else ()
        labels = {value: label for label, value in self._variables.items()} | self._labels()
        telling = {value: label for value, label in labels.items() if len(value) >= _SHORTEST_TELLING}
        return urls.concealed(urls.with_params(url, (), without), telling)

    def is_clean(self, text: str) -> bool:
        return Masker((secret for secret in self._labels() if len(secret) >= _SHORTEST_TELLING), {})(text) == text

    def _guard(self, url: str) -> urls.Origin:
        origin, fault = urls.origin_of(url), urls.trespass(url, self.server.origin, self.server.allowed)
        if fault or origin is None:
            hint = "correct `base_url`, or add the host to `allow_hosts`; a host there gets no credentials"
            raise ConnectorError(Code.FOREIGN_URL, f"a link or redirect leads to {fault}", hint)
        return origin

    def _sign_in(self, request: Request, caller: Caller) -> bytes:
        origin = urls.origin_of(request.url)
        assert origin
        answer = self._transport.exchange(request, origin, True, True, caller.checkpoint)
        if (action := judge(answer.status, "", Situation()).action) != "accept":
            wait = stated_wait_ms(answer.status, answer.headers, None, time.time())
            raise self._refusal(
                _SIGN_IN, answer, Transient(wait or 0) if action == "transient" else None, "check `auth`"
            )
        return answer.body

    def _hop(self, request: Request, token: str | None, caller: Caller) -> Answer:
        server, origin = self.server, self._guard(request.url)
        if home := origin == server.origin:
            url = urls.revealed(request.url, {**self._variables, **server.secrets, _ACCESS_TOKEN: token or ""})
            url = urls.with_params(url, [server.credentials.param] if server.credentials.param else [])
            own = {
                **server.headers,
                **server.credentials.headers,
                **({"Authorization": f"Bearer {token}"} if token else {}),
            }
            sent = request._replace(url=url, headers=(*request.headers, *own.items()))
        else:
            sent = request._replace(url=urls.revealed(request.url, self._variables))
        answer = self._transport.exchange(sent, origin, home, not caller.writes, caller.checkpoint)
        caller.transferred(answer.wire_bytes)
        return answer._replace(url=request.url)

    def _follow(self, request: Request, token: str | None, caller: Caller) -> Answer:
        for _ in range(MOST_REDIRECTS + 1):
            answer = self._hop(request, token, caller)
            keeps = answer.status in (307, 308)
            if "location" not in answer.headers or not (
                keeps or (answer.status in (301, 302, 303) and not caller.writes)
            ):
                return answer
            url = self.link(answer.headers["location"], request.url)
            headers = tuple(header for header in request.headers if header[0] != "Content-Type")
            request = request._replace(url=url) if keeps else Request("GET", url, None, headers)
        message = f"{self.excerpt(caller.alias or request.url)} is more than {MOST_REDIRECTS} redirects away"
        raise ConnectorError(Code.ENDLESS_PAGES, message, "point `base_url` and `path` at where they end")

    def _pause(self, ms: int) -> None:
        self._not_before = max(self._not_before, time.monotonic() + min(ms, LONGEST_PAUSE_MS) / 1000)

    def send(self, request: Request, situation: Situation, caller: Caller) -> tuple[Action, Answer]:
        """One try. It raises unless the answer is accepted, or may be passed over."""
        sleep_until(lambda: self._not_before, caller.checkpoint)
        tokens = self._tokens
        token = tokens.current(lambda own: self._sign_in(own, caller), caller.checkpoint) if tokens else None
        answer = self._follow(request, token, caller)
        self._pause(spent := quota_wait_ms(answer.headers, time.time()))
        if spent >= _NOTICEABLE_MS:
            caller.note(f"{self.server.origin} has no requests left, so any more wait for {spent // 1000}s")
        text = "" if answer.status < 300 else answer.body.decode(errors="replace")
        verdict = judge(
            answer.status, text, situation._replace(token_has_worked=bool(tokens and token in tokens.worked))
        )
        if tokens and token and answer.status == 401:
            tokens.drop(token)
        elif tokens and token and verdict.action == "accept":
            tokens.worked.add(token)
        if verdict.action in ("accept", "skip", "missing"):
            return verdict.action, answer
        what = f"{request.method} {self.excerpt(caller.alias or answer.url)}"
        answer = answer._replace(body=b"") if caller.alias else answer
        if verdict.action == "expired":
            message = "the server no longer knows the stored delta link (410)"
            raise ConnectorError(Code.HISTORY_LOST, message, "read everything again with --full-refresh")
        if verdict.action == "permanent":
            hint = _HINTS.get(answer.status, "correct the request, or see `on_status`")
            raise self._refusal(
                what, answer, None, _PAST_THE_END if answer.status == 404 and not situation.first else hint
            )
        stated = stated_wait_ms(answer.status, answer.headers, self.server.wait_header, time.time())
        wait = verdict.wait_ms if stated is None else stated
        self._pause(wait if caller.concurrent else 0)
        raise self._refusal(
            what,
            answer,
            Transient(wait, answer.status == 429),
            _HINTS.get(answer.status, "run `pz retry` once the API is well"),
        )

    def _refusal(self, what: str, answer: Answer, transient: Transient | None, hint: str) -> Refused:
        said = self.excerpt(answer.body.decode(errors="replace"))
        message = f"{what} was answered with {answer.status}" + (f": {said}" if said else "")
        error = Refused(Code.REFUSED_BY_SERVER, message, hint, transient)
        error.status = None if what == _SIGN_IN else answer.status
        return error
