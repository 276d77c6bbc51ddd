"""The dispatcher against a simulated shell that finishes, fails and cancels in any order."""

from collections import Counter

from hypothesis import event, given, settings
from hypothesis import strategies as st

from pz_connectors import http
from pz_connectors.localfiles import PLUGIN
from pz_pure.codes import Code
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.manifest import SinkWrite
from pz_pure.compile.project import compile_project
from pz_pure.plan.plan import plan
from pz_pure.plan.selection import with_ancestors
from pz_pure.project.load import load
from pz_pure.run import dispatcher
from pz_pure.run import messages as d
from pz_pure.run.policy import Transient
from pz_pure.run.results import NodeError, Work
from tests.property.projects import EARLY_WRITER, PipelineSpec, ProjectSpec, projects
from tests.support import BASE, compiled

ERROR = NodeError(Code.NODE_FAILED, "it broke")
LARGE = Work(rows=dispatcher.LARGE_ROWS)


class Shell:
    def __init__(self, planned):
        self.manifest, self.steps = planned.manifest, planned.steps
        self.busy, self.ended, self.interrupted = {}, {}, set()
        self.deferred, self.prepared, self.committed = set(), set(), set()
        self.stopping, self.breakers = False, {}
        self.flowed, self.early, self.spoiled, self.may_lapse = set(), {}, set(), set()

    def obey(self, command):
        match command:
            case d.Start(name):
                assert not self.stopping
                assert name not in self.busy and name not in self.ended and name not in self.prepared
                self.spoiled.discard(name)
                self.interrupted.discard(name)
                if command.early:
                    event("a sink wrote early")
                    self.early[name] = self.steps[name].follows.source
                    assert self.early[name] in self.flowed
                for parent in () if command.early else self.manifest.nodes[name].parents:
                    assert self.ended.get(parent) == "success" or parent in self.deferred
                assert self.breakers.get(self.manifest.nodes[name].connection) != "open"
                self.deferred.discard(name)
                self.busy[name] = command
                assert len(self.busy) <= self.manifest.engine.threads
                for connection, count in Counter(self.manifest.nodes[n].connection for n in self.busy).items():
                    assert not connection or count <= (self.manifest.connections[connection].max_concurrency or count)
            case d.Commit(name):
                assert not self.stopping and name not in self.spoiled
                self.may_lapse = self.may_lapse - {name} | ({name} if self.early.pop(name, None) else set())
                assert all(self.ended.get(parent) == "success" for parent in self.manifest.nodes[name].parents)
                self.prepared.remove(name)
                self.busy[name] = command
            case d.Abort(name):
                self.prepared.remove(name)
                self.busy[name] = command
            case d.Interrupt(name):
                assert isinstance(self.busy[name], d.Start)
                self.interrupted.add(name)
                self.spoiled.add(name)
            case d.RetryScheduled(node, attempt, most):
                assert 1 < attempt <= most and node.connection
            case d.BreakerChanged(connection, _, new):
                self.breakers[connection] = new
            case d.Report(result):
                name = result.node.name
                assert name not in self.ended and name not in self.busy and name not in self.prepared
                assert all(parent in self.ended for parent in result.node.parents)
                if result.status != "skipped":
                    assert all(self.ended[parent] == "success" for parent in result.node.parents)
                if result.status == "success":
                    assert result.work.rows == LARGE.rows
                    assert (name in self.committed) == isinstance(result.node.work, SinkWrite)
                assert result.status == "success" or name not in self.committed
                self.ended[name] = result.status

    def check_locks(self):
        """Any sink may be waiting for the locks of an early write, so that must never wait for a slot."""
        for name in self.early.keys() & self.prepared:
            assert any(self.manifest.nodes[other].kind != "SinkWrite" for other in self.busy), name

    def outcomes(self, name, may_fail):
        causes = [None, Transient(), Transient(9000)] if self.manifest.nodes[name].connection else [None]
        failure = [d.Failed(name, Work(), ERROR, cause) for cause in causes] * may_fail
        match self.busy[name]:
            case d.Abort():
                return [d.Stopped(name, Work())]
            case d.Commit():
                return [d.Finished(name, LARGE), *failure, *[d.Lapsed(name)] * (name in self.may_lapse)]
            case d.Start(may_defer=may_defer, followed=followed):
                sink = isinstance(self.manifest.nodes[name].work, SinkWrite)
                done = [d.Deferred(name, Work())] * may_defer + [(d.Prepared if sink else d.Finished)(name, LARGE)]
                flowing = [d.Flowing(name)] * 3 * (followed and name not in self.flowed)
                stops = name in self.interrupted or name in self.early
                return flowing + done + failure + [d.Stopped(name, Work())] * stops

    def happen(self, what):
        if isinstance(what, d.Flowing):
            return self.flowed.add(what.node)
        command = self.busy.pop(what.node)
        self.flowed.discard(what.node)
        if isinstance(what, d.Failed | d.Stopped):
            self.early.pop(what.node, None)
            self.spoiled |= {sink for sink, source in self.early.items() if source == what.node}
        if isinstance(what, d.Deferred):
            event("a node was deferred")
            self.deferred.add(what.node)
        elif isinstance(what, d.Prepared):
            self.prepared.add(what.node)
        elif isinstance(what, d.Finished) and isinstance(command, d.Commit):
            event(f"a write was committed{' early' * (what.node in self.may_lapse)}")
            self.committed.add(what.node)


