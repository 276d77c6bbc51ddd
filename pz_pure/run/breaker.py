"""A connection's circuit breaker.

closed -> open         after `failure_threshold` transient failures in a row
open -> half_open      after the cool-down, or a server's longer Retry-After; one node may then probe
half_open -> closed    if the probe meets no transient failure
half_open -> open      if it does
"""

from typing import Literal, NamedTuple

from pz_pure.project.model import BreakerPolicy
from pz_pure.run.policy import Transient


class Breaker(NamedTuple):
    state: Literal["closed", "open", "half_open"] = "closed"
    failures: int = 0
    until: int = 0

    def after(self, policy: BreakerPolicy, transient: Transient | None, now: int) -> "Breaker":
        """A node on the connection has ended an attempt. One that began before the breaker opened changes nothing."""
        if self.state == "open":
            return self
        if transient is None:
            return Breaker()
        if self.state == "closed" and self.failures + 1 < policy.failure_threshold:
            return Breaker("closed", self.failures + 1)
        return Breaker("open", self.failures + 1, now + max(policy.cool_down_ms, transient.retry_after_ms))

    def at(self, now: int) -> "Breaker":
        return self._replace(state="half_open") if self.state == "open" and now >= self.until else self
