"""`lineage`."""

from typing import NamedTuple

from returns.result import Result

from pz_pure.problems import Problems
from pz_pure.review.lineage.model import Lineage
from pz_pure.review.lineage.tracing import trace
from pz_shell.api.compiling import Workspace, manifest_of


class Traced(NamedTuple):
    tables: Lineage
    warnings: Problems


def lineage(workspace: Workspace, node: str | None = None, column: str | None = None) -> Result[Traced, Problems]:
    """All that is above and below the node, or its column. It opens no connection and writes nothing."""
    return Result.do(
        Traced(tables, manifest.warnings)
        for manifest in manifest_of(workspace)
        for tables in trace(manifest, node, column)
    )
