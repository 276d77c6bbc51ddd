"""Which node a preview is of, and the plan that reads the first rows of the sources above it."""

from dataclasses import replace

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.compile.manifest import Manifest, Node, SourceLoad
from pz_pure.plan.plan import Plan, plan
from pz_pure.plan.pushdown import Pushdown
from pz_pure.plan.selection import with_ancestors
from pz_pure.problems import Problem, Problems, suggest
from pz_pure.project.model import Capture
from pz_pure.samples.marks import EPHEMERAL, Marks

DEFAULT_SLICE, MOST_SLICE = 1000, 100_000
_BATCH_BYTES = 2**18
_REFUSED = {
    "SinkWrite": ("a sink", "preview the pipeline that writes it"),
    "Check": ("a check", "preview its pipeline"),
    EPHEMERAL: ("ephemeral, so no run stages it", "use --fresh"),
}


def previewed(marks: Marks, name: str) -> Result[str, Problems]:
    """A source also answers to `connection.entity`."""
    sources = {marked.key: node for node, marked in marks.items() if marked.key}
    if (name := sources.get(name, name)) not in marks:
        choices = [*sources, *(node for node, marked in marks.items() if marked.kind not in ("SinkWrite", "Check"))]
        return Failure((Problem(Code.NO_MATCH, f"no node is named {name!r}", None, suggest(name, choices)),))
    if refused := _REFUSED.get(marks[name].kind):
        return Failure((Problem(Code.NOT_PREVIEWABLE, f"{name} is {refused[0]}", None, refused[1]),))
    return Success(name)


def _as_snapshot(node: Node) -> Node:
    """A plain read never touches a slot or a log."""
    if isinstance(load := node.work, SourceLoad) and isinstance(load.read.sync, Capture):
        return node._replace(work=load._replace(read=load.read._replace(sync=None)))
    return node


def first_rows(manifest: Manifest, name: str, rows: int) -> Result[Plan, Problems]:
    """No filter is pushed, so the rows are the source's first, whichever pipeline reads them."""
    above = with_ancestors(manifest, [name])
    engine = replace(manifest.engine, always_stage=True, on_source_drift="ignore", batch_bytes=_BATCH_BYTES)
    nodes = {each: _as_snapshot(node) for each, node in manifest.nodes.items() if each in above}

    def limited(whole: Plan) -> Plan:
        steps = {
            each: step._replace(pushdown=Pushdown(step.pushdown.columns, aliases=step.pushdown.aliases, limit=rows))
            for each, step in whole.steps.items()
        }
        return replace(whole, steps=steps)

    return plan(replace(manifest, engine=engine, nodes=nodes)).map(limited)
