"""A compiled project: the graph, in topological order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from pz_pure.problems import Place, Problems
from pz_pure.project.model import CheckRule, Connection, Engine, PipelineFile, Read, Write


class SourceLoad(NamedTuple):
    connection: str
    entity: str
    read: Read
    at: Place

    @property
    def key(self) -> str:
        """What its state is stored under."""
        return f"{self.connection}.{self.entity}"


class Pipeline(NamedTuple):
    """`sql` is what runs. It is a hidden value if it holds one; `show(sql)` is what artifacts get."""

    sql: str
    origin: PipelineFile
    inlined: tuple[PipelineFile, ...] = ()
    sieves: tuple[tuple[str, CheckRule], ...] = ()
    """The checks that quarantine, each with its node's name. Its readers see no row that fails one."""
    only_rejects_of: tuple[str, ...] = ()
    """The parents of which it reads nothing but the rejects."""


class Check(NamedTuple):
    pipeline: str
    check: CheckRule
    redacted: tuple[str, ...]


class KeyOrigin(NamedTuple):
    """A merge key is this source column, by its folded name, after these casts."""

    column: str
    casts: tuple[str, ...]


class Route(NamedTuple):
    """How the deletes of a change-captured source reach a merge."""

    source: str
    keys: tuple[KeyOrigin, ...]


class SinkWrite(NamedTuple):
    connection: str
    entity: str
    write: Write
    at: Place
    pipeline: str
    route: Route | None = None


Work: TypeAlias = SourceLoad | Pipeline | Check | SinkWrite
KINDS = (SourceLoad, Pipeline, Check, SinkWrite)


class Node(NamedTuple):
    """Names are unique across kinds. A source's or pipeline's name is also its table in staging."""

    name: str
    work: Work
    parents: tuple[str, ...]
    fingerprint: str = ""
    id: str = ""

    def __repr__(self) -> str:
        """Callers log events and results, and `work` may hold values from the environment."""
        return f"<{self.kind} {self.name} {self.id}>"

    @property
    def kind(self) -> str:
        return type(self.work).__name__

    @property
    def tags(self) -> tuple[str, ...]:
        return self.work.origin.sidecar.tags if isinstance(self.work, Pipeline) else ()

    @property
    def quarantines(self) -> bool:
        """Whether it has a table of rejects in staging."""
        if isinstance(self.work, SourceLoad):
            return self.work.read.max_rejects is not None
        return isinstance(self.work, Pipeline) and bool(self.work.sieves)

    @property
    def connection(self) -> str | None:
        return self.work.connection if isinstance(self.work, SourceLoad | SinkWrite) else None


@dataclass(frozen=True)
class Manifest:
    project: str
    version: str
    engine: Engine
    connections: Mapping[str, Connection] = field(repr=False)
    nodes: Mapping[str, Node]
    mentions: Mapping[str, int]
    """How often each source's table is named, in all pipelines and checks together."""
    variables: Mapping[str, str] = field(repr=False)
    """The environment variables whose values went into SQL or options."""
    warnings: Problems

    def sources(self, names: Iterable[str]) -> dict[str, SourceLoad]:
        """The source loads among these nodes, in the order of their names."""
        return {name: work for name in sorted(names) if isinstance(work := self.nodes[name].work, SourceLoad)}

    @cached_property
    def children(self) -> Mapping[str, tuple[str, ...]]:
        below: dict[str, list[str]] = {name: [] for name in self.nodes}
        for node in self.nodes.values():
            for parent in node.parents:
                below[parent].append(node.name)
        return {name: tuple(names) for name, names in below.items()}
