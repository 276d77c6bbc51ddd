"""The dispatcher: a state machine that turns events into commands.

    waiting -> ready -> running -> ended
                        running -> committing -> ended      a sink: Prepared, Commit, Finished
                        running -> aborting -> ended        a sink: Prepared, Abort, Stopped
                        running -> deferred -> ended        a view whose rows nobody has read yet
                        running -> backoff -> ready         after a transient failure

The rules:

- Each node ends exactly once, and never before its parents.
- A node starts when its parents have succeeded, within `engine.threads` and its connection's cap. Ready nodes start
  in plan order, but for the first source of each remote connection, which goes ahead since it may take longest.
- A node that does not succeed skips everything below it. Other branches go on, unless `fail_fast` is set.
- A sink writes in two steps. It is told to commit only after all its parents have ended well, and otherwise to abort.
- A deferred node lets its only child start. If the child succeeds, the deferred nodes above it end first, with its
  row count. If it fails, the error could be any of theirs, so they all run again, this time as tables.
- When a source is flowing, a sink that follows it may take a free slot and write early. That is not an attempt: if it
  fails or lapses, it is forgotten. It is given up if its source fails, or if only sinks run while it waits for its
  parents, since they may be waiting for its locks.
- A node in backoff, or behind an open breaker, holds no slot. It waits for a breaker at most twice the cool-down.
- The commit of an append is never retried, since it may have happened. Nor is an attempt that timed out.
- Once cancelled, nothing starts and nothing new commits. A commit under way finishes, unless a retry can
  resume it: such a commit can also time out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from pyrsistent import PMap, PSet, pmap, pset

from pz_pure.codes import Code
from pz_pure.compile.graph import members
from pz_pure.compile.manifest import Node, Pipeline, SinkWrite, SourceLoad
from pz_pure.plan.plan import Plan
from pz_pure.project.model import RetryPolicy
from pz_pure.run.breaker import Breaker
from pz_pure.run.messages import (
    Abort,
    BreakerChanged,
    Cancel,
    Command,
    Commit,
    Deferred,
    Event,
    Failed,
    Finished,
    Flowing,
    Interrupt,
    Lapsed,
    Prepared,
    Report,
    RetryScheduled,
    Start,
    Stopped,
)
from pz_pure.run.policy import Transient, after_failure
from pz_pure.run.results import NodeError, NodeResult, Status, Work
from pz_pure.spec import Capability

LARGE_ROWS = 100_000
_MORE_TIME = "raise engine.node_timeout, or make the node do less"


_Phase: TypeAlias = Literal["waiting", "running", "backoff", "deferred", "committing", "aborting", "ended"]


class _Slot(NamedTuple):
    unmet: int
    phase: _Phase = "waiting"
    attempts: int = 0
    work: Work = Work()
    doomed: bool = False
    failures: int = 0
    verdict: NodeError | None = None
    """The node has failed, and only waits to stop or for its parents to end."""


@dataclass(frozen=True)
class _Graph:
    """The selected part of the plan. It never changes during a run."""

    plan: Plan
    order: tuple[str, ...]
    rank: Mapping[str, int]
    children: Mapping[str, tuple[str, ...]]
    lane: Mapping[str, str]
    """The connection whose cap or breaker a node is subject to, or "" for none."""
    followers: Mapping[str, Sequence[str]]
    fail_fast: bool
    seed: str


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
    timers: PMap[str, int] = field(default_factory=pmap)
    """When a node's backoff, its attempt's time, or its patience with a breaker ends."""
    breakers: PMap[str, Breaker] = field(default_factory=pmap)
    early: PMap[str, Literal["writing", "prepared", "dropped"]] = field(default_factory=pmap)
    """Sinks that write ahead of their turn. They are active, but their phase is still `waiting`."""

    @property
    def wake_at(self) -> int | None:
        """When a Tick is next needed."""
        reopening = (breaker.until for breaker in self.breakers.values() if breaker.state == "open")
        return min((*self.timers.values(), *reopening), default=None) if self.timers or self.breakers else None

    def may_abandon(self, name: str) -> bool:
        """An early write that was given up takes as long as its rollback does, and the run goes on after it."""
        return self.stopping or name not in self.early

    @property
    def done(self) -> bool:
        return self.left == 0


def retry_policy(node: Node) -> RetryPolicy:
    work = node.work
    own = work.read.retry if isinstance(work, SourceLoad) else work.write.retry if isinstance(work, SinkWrite) else None
    return own or RetryPolicy()


def begin(
    plan: Plan, selected: frozenset[str], fail_fast: bool = False, seed: str = "", now: int = 0
) -> tuple[RunState, list[Command]]:
    """`selected` includes the parents of everything in it. `seed` decides the jitter. Times are milliseconds."""
    manifest = plan.manifest
    firsts = {load.connection: name for name, load in reversed(manifest.sources(selected).items())}
    leading = {name for at, name in firsts.items() if not manifest.connections[at].spec.can(Capability.IN_PLACE)}
    nodes = sorted((n for n in manifest.nodes.values() if n.name in selected), key=lambda n: n.name not in leading)
    capped = {
        name
        for name, connection in manifest.connections.items()
        if connection.max_concurrency or manifest.engine.breaker
    }
    followers: dict[str, list[str]] = {}
    for node in nodes:
        if follows := plan.steps[node.name].follows:
            followers.setdefault(follows.source, []).append(node.name)
    graph = _Graph(
        plan,
        tuple(node.name for node in nodes),
        {node.name: rank for rank, node in enumerate(nodes)},
        {node.name: tuple(name for name in manifest.children[node.name] if name in selected) for node in nodes},
        {node.name: node.connection if node.connection and node.connection in capped else "" for node in nodes},
        followers,
        fail_fast,
        seed,
    )
    turn = _Turn(RunState(graph, pmap({n.name: _Slot(len(n.parents)) for n in nodes}), pmap(), pset(), len(nodes)), now)
    for node in nodes:
        if not node.parents:
            turn.make_ready(node.name)
    return turn.finish()


def step(state: RunState, event: Event, now: int = 0) -> tuple[RunState, list[Command]]:
    turn = _Turn(state, now)
    match event:
        case Cancel():
            turn.state = replace(turn.state, cancelled=True)
            turn.stop()
        case Flowing(node):
            turn.write_early(node)
        case Prepared(node) | Failed(node) | Stopped(node) if node in state.early:
            turn.heard_early(event)
        case Lapsed(node):
            turn.lapse(node)
        case Finished(node, work):
            turn.tell_breaker(node, None)
            turn.settle_above(node, work.read)
            turn.end(node, "success", work)
        case Deferred(node, work):
            turn.defer(node, work)
        case Prepared(node, _) if state.stopping or state.slots[node].verdict:
            turn.set_timer(node, None)
            turn.update(node, phase="aborting")
            turn.commands.append(Abort(node))
        case Prepared(node, work):
            turn.commit(node, work)
        case Stopped(node, work, True) if state.slots[node].verdict:
            turn.stop()
            turn.fail(
                node, work, NodeError(Code.WOULD_NOT_STOP, "the node timed out and would not stop", _MORE_TIME), True
            )
        case Failed(node, work) | Stopped(node, work) if verdict := state.slots[node].verdict:
            turn.fail(node, work, verdict, True)
        case Failed():
            turn.retry_or_fail(event)
        case Stopped(node, work):
            turn.give_up(node, work)
    turn.expire()
    return turn.finish()


class _Turn:
    """One transition in the making. Each change replaces `state`; the state it began with is untouched."""

    def __init__(self, state: RunState, now: int) -> None:
        self.state, self._now = state, now
        self._engine = state.graph.plan.manifest.engine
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
        if verdict := self.state.slots[name].verdict:
            self.end(name, "failed", self.state.slots[name].work, verdict)
        elif not self.state.stopping and name not in self.state.early:
            self._toggle_ready(name)

    def commit(self, name: str, work: Work) -> None:
        self.settle_above(name, work.rows)
        if not self.resumable(name):
            self.set_timer(name, None)
        self.update(name, phase="committing")
        self.commands.append(Commit(name))

    def write_early(self, source: str) -> None:
        for name in self._graph.followers[source]:
            lane, state = self._graph.lane[name], self.state
            room = len(state.active) < self._engine.threads and self._has_room(lane)
            if (
                room
                and not state.stopping
                and name not in state.early
                and not state.breakers.get(lane, Breaker()).failures
            ):
                self.commands.append(Start(name, 1, False, early=True))
                self.state = replace(self.state, active=state.active.add(name), early=state.early.set(name, "writing"))

    def heard_early(self, event: Prepared | Failed | Stopped) -> None:
        name, early = event.node, self.state.early
        if isinstance(event, Prepared):
            self.update(name, work=event.work)
            self.state = replace(self.state, early=early.set(name, "prepared"))
            if early[name] == "dropped":
                self._drop_early(name)
            return
        self._vacate(name)
        self.state = replace(self.state, early=early.discard(name))
        self.take_turn(name)

    def lapse(self, name: str) -> None:
        self._vacate(name)
        self.update(name, phase="waiting", attempts=0)
        self.take_turn(name)

    def take_turn(self, name: str) -> None:
        """For a sink whose early write has come to nothing."""
        if (slot := self.state.slots[name]).unmet == 0 and (slot.doomed or self.state.stopping):
            self.give_up(name, Work())
        elif slot.unmet == 0:
            self.make_ready(name)

    def _drop_early(self, name: str) -> None:
        if (how := self.state.early.get(name, "dropped")) != "dropped":
            self.commands.append(Abort(name) if how == "prepared" else Interrupt(name))
            self.state = replace(self.state, early=self.state.early.set(name, "dropped"))

    def _review_early(self) -> None:
        for name, how in sorted(self.state.early.items()):
            slot = self.state.slots[name]
            starved = slot.unmet and all(self._nodes[other].kind == "SinkWrite" for other in self.state.active)
            if self.state.stopping or slot.doomed or starved:
                self._drop_early(name)
            elif how == "prepared" and not slot.unmet:
                self.state = replace(self.state, early=self.state.early.discard(name))
                self.commit(name, self.update(name, attempts=1).work)

    def resumable(self, name: str) -> bool:
        connection = self._graph.plan.manifest.connections[self._nodes[name].connection or ""]
        return connection.spec.can(Capability.CHECKPOINTABLE_WRITES)

    def _interruptible(self, name: str) -> bool:
        phase = self.state.slots[name].phase
        return phase == "running" or (phase == "committing" and self.resumable(name))

    def set_timer(self, name: str, after_ms: int | None) -> None:
        timers = self.state.timers
        if after_ms is not None or timers:
            self.state = replace(
                self.state, timers=timers.discard(name) if after_ms is None else timers.set(name, self._now + after_ms)
            )

    def _set_breaker(self, lane: str, new: Breaker, trigger: str) -> None:
        old = self.state.breakers.get(lane, Breaker())
        self.state = replace(self.state, breakers=self.state.breakers.set(lane, new))
        if new.state != old.state:
            cool_down = new.until - self._now if new.state == "open" else 0
            self.commands.append(BreakerChanged(lane, old.state, new.state, trigger, cool_down))

    def tell_breaker(self, name: str, transient: Transient | None) -> None:
        if self._engine.breaker and (lane := self._graph.lane[name]):
            new = self.state.breakers.get(lane, Breaker()).after(self._engine.breaker, transient, self._now)
            self._set_breaker(
                lane, new, f"{new.failures} transient failure(s) in a row" if transient else "the probe got through"
            )

    def retry_or_fail(self, event: Failed) -> None:
        name, work, error, transient, spent = event
        node, slot = self._nodes[name], self.state.slots[name]
        self.tell_breaker(name, transient)
        for follower in self._graph.followers.get(name, ()):
            self._drop_early(follower)
        failures, policy = slot.failures + spent + 1, retry_policy(node)
        in_doubt = (
            slot.phase == "committing" and isinstance(node.work, SinkWrite) and node.work.write.strategy == "append"
        )
        again = (
            None
            if in_doubt or self.state.stopping
            else after_failure(policy, failures, transient, self._graph.seed + name)
        )
        if again is None:
            self.fail(name, work, error, transient is not None)
            return
        self._vacate(name)
        self.update(name, phase="backoff", failures=failures, work=work)
        self.set_timer(name, again.delay_ms)
        self.commands.append(RetryScheduled(node, again.attempt, policy.max_attempts, again.delay_ms, error.message))

    def fail(self, name: str, work: Work, error: NodeError, surely_its_own: bool) -> None:
        if not self.deferred_above(name):
            self.end(name, "failed", work, error)
        elif self.state.stopping:
            self.give_up(name, work)
        else:
            self.update(name, work=work, verdict=error if surely_its_own else None)
            self._rewind(name)

    def expire(self) -> None:
        for lane, breaker in sorted(self.state.breakers.items()):
            self._set_breaker(lane, breaker.at(self._now), "the cool-down ended")
        for name in sorted(name for name, at in self.state.timers.items() if at <= self._now):
            if name not in self.state.timers:
                continue
            self.set_timer(name, None)
            slot, lane = self.state.slots[name], self._graph.lane[name]
            if slot.phase == "backoff":
                self.update(name, phase="waiting")
                self.make_ready(name)
            elif self._interruptible(name):
                message = f"the node took longer than {self._engine.node_timeout_ms}ms"
                self.update(name, verdict=NodeError(Code.TIMED_OUT, message, _MORE_TIME))
                self.commands.append(Interrupt(name))
            elif self.state.breakers[lane].state != "closed":
                self._toggle_ready(name)
                message = f"connection {lane} kept failing, and its breaker stayed open"
                self.fail(
                    name, slot.work, NodeError(Code.BREAKER_OPEN, message, "run `pz retry` once it is back"), True
                )

    def _vacate(self, name: str) -> None:
        self.set_timer(name, None)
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
        self.update(name, phase="deferred", work=work, verdict=None)
        (child,) = self._graph.children[name]
        self.update(child, unmet=0)
        self.make_ready(child)

    def settle_above(self, name: str, rows: int) -> None:
        for above in self.deferred_above(name):
            self._report(above, "success", self.state.slots[above].work._replace(rows=rows))

    def _rewind(self, name: str) -> None:
        head, *rest = *self.deferred_above(name), name
        self._vacate(name)
        self.update(head, phase="waiting")
        for below in rest:
            self.update(below, phase="waiting", unmet=1)
        self.make_ready(head)

    def give_up(self, name: str, work: Work) -> None:
        for above in self.deferred_above(name):
            self._report(above, "skipped")
        self.end(name, "skipped", Work(duration_ms=work.duration_ms, delivery=work.delivery, remote=work.remote))

    def _report(self, name: str, status: Status, work: Work | None = None, error: NodeError | None = None) -> None:
        slot = self.update(name, phase="ended", work=work or Work())
        self._vacate(name)
        self.state = replace(self.state, left=self.state.left - 1)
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
                if child in self.state.early:
                    continue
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
        self.commands += (Interrupt(name) for name in sorted(self.state.active) if self._interruptible(name))
        for rank, name in enumerate(self._graph.order):
            if ready >> rank & 1 or slots[name].phase == "backoff":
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
        if (breaker := self.state.breakers.get(lane)) and breaker.state != "closed":
            cap = int(breaker.state == "half_open")
        return cap is None or sum(self._graph.lane[name] == lane for name in self.state.active) < cap

    def finish(self) -> tuple[RunState, list[Command]]:
        while len(self.state.active) < self._graph.plan.manifest.engine.threads:
            startable = sum(mask for lane, mask in self.state.ready.items() if mask and self._has_room(lane))
            if not startable:
                break
            name = self._graph.order[(startable & -startable).bit_length() - 1]
            attempt = self.state.slots[name].attempts + 1
            failures, followed = self.state.slots[name].failures, name in self._graph.followers
            self.commands.append(Start(name, attempt, self._may_defer(name), failures, followed))
            self.set_timer(name, self._engine.node_timeout_ms)
            self._toggle_ready(name)
            self.update(name, phase="running", attempts=attempt)
            self.state = replace(self.state, active=self.state.active.add(name))
        self._review_early()
        for lane, breaker in self.state.breakers.items():
            if breaker.state != "closed" and self._engine.breaker:
                for rank in members(self.state.ready.get(lane, 0)):
                    if (name := self._graph.order[rank]) not in self.state.timers:
                        self.set_timer(name, 2 * self._engine.breaker.cool_down_ms)
        return self.state, self.commands
