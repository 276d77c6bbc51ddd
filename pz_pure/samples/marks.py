"""What a staging database says of its project's nodes, so that it can be previewed without the project."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Manifest, Node, Pipeline, SourceLoad
from pz_pure.document import Entries
from pz_pure.options import Option, read_options
from pz_pure.project.model import PipelineFile, Read, Sidecar
from pz_pure.review.lineage.sensitive import Sensitive, sensitive
from pz_pure.sqltext import fold, literal, named_tables, rejects_table

MARKS = "pz:marks"
"""A view in staging. No node can have this name."""
EPHEMERAL = "Ephemeral"
_REDACT = (Option("redact", "boolean", ""),)
_NOTHING = Sensitive()


class Marked(NamedTuple):
    kind: str
    redacted: tuple[str, ...] = ()
    key: str | None = None
    """A source's other name, `connection.entity`."""
    carried: Sensitive = _NOTHING
    """The columns that take their values from a redacted one."""

    @property
    def is_sensitive(self) -> bool:
        return bool(self.redacted or self.carried.hidden)

    def hidden(self, columns: Sequence[str]) -> tuple[str, ...]:
        """`columns` are all that the node turned out to have."""
        return (*self.redacted, *self.carried.among(columns))


Marks = Mapping[str, Marked]


def redacted_in_read(read: Read) -> tuple[str, ...]:
    long_forms = ((e.key, e.value) for e in read.options.section("columns").entries if isinstance(e.value, Entries))
    return tuple(name for name, doc in long_forms if read_options(doc, _REDACT, "", Code.BAD_YAML, []).flag("redact"))


def redacted_in_sidecar(pipeline: PipelineFile) -> tuple[str, ...]:
    return tuple(name for name, _ in pipeline.sidecar.redacted)


def marks_of(manifest: Manifest) -> Marks:
    marks = {}
    for name, node in manifest.nodes.items():
        match node.work:
            case SourceLoad(read=read) as load:
                marks[name] = Marked(node.kind, redacted_in_read(read), load.key)
            case Pipeline(_, origin, inlined):
                marks[name] = Marked(node.kind, redacted_in_sidecar(origin))
                marks |= {each.name: Marked(EPHEMERAL, redacted_in_sidecar(each)) for each in inlined}
            case _:
                marks[name] = Marked(node.kind)
    return marks


def followed_marks(manifest: Manifest) -> Marks:
    """With what each pipeline carries from above. It reads only the SQL that a mark can reach, and that above it."""
    marks, nodes = marks_of(manifest), manifest.nodes
    if not any(marked.redacted for marked in marks.values()):
        return marks
    from pz_pure.review.lineage.project import lineage_of

    def is_marked(name: str) -> bool:
        inlined = work.inlined if isinstance(work := nodes[name].work, Pipeline) else ()
        return bool(marks[name].redacted or any(marks[each.name].redacted for each in inlined))

    below = reachable(filter(is_marked, nodes), manifest.children.__getitem__)
    needed = reachable((name for name in below if nodes[name].kind == "Pipeline"), lambda name: nodes[name].parents)
    found = sensitive(lineage_of(replace(manifest, nodes={n: node for n, node in nodes.items() if n in needed})))
    return {**marks, **{name: marks[name]._replace(carried=each) for name, each in found.items() if each.hidden}}


def carried_by_query(manifest: Manifest, name: str, sql: str, pipeline: str) -> Marked:
    """What a query would carry if it were a pipeline of this name, below that one."""
    nodes = {each: node for each, node in manifest.nodes.items() if node.kind in ("SourceLoad", "Pipeline")}
    named = named_tables(sql)
    parents = tuple(each for each in nodes if each == pipeline or {fold(each), fold(rejects_table(each))} & named)
    nodes[name] = Node(name, Pipeline(sql, PipelineFile(name, "", sql, Sidecar())), parents)
    return followed_marks(replace(manifest, nodes=nodes))[name]


def marks_sql(marks: Marks) -> str:
    text = json.dumps(marks, separators=(",", ":"), default=sorted)
    return f"SELECT {literal(text)} AS nodes"


def parse_marks(text: str) -> Marks:
    """An earlier version stored no `carried`."""
    return {
        name: Marked(kind, tuple(redacted), key, Sensitive(*map(frozenset, rest[0] if rest else ())))
        for name, (kind, redacted, key, *rest) in json.loads(text).items()
    }
