"""How much memory this process may use."""

import os
from contextlib import suppress
from pathlib import Path


def available_memory(proc: Path = Path("/proc/self/cgroup"), cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """The machine's memory, or the tightest limit on the process's control group or on one above it."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for line in proc.read_text().splitlines() if proc.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            base, name = (cgroups / "memory", "memory.limit_in_bytes") if controllers else (cgroups, "memory.max")
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):
                    limits.append(int((base / folder / name).read_text()))
    return min(limits)
