"""`retry:`, `rate_limit:` and `engine.breaker:`."""

from pz_pure.codes import Code
from pz_pure.options import Option, Options, read_options
from pz_pure.problems import Problem
from pz_pure.project.model import BreakerPolicy, RateLimit, RetryPolicy

RETRY_BLOCK = Option("retry", "map", "what to do after a transient failure", code=Code.BAD_RETRY)
RETRY = (
    Option("max_attempts", "integer", "tries in all, the first included; unset, 3", minimum=1),
    Option("base_delay", "duration", "the first wait; unset, 1s"),
    Option("max_delay", "duration", "the longest wait, unless a server asks for more; unset, 30s"),
    Option("backoff", "text", "how waits grow; unset, exponential", choices=("exponential", "linear", "constant")),
)
RATE_LIMIT = (
    Option("requests_per_minute", "integer", "the steady rate", required=True, minimum=1, maximum=1_000_000),
    Option("burst", "integer", "requests allowed at once; unset, a second's worth", minimum=1, maximum=1_000_000),
)
BREAKER = (
    Option("failure_threshold", "integer", "transient failures in a row that open it", required=True, minimum=1),
    Option("cool_down", "duration", "how long it stays open", required=True, minimum=1),
)


def read_retry(parent: Options, fallback: RetryPolicy | None, found: list[Problem]) -> RetryPolicy | None:
    """Each field falls back on its own. None if neither place has a block."""
    if "retry" not in parent.values:
        return fallback
    options = read_options(parent.section("retry"), RETRY, "retry", Code.BAD_RETRY, found)
    base, most = options.integer("base_delay"), options.integer("max_delay")
    if base is not None and most is not None and most < base:
        found.append(Problem(Code.BAD_RETRY, "'max_delay' is below 'base_delay'", options.at("max_delay"), "raise it"))
    inherited = fallback or RetryPolicy()
    return RetryPolicy(
        options.integer("max_attempts") or inherited.max_attempts,
        inherited.base_ms if base is None else base,
        max(inherited.max_ms, base or 0) if most is None else most,
        options.text("backoff") or inherited.backoff,
    )


def read_rate_limit(parent: Options, found: list[Problem]) -> RateLimit | None:
    if not parent.doc.find("rate_limit"):
        return None
    options = read_options(parent.section("rate_limit"), RATE_LIMIT, "rate_limit", Code.MISPLACED_LIMIT, found)
    rate = options.integer("requests_per_minute") or 1
    return RateLimit(rate, options.integer("burst") or max(1, rate // 60))


def read_breaker(engine: Options, found: list[Problem]) -> BreakerPolicy | None:
    if not engine.section("breaker").entries:
        return None
    options = read_options(engine.section("breaker"), BREAKER, "engine.breaker", Code.BAD_ENGINE, found)
    return BreakerPolicy(options.integer("failure_threshold") or 1, options.integer("cool_down") or 1)
