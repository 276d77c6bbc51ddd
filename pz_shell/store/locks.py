"""Locks that the operating system frees when their process dies.

Each live run holds one file under its environment's folder, which lists the state keys and sinks that it is working on.
"""

import fcntl
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pz_pure.state.advance import claimed_by_others

LIVE = "live"


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Waits for its turn. The file is never deleted."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextmanager
def live_runs(home: Path) -> Iterator[dict[str, list[str]]]:
    """Each live run's claims. No run can begin while this is held."""
    with locked(home / LIVE / "lock"):
        runs = {}
        for file in (home / LIVE).glob("*.json"):
            try:
                with file.open() as handle:
                    try:
                        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        file.unlink(missing_ok=True)
                    except BlockingIOError:
                        runs[file.stem] = json.load(handle)
            except FileNotFoundError:
                continue
        yield runs


@contextmanager
def claiming(home: Path, run_id: str, wanted: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """`wanted` maps each claim to its node. Gives the nodes that other runs hold, each with that run's id."""
    file = home / LIVE / f"{run_id}.json"
    handle = None
    try:
        with live_runs(home) as others:
            if not (held := claimed_by_others(wanted, others)):
                handle = file.open("wb", buffering=0)
                fcntl.flock(handle, fcntl.LOCK_EX)
                handle.write(json.dumps(sorted(wanted)).encode())
        yield held
    finally:
        if handle:
            file.unlink(missing_ok=True)
            handle.close()
