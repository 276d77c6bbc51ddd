"""What the tests of quarantine share."""

from pz_shell.api.compiling import Workspace
from pz_shell.api.rejects import show_rejects

ON = "on_error: 'quarantine'"


def stored(project, node="raw.e"):
    """The node's rejects, the newest run first."""
    return show_rejects(Workspace(project.path), node, limit=10**6).map(lambda shown: shown.rows).value_or(())


def places(project, node="raw.e"):
    return [(reject.line or reject.page, reject.record) for reject in stored(project, node)]


def counts(run, node="src_raw__e"):
    work = run.ok().nodes[node].work
    return work.rows, work.rejected
