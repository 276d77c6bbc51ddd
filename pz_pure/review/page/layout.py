"""Where each node of a graph is drawn: in layers from left to right, ordered so that few edges cross.

An edge that skips layers runs in a lane, which takes a place in each of them so that it passes no box. All the long
edges of one node share its lane. Flows are laid out apart, then packed.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from math import sqrt
from typing import NamedTuple

from pz_pure.compile.graph import reachable

WIDTH, HEIGHT = 180, 52
_ROW, _LANE, _GAP, _WIDEST_GAP, _MARGIN = HEIGHT + 24, 20, 44, 360, 56
_ASPECT = 1.6
_SWEEPS = 3
_LANE_PLACES = 6
"""For each node, on average. Past that the longest edges go straight, or the work would be quadratic."""

Point = tuple[int, int]
Graph = Mapping[str, Sequence[str]]
"""Each node's parents, parents first."""
_Links = Sequence[Sequence[int]]


class Spot(NamedTuple):
    """The middle of the box's left side, and the same point of the lane in each following layer."""

    x: int
    y: int
    lane: tuple[Point, ...]


class Layout(NamedTuple):
    width: int
    height: int
    spots: Mapping[str, Spot]


def lay_out(parents: Graph) -> Layout:
    children: dict[str, list[str]] = {name: [] for name in parents}
    for name, above in parents.items():
        for parent in above:
            children[parent].append(name)
    flows, homes = list[list[str]](), dict[str, list[str]]()
    for name in parents:
        if name not in homes:
            flows.append([])
            homes |= dict.fromkeys(reachable([name], lambda each: (*parents[each], *children[each])), flows[-1])
        homes[name].append(name)
    return _packed([_flow(names, parents, children) for names in sorted(flows, key=len, reverse=True)])


def _layers(names: Sequence[str], parents: Graph, children: Graph) -> dict[str, int]:
    layer: dict[str, int] = {}
    for name in names:
        layer[name] = max((layer[parent] + 1 for parent in parents[name]), default=0)
    for name in reversed(names):  # A source, and a plain chain below it, move up to their first reader.
        if children[name] and len(parents[name]) < 2:
            layer[name] = min(layer[child] for child in children[name]) - 1
    return layer


