"""The tools that --allow-run adds."""

import json
import re
from collections.abc import Iterable
from typing import Annotated

from pz_pure.artifacts.events import Notice, RunEvent
from pz_pure.artifacts.run_results import node_json
from pz_pure.plan.selection import Selection
from pz_pure.problems import Problem
from pz_shell.api.confined import executing
from pz_shell.api.retrying import Retried
from pz_shell.api.running import Controls, Outcome
from pz_shell.mcp.replies import present, reply, warnings
from pz_shell.mcp.tools import Call, Json
from pz_shell.report.plain import text_of

_Refresh = Annotated[bool, "Read as on a first run, whatever state there is; targets are not emptied"]


class _Remarks:
    def __init__(self) -> None:
        self.notices: list[str] = []
        self.warnings: list[Json] = []

    def hear(self, event: RunEvent) -> None:
        if isinstance(event.what, Problem):
            self.warnings += warnings([event.what])
        elif coded := re.fullmatch(r"(?s)warning: (PZ\d{4}): (.*)", text_of(event) or ""):
            self.warnings.append({"code": coded[1], "message": coded[2]})
        elif isinstance(event.what, Notice):
            self.notices.append(event.what.message)

    def beside(self, outcome: Outcome) -> Json:
        nodes = _nodes(json.loads(node_json(result)) for result in outcome.results)
        ended = {"run_id": outcome.run_id, "status": outcome.status, "nodes": nodes, "exit_code": outcome.exit_code}
        return ended | {"notices": self.notices, "warnings": self.warnings}


def _nodes(recorded: Iterable[Json]) -> list[Json]:
    always, maybe = ("id", "name", "status", "kind", "rows"), ("error", "quarantine")
    return [{k: node.get(k) for k in always} | present(**{k: node.get(k) for k in maybe}) for node in recorded]


def pz_run(
    call: Call,
    flow_names: Annotated[list[str] | None, "Nodes whose whole flows run; unset, the project must be one flow"] = None,
    all: Annotated[bool, "Run every flow"] = False,
    full_refresh: _Refresh = False,
) -> Json:
    """Read the sources, check the rows and write the sinks. `ok` says only that the run started; see `status`."""
    remarks, selection = _Remarks(), Selection(tuple(flow_names or ()), everything=all)
    controls = Controls(on_event=remarks.hear, cancelled=call.cancelled, on_start=call.started)
    return reply(executing.run(call.workspace, selection, controls, full_refresh), remarks.beside)


def pz_retry(call: Call, full_refresh: _Refresh = False) -> Json:
    """Finish the newest run that has work undone. It reuses what was staged, and repeats no committed write."""
    remarks = _Remarks()

    def shape(retried: Retried) -> Json:
        if retried.outcome:
            return remarks.beside(retried.outcome)
        nothing = {"run_id": retried.newest, "nodes": [], "exit_code": 0, "notices": [], "warnings": []}
        return nothing | {"note": "there is nothing to retry"}

    controls = Controls(on_event=remarks.hear, cancelled=call.cancelled, on_start=call.started)
    return reply(executing.retry(call.workspace, controls, full_refresh), shape)


def pz_run_results(call: Call, run_id: Annotated[str | None, "Unset, the latest run"] = None) -> Json:
    """What became of each node in a run."""
    return reply(
        executing.run_results(call.workspace, run_id),
        lambda run: {"run_id": run["runId"], "status": run["status"], "nodes": _nodes(run["nodes"])},
    )
