"""What a sample must not show: redacted columns, and secrets."""

import re
from collections.abc import Mapping

from pz_pure.compile.calls import source_table
from pz_pure.document import Entries
from pz_pure.options import Options
from pz_pure.project.connections import secrets_in
from pz_pure.project.model import Project
from pz_pure.project.variables import expand
from pz_pure.run.changes import changes_table, deletes_table
from pz_pure.samples.cells import REDACTED
from pz_pure.samples.marks import Marks, redacted_in_read, redacted_in_sidecar
from pz_pure.sqltext import fold, rejects_table


def secrets_of(project: Project, environ: Mapping[str, str]) -> set[str]:
    """Those of every connection, as far as the environment has them."""
    secrets = set[str]()
    for connection in filter(None, project.connections.values()):
        if isinstance(doc := expand(connection.options.doc, environ), Entries):
            secrets.update(map(str.__str__, secrets_in(Options(doc=doc), connection.spec.connection)))
    return secrets - {""}


def redactions(marks: Marks, project: Project | None) -> dict[str, set[str]]:
    """By each table's folded name. A mark that the project has gained since the run counts too."""
    pairs = [(name, marked.redacted) for name, marked in marks.items()]
    if project:
        pairs += ((name, redacted_in_sidecar(pipeline)) for name, pipeline in project.pipelines.items())
        for connection in filter(None, project.connections.values()):
            pairs += ((source_table(connection.name, e), redacted_in_read(r)) for e, r in connection.reads.items())
    found: dict[str, set[str]] = {}
    for name, columns in pairs:
        captured = (changes_table(name), deletes_table(name)) if name in marks and marks[name].key else ()
        for table in (name, *captured) if columns else ():
            found.setdefault(fold(table), set()).update(columns)
            found[fold(rejects_table(name))] = {"record"}
    return found


def without_values(message: str) -> str:
    """An error about data quotes the value, which may come from a redacted column."""
    about_data = r"(?s)(' holds |(?:Conversion|Invalid Input|Out of Range) Error: ).*?(?=( \(\S+:\d+\))?$)"
    return re.sub(about_data, rf"\1{REDACTED}", message, count=1)
