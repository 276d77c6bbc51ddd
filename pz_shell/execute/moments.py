"""The clock, as the bounds of an incremental read see it."""

from datetime import datetime, timedelta

from pz_pure.state.marks import Mark


def now_and_horizon(started: datetime) -> tuple[Mark, Mark]:
    """A cursor past the horizon is too far in the future to be ordered."""
    now, horizon = (Mark("timestamp", f"{started + timedelta(days):%Y-%m-%dT%H:%M:%S.%f}") for days in (0, 1))
    return now, horizon
