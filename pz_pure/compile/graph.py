"""Walks over a graph given as each node's neighbours. None of them recurses, so depth costs nothing."""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence


def members(mask: int) -> Iterator[int]:
    """The numbers in a set that is kept as a bit mask, from the lowest."""
    return (found.start() for found in re.finditer("1", f"{mask:b}"[::-1]))


def reachable(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """The start and everything that its neighbours lead to."""
    seen = set(start)
    pending = list(seen)
    while pending:
        fresh = [name for name in neighbours(pending.pop()) if name not in seen]
        seen.update(fresh)
        pending += fresh
    return seen


def topological(parents: Mapping[str, Sequence[str]], rank: Callable[[str], int]) -> list[str]:
    """Parents first; among the ready, by rank and then name. Nodes on or below a cycle are left out."""
    waiting = {name: len(above) for name, above in parents.items()}
    children: dict[str, list[str]] = {name: [] for name in parents}
    for name, above in parents.items():
        for parent in above:
            children[parent].append(name)
    ready = sorted((rank(name), name) for name, count in waiting.items() if not count)
    order = []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for child in children[order[-1]]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, (rank(child), child))
    return order


def cycles(parents: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Cycles that share no node, each from its first name along the parents. Empty only if there is none at all."""
    stuck = parents.keys() - set(topological(parents, lambda _: 0))
    found, visited = [], set[str]()
    for name in sorted(stuck):
        path: list[str] = []
        while name not in visited:
            visited.add(name)
            path.append(name)
            name = min(parent for parent in parents[name] if parent in stuck)
        if name in path:
            cycle = path[path.index(name) :]
            first = cycle.index(min(cycle))
            found.append(cycle[first:] + cycle[:first])
    return found
