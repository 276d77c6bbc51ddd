"""The dispatcher: a state machine that turns events into commands.

    waiting -> ready -> running -> ended
                        running -> committing -> ended      a sink: Prepared, Commit, Finished
                        running -> deferred -> ended        a view whose rows nobody has read yet

The rules:

- Each node ends exactly once, and never before its parents.
- A node starts when its parents have succeeded, within `engine.threads` and its connection's cap. Ready nodes start
  in plan order.
- A node that does not succeed skips everything below it. Other branches go on, unless `fail_fast` is set.
- A sink writes in two steps. It is told to commit only after all its parents have ended well, and otherwise to abort.
- A deferred node lets its only child start. If the child succeeds, the deferred nodes above it end first, with its
  row count. If it fails, the error could be any of theirs, so they all run again, this time as tables.
- Once cancelled, nothing starts and nothing new commits. A commit under way finishes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from pyrsistent import PMap, PSet, pmap, pset

from pz_pure.compile.manifest import Pipeline
from pz_pure.plan.plan import Plan
from pz_pure.run.results import NodeError, NodeResult, Status, Work

LARGE_ROWS = 100_000


class Finished(NamedTuple):
    node: str
    work: Work


class Deferred(NamedTuple):
    node: str
    work: Work


class Prepared(NamedTuple):
    node: str
    work: Work


class Failed(NamedTuple):
    node: str
    work: Work
    error: NodeError


class Stopped(NamedTuple):
    """The node gave way to Interrupt or Abort."""

    node: str
    work: Work


class Cancel(NamedTuple):
    pass


class Start(NamedTuple):
    node: str
    attempt: int
    may_defer: bool


class Commit(NamedTuple):
    node: str


class Abort(NamedTuple):
    node: str


class Interrupt(NamedTuple):
    node: str


class Report(NamedTuple):
    result: NodeResult


Event: TypeAlias = Finished | Deferred | Prepared | Failed | Stopped | Cancel
Command: TypeAlias = Start | Commit | Abort | Interrupt | Report
_Phase: TypeAlias = Literal["waiting", "running", "deferred", "committing", "ended"]


class _Slot(NamedTuple):
    unmet: int
    phase: _Phase = "waiting"
    attempts: int = 0
    work: Work = Work()
    doomed: bool = False


@dataclass(frozen=True)
class _Graph:
    """The selected part of the plan. It never changes during a run."""

    plan: Plan
    order: tuple[str, ...]
    rank: Mapping[str, int]
    children: Mapping[str, tuple[str, ...]]
    lane: Mapping[str, str]
    """The connection whose cap a node counts against, or "" for none."""
    fail_fast: bool


@dataclass(frozen=True)
class RunState:
    graph: _Graph = field(repr=False)
    slots: PMap[str, _Slot]
    ready: PMap[str, int]
    """Per lane, the ready nodes as a bit mask of their ranks."""
    active: PSet[str]
    left: int
    stopping: bool = False
    cancelled: bool = False

    @property
    def done(self) -> bool:
        return self.left == 0


def begin(plan: Plan, selected: frozenset[str], fail_fast: bool = False) -> tuple[RunState, list[Command]]:
    """`selected` includes the parents of everything in it."""
    manifest = plan.manifest
    nodes = [node for name, node in manifest.nodes.items() if name in selected]
    capped = {name for name, connection in manifest.connections.items() if connection.max_concurrency}
    graph = _Graph(
        plan,
        tuple(node.name for node in nodes),
        {node.name: rank for rank, node in enumerate(nodes)},
        {node.name: tuple(name for name in manifest.children[node.name] if name in selected) for node in nodes},
        {node.name: node.connection if node.connection and node.connection in capped else "" for node in nodes},
        fail_fast,
    )
    turn = _Turn(RunState(graph, pmap({n.name: _Slot(len(n.parents)) for n in nodes}), pmap(), pset(), len(nodes)))
    for node in nodes:
        if not node.parents:
            turn.make_ready(node.name)
    return turn.finish()


def step(state: RunState, event: Event) -> tuple[RunState, list[Command]]:
    turn = _Turn(state)
    match event:
        case Cancel():
            turn.state = replace(turn.state, cancelled=True)
            turn.stop()
        case Finished(node, work):
            turn.settle_above(node, work.rows)
            turn.end(node, "success", work)
        case Deferred(node, work):
            turn.defer(node, work)
        case Prepared(node, _) if state.stopping:
            turn.commands.append(Abort(node))
        case Prepared(node, work):
            turn.settle_above(node, work.rows)
            turn.update(node, phase="committing")
            turn.commands.append(Commit(node))
        case Failed(node, work, error) if state.slots[node].phase == "committing" or not turn.deferred_above(node):
            turn.end(node, "failed", work, error)
        case Failed(node) if not state.stopping:
            turn.rewind(node)
        case Failed(node, work) | Stopped(node, work):
            turn.give_up(node, work)
    return turn.finish()


class _Turn:
    """One transition in the making. Each change replaces `state`; the state it began with is untouched."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self.commands: list[Command] = []
        self._graph = state.graph
        self._nodes = state.graph.plan.manifest.nodes

    def update(self, name: str, **changes: object) -> _Slot:
        slot = self.state.slots[name]._replace(**changes)  # type: ignore[arg-type]
        self.state = replace(self.state, slots=self.state.slots.set(name, slot))
        return slot

    def _toggle_ready(self, name: str) -> None:
        lane, ready = self._graph.lane[name], self.state.ready
        self.state = replace(self.state, ready=ready.set(lane, ready.get(lane, 0) ^ (1 << self._graph.rank[name])))

    def make_ready(self, name: str) -> None:
        if not self.state.stopping:
            self._toggle_ready(name)

    def _vacate(self, name: str) -> None:
        self.state = replace(self.state, active=self.state.active.discard(name))

    def deferred_above(self, name: str) -> list[str]:
        """The chain of deferred nodes that ends at this one's parent, from the top."""
        chain: list[str] = []
        while len(parents := self._nodes[name].parents) == 1 and self.state.slots[parents[0]].phase == "deferred":
            chain.insert(0, name := parents[0])
        return chain

    def defer(self, name: str, work: Work) -> None:
        if self.state.stopping:
            self.give_up(name, work)
            return
        self._vacate(name)
        self.update(name, phase="deferred", work=work)
        (child,) = self._graph.children[name]
        self.update(child, unmet=0)
        self.make_ready(child)

    def settle_above(self, name: str, rows: int) -> None:
        for above in self.deferred_above(name):
            self._report(above, "success", self.state.slots[above].work._replace(rows=rows))

    def rewind(self, name: str) -> None:
        head, *rest = *self.deferred_above(name), name
        self._vacate(name)
        self.update(head, phase="waiting")
        for below in rest:
            self.update(below, phase="waiting", unmet=1)
        self.make_ready(head)

    def give_up(self, name: str, work: Work) -> None:
        for above in self.deferred_above(name):
            self._report(above, "skipped")
        self.end(name, "skipped", Work(duration_ms=work.duration_ms))

    def _report(self, name: str, status: Status, work: Work | None = None, error: NodeError | None = None) -> None:
        slot = self.update(name, phase="ended", work=work or Work())
        self.state = replace(self.state, left=self.state.left - 1, active=self.state.active.discard(name))
        planned, connections = self._graph.plan.steps[name], self._graph.plan.manifest.connections
        result = NodeResult(planned.node, status, slot.work, error, slot.attempts)
        if slot.attempts and planned.node.connection:
            result = result._replace(
                strategy=planned.strategy, connector=connections[planned.node.connection].spec.name
            )
        self.commands.append(Report(result))

    def end(self, name: str, status: Status, work: Work, error: NodeError | None = None) -> None:
        self._report(name, status, work, error)
        self._release_below(name, doomed=status != "success")
        if status == "failed" and self._graph.fail_fast:
            self.stop()

    def _release_below(self, name: str, doomed: bool) -> None:
        ended = [(name, doomed)]
        while ended:
            name, doomed = ended.pop()
            for child in self._graph.children[name]:
                slot = self.state.slots[child]
                slot = self.update(child, unmet=slot.unmet - 1, doomed=slot.doomed or doomed)
                if slot.unmet == 0 and (slot.doomed or self.state.stopping):
                    self._report(child, "skipped")
                    ended.append((child, True))
                elif slot.unmet == 0:
                    self.make_ready(child)

    def stop(self) -> None:
        if self.state.stopping:
            return
        ready = sum(self.state.ready.values())
        self.state = replace(self.state, stopping=True, ready=pmap())
        slots = self.state.slots
        self.commands += (Interrupt(name) for name in sorted(self.state.active) if slots[name].phase == "running")
        for rank, name in enumerate(self._graph.order):
            if ready >> rank & 1:
                self.give_up(name, Work())

    def _may_defer(self, name: str) -> bool:
        """Only on a first attempt, and a pipeline only if its input is large."""
        if self.state.slots[name].attempts or not (self._graph.plan.steps[name].fuses and self._graph.children[name]):
            return False
        node = self._nodes[name]
        if not isinstance(node.work, Pipeline):
            return True
        parent = self.state.slots[node.parents[0]]
        return parent.phase == "deferred" or parent.work.rows >= LARGE_ROWS

    def _has_room(self, lane: str) -> bool:
        cap = self._graph.plan.manifest.connections[lane].max_concurrency if lane else None
        return cap is None or sum(self._graph.lane[name] == lane for name in self.state.active) < cap

    def finish(self) -> tuple[RunState, list[Command]]:
        while len(self.state.active) < self._graph.plan.manifest.engine.threads:
            startable = sum(mask for lane, mask in self.state.ready.items() if mask and self._has_room(lane))
            if not startable:
                break
            name = self._graph.order[(startable & -startable).bit_length() - 1]
            attempt = self.state.slots[name].attempts + 1
            self.commands.append(Start(name, attempt, self._may_defer(name)))
            self._toggle_ready(name)
            self.update(name, phase="running", attempts=attempt)
            self.state = replace(self.state, active=self.state.active.add(name))
        return self.state, self.commands
