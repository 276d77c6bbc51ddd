"""What a sample must not show: redacted columns, and secrets."""

import re
from collections.abc import Iterable, Mapping, Sequence

from pz_pure.columns.types import Column
from pz_pure.compile.calls import source_table
from pz_pure.compile.gates import redacted_by
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Manifest, Node
from pz_pure.document import Entries
from pz_pure.options import Options
from pz_pure.project.connections import secrets_in
from pz_pure.project.model import Project
from pz_pure.project.variables import expand
from pz_pure.run.changes import changes_table, deletes_table
from pz_pure.run.results import NodeError
from pz_pure.samples.cells import REDACTED
from pz_pure.samples.marks import Marked, Marks, followed_marks, redacted_in_read, redacted_in_sidecar
from pz_pure.sqltext import fold, rejects_table


def secrets_of(project: Project, environ: Mapping[str, str]) -> set[str]:
    """Those of every connection, as far as the environment has them."""
    secrets = set[str]()
    for connection in filter(None, project.connections.values()):
        if isinstance(doc := expand(connection.options.doc, environ), Entries):
            secrets.update(map(str.__str__, secrets_in(Options(doc=doc), connection.spec.connection)))
    return secrets - {""}


def redactions(marks: Marks, project: Project | None, manifest: Manifest | None) -> dict[str, list[Marked]]:
    """By each table's folded name. A mark that the project has gained since the run counts too."""
    pairs = [*marks.items(), *(followed_marks(manifest).items() if manifest else ())]
    if project:  # It may not compile.
        own = [(name, redacted_in_sidecar(pipeline)) for name, pipeline in project.pipelines.items()]
        for connection in filter(None, project.connections.values()):
            own += ((source_table(connection.name, e), redacted_in_read(r)) for e, r in connection.reads.items())
        pairs += ((name, Marked("", columns)) for name, columns in own)
    found: dict[str, list[Marked]] = {}
    for name, marked in pairs:
        captured = (changes_table(name), deletes_table(name)) if name in marks and marks[name].key else ()
        # Those two have columns of pz's own, which lineage does not list.
        for table in (name, *captured) if marked.is_sensitive else ():
            found.setdefault(fold(table), []).append(marked if table == name else Marked("", marked.redacted))
        if marked.is_sensitive:  # Of an API, `file` is the item that was asked for.
            found[fold(rejects_table(name))] = [Marked("", ("record", "file"))]
    return found


def hidden_by(marks: Iterable[Marked], columns: Sequence[Column]) -> list[str]:
    return [name for marked in marks for name in marked.hidden([column.name for column in columns])]


def without_values(message: str) -> str:
    """An error about data quotes the value, which may come from a redacted column."""
    ours = r"""(' holds )['"](?:.*['"](?=, (?:which|and) )|.*)"""
    engines = r"((?:Conversion|Invalid Input|Out of Range|Not implemented|Spark) Error: ).*?(?=(?: \(\S+:\d+\))?$)"
    return re.sub(f"(?s){ours}|{engines}", lambda found: f"{found[1] or found[2]}{REDACTED}", message, count=1)


def discreet(error: NodeError, manifest: Manifest, node: Node) -> NodeError:
    """Without values, if a redacted column can reach the node. A check's SQL may read any table."""
    if (message := without_values(error.message)) == error.message:
        return error
    reads = manifest.nodes if node.kind == "Check" else reachable([node.name], lambda n: manifest.nodes[n].parents)
    if not any(redacted_by(manifest.nodes[name]) for name in reads):
        return error
    why = "the value is hidden, since it may come from a redacted column"
    return NodeError(error.code, message, f"{error.hint}; {why}" if error.hint else why)
