"""The MCP SDK's client, talking to an installed `pz mcp` over stdio."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support import BASE, PZ, TOY, Project

ORDERS = "insert into {{ sink('lake', 'paid') }} select id, amount from {{ source('raw', 'orders') }}"
SHOP = {**BASE, "data/orders.csv": "id,amount\n1,10\n2,20\n", "pipelines/paid.sql": ORDERS}


class Agent(Project):
    def __init__(self, path, portal, client):
        super().__init__(path, {})
        self.portal, self.client = portal, client

    def anew(self, files):
        for each in self.path.iterdir():
            shutil.rmtree(each) if each.is_dir() and not each.is_symlink() else each.unlink()
        return self.write(files)

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def begin(self, tool, /, **arguments):
        return self.portal.start_task_soon(self.client.call_tool, f"pz_{tool}", arguments)

    def ask(self, tool, /, **arguments):
        (content,) = self.begin(tool, **arguments).result(60).content
        return json.loads(content.text)

    def ok(self, tool, /, **arguments):
        reply = self.ask(tool, **arguments)
        assert reply["ok"] and "errors" not in reply, reply
        return reply["result"]

    def codes(self, tool, /, **arguments):
        reply = self.ask(tool, **arguments)
        assert not reply["ok"] and all("next_step" in error for error in reply["errors"]), reply
        return sorted({error["code"] for error in reply["errors"]})

    def refused(self, tool, /, **arguments):
        """The codes of an edit that writes nothing."""
        before = self.contents()
        reply = self.ask(tool, **arguments)
        assert (reply["ok"], reply["applied"], self.contents()) == (False, False, before), reply
        return sorted({error["code"] for error in reply["errors"]})

    def contents(self):
        return {name: (self / name).read_bytes() for name in self.files(".")}

    def commit(self):
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "base"]):
            git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
            subprocess.run([*git, *command], cwd=self.path, check=True)
        return self


@contextmanager
def serving(path, *flags, mode="auto", **environ):
    path.mkdir(exist_ok=True)
    server = StdioServerParameters(
        command=PZ, args=["mcp", "--project", str(path), *flags], env={"PYTHONPATH": str(TOY), **environ}
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, mode=mode)) as client:
        yield Agent(path, portal, client)
