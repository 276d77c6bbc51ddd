"""What a staging database says of its project's nodes, so that it can be previewed without the project."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.compile.manifest import Manifest, Pipeline, SourceLoad
from pz_pure.document import Entries
from pz_pure.options import Option, read_options
from pz_pure.project.model import PipelineFile, Read
from pz_pure.sqltext import literal

MARKS = "pz:marks"
"""A view in staging. No node can have this name."""
EPHEMERAL = "Ephemeral"
_REDACT = (Option("redact", "boolean", ""),)


class Marked(NamedTuple):
    kind: str
    redacted: tuple[str, ...] = ()
    key: str | None = None
    """A source's other name, `connection.entity`."""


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
                marks |= {each.name: Marked(EPHEMERAL) for each in inlined}
            case _:
                marks[name] = Marked(node.kind)
    return marks


def marks_sql(manifest: Manifest) -> str:
    return f"SELECT {literal(json.dumps(marks_of(manifest), separators=(',', ':')))} AS nodes"


def parse_marks(text: str) -> Marks:
    return {name: Marked(kind, tuple(redacted), key) for name, (kind, redacted, key, *_) in json.loads(text).items()}
