"""Connectors to restore. `rogue` does what the entity's name says, and `mirror` is localfiles under another name."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from multiprocessing import get_context

from pz_connectors import localfiles
from pz_connectors.abi import Changes, ConnectorError, Dropped, Health, Plugin, Stream
from pz_pure.codes import Code
from pz_pure.options import Option
from pz_pure.problems import Problem
from pz_pure.spec import Capability, ConnectorSpec

assert threading.current_thread() is threading.main_thread()
signal.signal(signal.SIGUSR1, signal.SIG_IGN)


def table(**columns):
    import pyarrow as pa

    batch = pa.record_batch(columns)
    return Stream(batch.schema, iter([batch]))


def in_a_worker():
    import returns

    return next(table(v=[returns.VERSION]).batches)["v"][0].as_py()


class Rogue:
    def __init__(self, options, project):
        self.project, self.password = project, options.text("password")

    def mark(self, name, text=""):
        with (self.project / f"{name}.mark").open("a") as file:
            file.write(text)

    def wait_for(self, name):
        while not (self.project / f"{name}.mark").exists():
            time.sleep(0.01)

    def probe(self, writes):
        print("probing with", self.password)
        os._exit(4)

    def read(self, request, context):
        def batches():
            yield from table(n=[1]).batches
            getattr(self, request.entity)(request, context)
            yield from table(n=[2]).batches

        if request.entity == "libraries":
            import returns

            lent = [name for name in ("duckdb", "yaml", "typing_extensions", "pz_shell") if find_spec(name)]
            return table(returns=[returns.VERSION], lent=[",".join(lent)])
        if request.entity == "bare":
            return batches()
        if request.entity in ("rows", "viewed"):
            stream = table(n=[1])
            return stream._replace(batches={0: {"n": 1} if request.entity == "rows" else next(stream.batches)}.values())
        if request.entity.startswith("pid"):
            return table(pid=[os.getpid()])
        return table(n=[0])._replace(batches=batches())

    def exits(self, request, context):
        self.wait_for("bystander")
        print("last words", self.password)
        self.mark("exits")
        os._exit(0)

    def segfaults(self, request, context):
        self.wait_for("bystander")
        self.mark("exits")
        ctypes.string_at(0)

    def garbles(self, request, context):
        import gc

        self.wait_for("bystander")
        self.mark("exits")
        next(each for each in gc.get_objects() if isinstance(each, socket.socket)).sendall(b"\x80\x04not a message")
        time.sleep(600)

    def orphans(self, request, context):
        if os.fork() == 0:
            time.sleep(600)
        self.exits(request, context)

    def bystander(self, request, context):
        self.mark("bystander")
        self.wait_for("exits")
        time.sleep(0.2)

    def chatters(self, request, context):
        print("x" * 2**20, self.password, sys.stdin.read())
        os.write(2, b"\xff\x1b[2J\n" * 100_000)
        subprocess.run(["echo", "from a grandchild", self.password], check=True)
        context.note(f"noted {self.password}", "warning")

    def sticks(self, request, context):
        """With a child of its own, and holding the GIL."""
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", f"{self.project}/.pz/packages"])
        self.mark("sticks")
        ctypes.PyDLL(None).sleep(600)

    def cancelled_by_a_server(self, request, context):
        raise type("Cancelled", (Exception,), {})("499")

    def refused_by_a_driver(self, request, context):
        raise type("ConnectorError", (Exception,), {})("no")

    def own_code(self, request, context):
        context.note(KeyError("noted"))
        raise ConnectorError("ACME1", ValueError(self.password), KeyError("hint"))

    def flaky(self, request, context):
        if not (self.project / "flaky.mark").exists():
            self.mark("flaky")
            raise ConnectorError(Code.NODE_FAILED, "later", transient=True)

    def counts(self, request, context):
        context.offer_token(7)

    def spawns(self, request, context):
        for method in ("spawn", "forkserver"):
            with ProcessPoolExecutor(1, get_context(method)) as pool:
                assert pool.submit(in_a_worker).result() == "its own"

    def blocks(self, request, context):
        context.at_end((woken := threading.Event()).set)
        self.mark("blocks")
        woken.wait()
        self.mark("woken")
        context.checkpoint()

    def requests(self, request, context):
        def one(number):
            thread, error = threading.get_ident(), KeyError(number)

            def fail():
                raise error

            try:
                context.request(fail)
            except KeyError as caught:
                assert caught is error
                return context.request(threading.current_thread).ident == thread

        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(one, range(20)))

    def write(self, request, context):
        return RogueWrite(self, request, context)

    def settle(self, request):
        return request.receipt == "receipt" and (self.project / "committed.mark").exists()

    def capture(self, request, context, keep):
        keep("early")
        return Changes(table(id=[1]), ("id",), True, "late", None)

    def confirm(self, request):
        self.mark("confirmed", request.token)

    def health(self, request):
        return Health(f"slot_{request.token}", True, 0, ())

    def release(self, request):
        return Dropped("slot", True, ())


class RogueWrite:
    def __init__(self, rogue, request, context):
        self.rogue, self.entity, self.context = rogue, request.entity, context

    def prepare(self, data):
        self.context.offer_token("receipt")
        rows = 0
        for batch in data.batches:
            rows += batch.num_rows
            self.rogue.mark("writing")
            time.sleep(0.05 * (self.entity == "slow"))
            if self.entity == "exits_early":
                os._exit(5)
        return rows

    def commit(self):
        self.rogue.mark("committed", "x")
        if self.entity == "exits_in_commit":
            os._exit(6)
        return self  # As a driver's response would be.

    def abort(self):
        self.rogue.mark("aborted")


def review(side):
    if side.entity == "crashing_rule":
        os._exit(7)
    if side.entity == "faulty_rule":
        raise ValueError(side.connection.text("password"))
    if side.entity == "forbidden":
        yield Problem(Code.BAD_OPTION, "not that one", side.options.doc.at, "pick another")


class Flood:
    """It only reads, and says how far it has got."""

    def __init__(self, options, project):
        self.count = project / "produced.mark"

    def probe(self, writes):
        if writes:
            raise ConnectorError(Code.BAD_OPTION, "it only reads")
        return self

    def read(self, request, context):
        def batches():
            for number in range(1, 101):
                self.count.write_text(str(number))
                yield from table(n=[number], text=["x"]).batches

        return table(n=[0], text=[""])._replace(batches=batches())


ROGUE = Plugin(
    ConnectorSpec(
        "rogue",
        frozenset({Capability.ARROW_READ, Capability.ARROW_WRITE, Capability.CHANGE_CAPTURE, Capability.MERGE}),
        connection=(Option("password", "text", "what must not show", secret=True),),
        review=review,
    ),
    Rogue,
)
FLOOD = Plugin(ConnectorSpec("flood", frozenset({Capability.ARROW_READ})), Flood)
MIRROR = localfiles.PLUGIN._replace(spec=replace(localfiles.PLUGIN.spec, name="mirror"))
