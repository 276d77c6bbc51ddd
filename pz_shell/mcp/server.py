"""The tools, on the SDK's server over stdio. While it serves, the SDK points file descriptor 1 at stderr."""

import asyncio
import json
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from pz_pure.codes import Code
from pz_pure.problems import Problem, suggest
from pz_shell.api.confined.executing import another_run
from pz_shell.api.confined.fence import mask_for
from pz_shell.execute.failures import failure_of
from pz_shell.mcp import docs_tools as docs
from pz_shell.mcp import edit_tools as edit
from pz_shell.mcp import project_tools as project
from pz_shell.mcp import run_tools as run
from pz_shell.mcp.replies import refused
from pz_shell.mcp.tools import Call, Json, NotOpened, Opener, Tool, tool_of

_INSTRUCTIONS = (
    "pz builds data from SQL files and one connections.yml, on DuckDB. Start with pz_project_overview, and look options"
    " up with pz_docs_search. Every reply is one JSON object; each of its errors has a code and a next_step."
)
_READS = (
    *(project.pz_project_overview, project.pz_connector_reference, project.pz_compile, project.pz_plan),
    *(project.pz_lineage, docs.pz_docs_list, docs.pz_docs_search, docs.pz_docs_get),
)
_CONNECTS = (project.pz_entity_schema, project.pz_state, project.pz_validate, project.pz_diff)
_EDITS = (
    *(edit.pz_init_project, edit.pz_add_connection, edit.pz_update_connection, edit.pz_remove_connection),
    *(edit.pz_add_entity, edit.pz_set_entity_options, edit.pz_remove_entity),
    *(edit.pz_write_pipeline, edit.pz_remove_pipeline),
)


def tools(allow_run: bool) -> dict[str, Tool]:
    found = [tool_of(each, "reads", allow_run) for each in _READS]
    found += (tool_of(each, "connects", allow_run) for each in _CONNECTS)
    found += (tool_of(each, "edits", allow_run) for each in _EDITS)
    if allow_run:
        found += (tool_of(each, "runs", True) for each in (run.pz_run, run.pz_retry))
        found.append(tool_of(run.pz_run_results, "connects", True))
    return {tool.function.__name__: tool for tool in found}


class _Calls:
    """Calls work side by side, except that no edit comes between a verb's checks and its use of what it checked."""

    def __init__(self, opener: Opener, allow_run: bool) -> None:
        self._opener, self._allow_run, self._tools = opener, allow_run, tools(allow_run)
        self._running, self._files = threading.Lock(), threading.Lock()
        self.pool, self.ending = ThreadPoolExecutor(thread_name_prefix="pz-tool"), threading.Event()

    async def listing(self, _context: Any, _params: Any) -> types.ListToolsResult:
        def listed(name: str, tool: Tool) -> types.Tool:
            looks = tool.effect in ("reads", "connects")
            hints = types.ToolAnnotations(read_only_hint=looks, open_world_hint=tool.effect in ("connects", "runs"))
            return types.Tool(
                name=name, description=tool.description, input_schema=tool.input_schema, annotations=hints
            )

        return types.ListToolsResult(tools=[listed(name, tool) for name, tool in self._tools.items()])

    async def call(self, _context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        if (tool := self._tools.get(params.name)) is None:
            hint = "it needs --allow-run" if params.name in tools(True) else suggest(params.name, self._tools)
            raise MCPError(types.INVALID_PARAMS, f"there is no tool {params.name!r}; {hint}")
        if mistakes := "; ".join(tool.mistakes(params.arguments or {})):
            raise MCPError(types.INVALID_PARAMS, f"{params.name}: {mistakes}")
        given = {name: value for name, value in (params.arguments or {}).items() if value is not None}
        left = threading.Event()
        try:
            answer = await asyncio.wrap_future(self.pool.submit(self._in_turn, tool, given, left))
        finally:
            left.set()
        text = json.dumps(answer, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)])

    def _in_turn(self, tool: Tool, given: Mapping[str, object], left: threading.Event) -> Json:
        def cancelled() -> bool:
            return left.is_set() or self.ending.is_set()

        if tool.effect == "reads":
            return self._answer(tool, given, cancelled, lambda: None)
        if tool.effect == "runs" and not self._running.acquire(blocking=False):
            return refused([another_run()])
        with ExitStack() as whole, ExitStack() as checking:
            if tool.effect == "runs":
                whole.callback(self._running.release)
            checking.enter_context(self._files)
            return {} if cancelled() else self._answer(tool, given, cancelled, checking.close)

    def _answer(
        self, tool: Tool, given: Mapping[str, object], cancelled: Callable[[], bool], started: Callable[[], None]
    ) -> Json:
        call = Call(self._opener, self._allow_run, cancelled, started)
        try:
            return tool.function(call, **given)
        except NotOpened as error:
            return refused(error.args, edits=tool.effect == "edits")
        except Exception as error:
            code, message, hint = failure_of(error)
            shown = type(error).__name__
            with suppress(Exception):
                shown = mask_for(call.workspace)(message)
            problem = Problem(Code.TOOL_FAILED if code is Code.INTERNAL else code, shown, None, hint or "")
            return refused([problem], edits=tool.effect == "edits")


def serve(opener: Opener, allow_run: bool, stopped: Callable[[], bool]) -> int:
    """Until stdin ends or `stopped`. Either cancels a live run and waits for it."""
    calls = _Calls(opener, allow_run)
    server = Server(
        "pz", version=version("pz"), instructions=_INSTRUCTIONS, on_list_tools=calls.listing, on_call_tool=calls.call
    )

    async def talk() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    # The SDK's read of stdin cannot be interrupted, so a signal leaves it behind.
    talking = threading.Thread(target=lambda: asyncio.run(talk()), name="pz-mcp", daemon=True)
    talking.start()
    while talking.is_alive() and not stopped():
        talking.join(0.2)
    calls.ending.set()
    calls.pool.shutdown(cancel_futures=True)
    return 3 if stopped() else 0
