"""When `--until-caught-up` stops."""

from typing import NamedTuple


class Ending(NamedTuple):
    reason: str
    exit_code: int


def ending(exit_code: int, *, behind: bool, advanced: bool, cancelled: bool, passes_left: int) -> Ending | None:
    """After a pass. None if there is to be another."""
    if exit_code or not behind:
        return Ending("a pass did not succeed" if exit_code else "caught up", exit_code)
    if cancelled:
        return Ending("cancelled", 3)
    if not advanced:
        return Ending("no state advanced, since the selection leaves out a sink or there is none", 0)
    return None if passes_left > 0 else Ending("--max-runs was reached", 0)