def _flow(names: Sequence[str], parents: Graph, children: Graph) -> Layout:
    """Boxes and the places of lanes are both numbered items; the boxes come first."""
    layer = _layers(names, parents, children)
    spans = {name: max((layer[child] - layer[name] - 1 for child in children[name]), default=0) for name in names}
    depths, lanes = [layer[name] for name in names], {name: [number] for number, name in enumerate(names)}
    for name in sorted(names, key=spans.__getitem__):
        if len(depths) + spans[name] <= max(2000, (_LANE_PLACES + 1) * len(names)):
            lanes[name] += range(len(depths), len(depths) + spans[name])
            depths += range(layer[name] + 1, layer[name] + 1 + spans[name])
    left, right = ([list[int]() for _ in depths] for _ in range(2))
    for name, lane in lanes.items():
        ends = ((lane[min(layer[c] - layer[name], len(lane)) - 1], lanes[c][0]) for c in children[name])
        for start, end in (*pairwise(lane), *ends):
            right[start].append(end)
            left[end].append(start)
    sizes = [_ROW if item < len(names) else _LANE for item in range(len(depths))]
    # From one end of the flow to the other suits a long weave, and branch by branch suits a tree.
    end = _walk(0, left, right, deque.popleft)[-1]
    roots = range(0, len(names), len(names) // 3 + 1) if len(names) < 40 else [0]  # Few nodes show every crossing.
    orders = [_walk(end, left, right, deque.popleft)]
    orders += (_walk(root, left, right, deque.pop) for root in roots if len(names) > 4)
    tries = (_heights(_columns(order, depths), left, right, sizes) for order in orders)
    ys = min(tries, key=lambda ys: sum(abs(ys[start] - ys[end]) for start, ends in enumerate(right) for end in ends))
    layers = max(depths) + 1
    top = min(y - size / 2 for y, size in zip(ys, sizes, strict=True))
    height = round(max(y + size / 2 for y, size in zip(ys, sizes, strict=True)) - top)
    # Edges between tall layers are steep, and need room to be told apart.
    step = WIDTH + round(min(_WIDEST_GAP, max(_GAP, _ASPECT * height / layers - WIDTH), _GAP + height / 12))
    points = {name: [(depths[item] * step, round(ys[item] - top)) for item in lane] for name, lane in lanes.items()}
    spots = {name: Spot(*box, tuple(lane)) for name, (box, *lane) in points.items()}
    return Layout((layers - 1) * step + WIDTH, height, spots)


def _walk(start: int, left: _Links, right: _Links, take: Callable[[deque[int]], int]) -> list[int]:
    seen, pending = dict[int, None](), deque([start])
    while pending:
        if (item := take(pending)) not in seen:
            seen[item] = None
            pending += reversed([*right[item], *left[item]])
    return list(seen)


def _columns(order: Sequence[int], depths: Sequence[int]) -> list[list[int]]:
    columns: list[list[int]] = [[] for _ in range(max(depths) + 1)]
    for item in order:
        columns[depths[item]].append(item)
    return columns


def _heights(columns: Sequence[list[int]], left: _Links, right: _Links, sizes: Sequence[int]) -> list[float]:
    """Each sweep sorts a layer by where its items' neighbours are, and moves the items as near to those as they fit."""
    ys = [0.0] * len(sizes)
    for column in columns:
        _spread(column, dict.fromkeys(column, 0.0), sizes, ys)
    both = [(*ours, *theirs) for ours, theirs in zip(left, right, strict=True)]
    # The last sweeps keep the order. They centre the items, then straighten the chains at the graph's two ends.
    feeders = [ends if len(ends) == 1 and len(left[item]) < 2 else [item] for item, ends in enumerate(right)]
    leaves = [[item] if ends else left[item] for item, ends in enumerate(right)]
    for sweep, near in enumerate([left, right] * _SWEEPS + [left, both, both, feeders, leaves]):
        for column in reversed(columns) if sweep % 2 else columns:
            pulls = ((item, near[item] or both[item] or [item]) for item in column)
            wanted = {item: sum(map(ys.__getitem__, others)) / len(others) for item, others in pulls}
            if sweep <= 2 * _SWEEPS:
                column.sort(key=wanted.__getitem__)
            _spread(column, wanted, sizes, ys)
    return ys


def _spread(column: Sequence[int], wanted: Mapping[int, float], sizes: Sequence[int], ys: list[float]) -> None:
    """Least squares under the order, by pooling adjacent violators: items that would overlap move as one block."""
    offsets, blocks, used = list[float](), list[tuple[float, int]](), 0
    for item in column:
        offsets.append(used + sizes[item] / 2)
        used += sizes[item]
        total, count = wanted[item] - offsets[-1], 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / count:
            before = blocks.pop()
            total, count = total + before[0], count + before[1]
        blocks.append((total, count))
    shifts = (total / count for total, count in blocks for _ in range(count))
    for item, offset, shift in zip(column, offsets, shifts, strict=True):
        ys[item] = offset + shift


def _packed(flows: Sequence[Layout]) -> Layout:
    """Top to bottom, in as many stacks as give the whole a screen's proportions."""
    area = sum((flow.width + 2 * _MARGIN) * (flow.height + _MARGIN) for flow in flows)
    tallest = max(sqrt(area / _ASPECT), 8 * _ROW, *(flow.height for flow in flows), 0)
    x = y = width = height = 0
    spots = {}
    for flow in flows:
        if y and y + flow.height > tallest:
            x, y = width + 2 * _MARGIN, 0
        for name, spot in flow.spots.items():
            spots[name] = Spot(spot.x + x, spot.y + y, tuple((a + x, b + y) for a, b in spot.lane))
        width, height = max(width, x + flow.width), max(height, y + flow.height)
        y += flow.height + _MARGIN // 2
    return Layout(width, height, spots)
