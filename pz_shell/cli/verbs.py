"""Every verb by its name. A name of two words is a verb and its subcommand."""

from collections.abc import Callable

from pz_shell.cli import cdc_verbs as cdc
from pz_shell.cli import connector_verbs as connector
from pz_shell.cli import data_verbs as data
from pz_shell.cli import diff_verb, mcp_verbs, rejects_verb
from pz_shell.cli import editor_verbs as editor
from pz_shell.cli import graph_verbs as graph
from pz_shell.cli import project_verbs as project
from pz_shell.cli import run_verbs as run
from pz_shell.cli import state_verbs as state

VERBS: dict[str, Callable[..., int]] = {
    verb.__name__.replace("_", " "): verb
    for verb in (
        *(project.init, project.validate, project.compile, project.plan, project.ls, diff_verb.diff),
        *(graph.lineage, graph.docs),
        *(run.run, run.test, run.retry, state.runs, state.clean),
        *(data.preview, data.staging_query, rejects_verb.rejects),
        *(state.state_show, state.state_set, state.state_rollback, state.state_clear, state.schema_accept),
        *(cdc.cdc_status, cdc.cdc_drop, connector.restore, connector.connectors, connector.connector_test),
        *(mcp_verbs.mcp, mcp_verbs.mcp_init),
        *(editor.editor_setup, editor.completion),
    )
}