@st.composite
def copies(draw):
    """Chains that sinks can follow, with checks, and a sink beside them that cannot."""
    above, pipelines = "source('raw', 'e')", []
    for name in "pqr"[: draw(st.integers(1, 3))]:
        checks, sinks = draw(st.sampled_from([(), ({"not_null": ["n"]},)])), draw(st.integers(0, 2))
        pipelines.append(PipelineSpec(name, f"from {{{{ {above} }}}}", None, checks, (f"{name}0", f"{name}1")[:sinks]))
        above = f"ref('{name}')"
    pipelines += [PipelineSpec("other", "select 1", sinks=("other",))] * draw(st.booleans())
    caps = draw(st.sampled_from([{}, {}, {"lake": 1}]))
    return ProjectSpec({"e": []}, tuple(pipelines), {"threads": draw(st.integers(2, 4)), "force_universal": True}, caps)


@settings(max_examples=max(400, settings().max_examples))
@given(copies(), st.booleans(), st.booleans(), st.none() | st.integers(0, 15), st.data())
def test_an_early_write_commits_only_after_its_parents_and_never_starves_them(
    spec, may_fail, fail_fast, cancel_at, data
):
    simulate(spec, may_fail, fail_fast, cancel_at, data)


@settings(max_examples=400)
@given(projects(), st.booleans(), st.booleans(), st.none() | st.integers(0, 15), st.data())
def test_each_node_ends_once_after_its_parents_and_within_the_caps(spec, may_fail, fail_fast, cancel_at, data):
    simulate(spec, may_fail, fail_fast, cancel_at, data)


def simulate(spec, may_fail, fail_fast, cancel_at, data):
    limits = [{}, {"node_timeout": "3s"}, {"breaker": {"failure_threshold": 1, "cool_down": "2s"}}]
    spec = spec.with_engine(**data.draw(st.sampled_from(limits)))
    manifest, now = compiled(spec.files(), spec=EARLY_WRITER).unwrap(), 0
    names = sorted(manifest.nodes)
    chosen = data.draw(st.just(names) | st.lists(st.sampled_from(names))) if names else []
    selected = with_ancestors(manifest, chosen)
    shell = Shell(planned := plan(manifest).unwrap())
    state, commands = dispatcher.begin(planned, selected, fail_fast)
    for turn in range(100 * len(names) + 2):
        for command in commands:
            shell.obey(command)
            shell.stopping |= fail_fast and "failed" in shell.ended.values()
        shell.check_locks()
        if state.done:
            break
        assert shell.busy or state.wake_at is not None, "the run is stuck"
        if turn == cancel_at:
            what, shell.stopping = d.Cancel(), True
        elif state.wake_at is not None and (not shell.busy or data.draw(st.integers(0, 5)) == 5):
            what, now = d.Tick(), max(now, state.wake_at)
        else:
            name = data.draw(st.sampled_from(sorted(shell.busy)))
            what = data.draw(st.sampled_from(shell.outcomes(name, may_fail)))
            shell.happen(what)
        before, (state, commands) = state, dispatcher.step(state, what, now)
        assert dispatcher.step(before, what, now) == (state, commands), "a step changed the state it was given"
    assert state.done and not shell.busy and shell.ended.keys() == selected
    if not shell.stopping:
        for name, status in shell.ended.items():
            blocked = any(shell.ended[parent] != "success" for parent in manifest.nodes[name].parents)
            assert (status == "skipped") == blocked


def test_a_remote_source_does_not_wait_behind_local_ones():
    specs = {"localfiles": PLUGIN.spec, "http": http.PLUGIN.spec}
    files = {f"pipelines/p{n}.sql": f"from {{{{ source('raw', 'e{n}') }}}}" for n in range(5)}
    files["pipelines/z.sql"] = "from {{ source('web', 'e', path: '/e') }}"
    files["connections.yml"] = BASE["connections.yml"] + "web: {connector: http, base_url: 'http://127.0.0.1'}"
    manifest = compile_project(load(BASE | files, specs, {}, {}).unwrap(), {}, RunConstants()).unwrap()
    _, commands = dispatcher.begin(plan(manifest).unwrap(), frozenset(manifest.nodes))
    assert [each.node for each in commands] == ["src_web__e", "src_raw__e0", "src_raw__e1", "src_raw__e2"]
