"""What the shell tells the dispatcher, and what the dispatcher has it do."""

from typing import NamedTuple, TypeAlias

from pz_pure.compile.manifest import Node
from pz_pure.run.policy import Transient
from pz_pure.run.results import NodeError, NodeResult, Work


class Finished(NamedTuple):
    node: str
    work: Work


class Deferred(NamedTuple):
    node: str
    work: Work


class Flowing(NamedTuple):
    """A source has landed its first rows, and more are coming."""

    node: str


class Prepared(NamedTuple):
    """Its rows are those that the sink read, which may be more than it writes."""

    node: str
    work: Work


class Failed(NamedTuple):
    node: str
    work: Work
    error: NodeError
    transient: Transient | None = None
    spent: int = 0
    """Failures that the attempt retried by itself, since it last made progress."""


class Stopped(NamedTuple):
    """The node gave way to Interrupt or Abort, or else was abandoned."""

    node: str
    work: Work
    abandoned: bool = False


class Lapsed(NamedTuple):
    """An early write was lost while it waited, so its commit was not begun."""

    node: str


class Tick(NamedTuple):
    """Time has passed."""


class Cancel(NamedTuple):
    pass


class Start(NamedTuple):
    node: str
    attempt: int
    may_defer: bool
    failures: int = 0
    followed: bool = False
    """For a source: whether a sink may write early, so that it should land in pieces."""
    early: bool = False


class Commit(NamedTuple):
    node: str


class Abort(NamedTuple):
    node: str


class Interrupt(NamedTuple):
    node: str


class Report(NamedTuple):
    result: NodeResult


class RetryScheduled(NamedTuple):
    node: Node
    attempt: int
    max_attempts: int
    delay_ms: int
    reason: str


class BreakerChanged(NamedTuple):
    connection: str
    old: str
    new: str
    trigger: str
    cool_down_ms: int


Outcome: TypeAlias = Finished | Deferred | Prepared | Failed | Stopped | Lapsed
Event: TypeAlias = Outcome | Flowing | Cancel | Tick
Command: TypeAlias = Start | Commit | Abort | Interrupt | Report | RetryScheduled | BreakerChanged
