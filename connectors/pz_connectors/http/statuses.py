"""What an answer's status means, and how long the server wants pz to wait."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import Literal, NamedTuple

from pz_connectors.http.checking import Checker
from pz_connectors.http.options import RULE
from pz_connectors.http.server import WaitHeader

LONGEST_PAUSE_MS = 600_000
_EPOCHS_FROM = 10**7
_NEVER_JUST_MISSING = {"401", "403", "408", "429", "4xx", "5xx"}
Action = Literal["accept", "transient", "permanent", "skip", "expired", "missing"]


class Rule(NamedTuple):
    statuses: frozenset[str]
    contains: str
    action: Action
    wait_ms: int = 0


class Verdict(NamedTuple):
    action: Action
    wait_ms: int = 0


class Situation(NamedTuple):
    """What, besides the answer, decides the verdict."""

    rules: Sequence[Rule] = ()
    first: bool = True
    """Whether this is the first request of a read or of an item. A later page is never skipped."""
    replays_delta: bool = False
    may_be_missing: bool = False
    token_has_worked: bool = False


def rules_of(check: Checker) -> tuple[Rule, ...]:
    actions: dict[str, Action] = {"transient": "transient", "permanent": "permanent", "skip": "skip"}
    rules = []
    for rule in filter(None, (check.block(doc, "on_status", RULE) for doc in check.options.elements("on_status"))):
        statuses, action = frozenset(map(str.lower, rule.options.names("status"))), actions[rule.text("action")]
        known = all(re.fullmatch("[45]([0-9][0-9]|xx)", status) and status != "407" for status in statuses)
        rule.need(known, "status", "must be 400 to 599 but not 407, or 4xx or 5xx", "correct it")
        rule.need(
            action == "transient" or not rule.has("retry_after"), "retry_after", "needs action transient", "remove it"
        )
        narrow = action != "skip" or rule.text("body_contains") or statuses.isdisjoint(_NEVER_JUST_MISSING)
        rule.need(narrow, "status", "is too broad to skip", "name exact statuses, or add 'body_contains'")
        rules.append(
            Rule(statuses, rule.text("body_contains").casefold(), action, rule.options.integer("retry_after") or 0)
        )
    return tuple(rules)


def judge(status: int, body: str, situation: Situation) -> Verdict:
    if 200 <= status < 300:
        return Verdict("accept")
    if status == 407 or not 400 <= status < 600:
        return Verdict("permanent")
    if status == 401 and situation.token_has_worked:
        return Verdict("transient")
    if status == 410 and situation.replays_delta:
        return Verdict("expired")
    for rule in situation.rules:
        if rule.statuses & {str(status), f"{status // 100}xx"} and rule.contains in body.casefold():
            return Verdict("permanent" if rule.action == "skip" and not situation.first else rule.action, rule.wait_ms)
    if status in (404, 410) and situation.may_be_missing and situation.first:
        return Verdict("missing")
    return Verdict("transient" if status in (408, 429) or status >= 500 else "permanent")


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]{1,15}(\.[0-9]{1,9})?", text.strip(" \t")) else None


def _moment(text: str) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def _until(moment: float, headers: Mapping[str, str], now: float) -> float:
    """By the server's own clock, if it shows it."""
    return max(0.0, moment - (_moment(headers.get("date", "")) or now))


def stated_wait_ms(status: int, headers: Mapping[str, str], own: WaitHeader | None, now: float) -> int | None:
    """Header names are in lower case, and `now` is a Unix time."""
    asked = headers.get("retry-after", "")
    if (seconds := _number(asked)) is not None:
        return round(seconds * 1000)
    if asked and (moment := _moment(asked)) is not None:
        return round(_until(moment, headers, now) * 1000)
    if own and status in (429, 503) and (number := _number(headers.get(own.name, ""))) is not None:
        seconds = _until(number, headers, now) if own.kind == "epoch" else number / 1000 if own.kind == "ms" else number
        return min(round(seconds * 1000), LONGEST_PAUSE_MS)
    return None


def quota_wait_ms(headers: Mapping[str, str], now: float) -> int:
    """The time until the reset, if the server says that no request is left."""
    for prefix in ("x-ratelimit-", "ratelimit-"):
        if _number(headers.get(f"{prefix}remaining", "")) == 0 and (
            reset := _number(headers.get(f"{prefix}reset", ""))
        ):
            return min(round((_until(reset, headers, now) if reset > _EPOCHS_FROM else reset) * 1000), LONGEST_PAUSE_MS)
    return 0
