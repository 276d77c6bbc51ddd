"""What follows a failure, and how requests are paced. Time comes in as an argument.

One policy serves three layers: repeating a request, resuming a stream, and running the node again. They draw on one
count of failures, so a request that has used up the attempts does not get them again through its node.
"""

from hashlib import sha256
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.project.model import RateLimit, RetryPolicy

Layer: TypeAlias = Literal["request", "stream", "node"]
_JITTER = 0.25


class Transient(NamedTuple):
    """A failure that may pass. `retry_after_ms` is a wait that the server asked for."""

    retry_after_ms: int = 0
    throttled: bool = False
    """Whether the server said that requests come too fast."""


class Again(NamedTuple):
    layer: Layer
    delay_ms: int
    attempt: int
    """The one about to run."""


def after_failure(
    policy: RetryPolicy,
    failures: int,
    transient: Transient | None,
    seed: str,
    *,
    repeatable: bool = False,
    resumable: bool = False,
) -> Again | None:
    """`failures` includes this one. The cheapest layer that is safe is used. None means give up."""
    if transient is None or failures >= policy.max_attempts:
        return None
    growth = {"constant": 1, "linear": failures}.get(policy.backoff) or 2 ** min(failures - 1, 60)
    chance = int.from_bytes(sha256(f"{seed}/{failures}".encode()).digest()[:4]) / 2**32
    delay = min(policy.base_ms * growth, policy.max_ms) * (1 + _JITTER * (2 * chance - 1))
    layer: Layer = "request" if repeatable else "stream" if resumable else "node"
    return Again(layer, max(min(round(delay), policy.max_ms), transient.retry_after_ms), failures + 1)


def take_token(limit: RateLimit, full_at: float, now_ms: float) -> tuple[float, float]:
    """A token bucket, kept as the time at which it is full again. Returns that, and how long this request must wait."""
    interval = 60_000 / limit.per_minute
    full_at = max(full_at, now_ms) + interval
    return full_at, max(0.0, full_at - limit.burst * interval - now_ms)
