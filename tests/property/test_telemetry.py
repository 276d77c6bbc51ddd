"""What reaches a span, and where it is sent."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pz_pure.artifacts.events import NodeCompleted, NodeStarted, Notice, RunCompleted, RunStarted
from pz_pure.codes import Code
from pz_pure.problems import Problem
from pz_pure.run.messages import BreakerChanged, RetryScheduled
from pz_pure.run.results import Captured, FileIdentity, NodeError, NodeResult, Progress, Tally, Work
from pz_pure.telemetry.settings import Settings, read_settings
from pz_pure.telemetry.signals import (
    METRICS,
    NODE_ATTRIBUTES,
    Close,
    Mark,
    Measure,
    Open,
    Trace,
    allowed,
    cut_short,
    step,
)
from tests.support import compiled

SECRET = "hunter2"
SQL = f"insert into {{{{ sink('lake', 'o') }}}} select '{SECRET}' as a from {{{{ source('raw', 'e') }}}}"
NODES = tuple(compiled({"pipelines/p.sql": SQL}).unwrap().nodes.values())
WORK = Work(
    3,
    files=(FileIdentity(SECRET, 1, 1, 1, 1),),
    progress=Progress(None, True, {"value": SECRET}, captured=Captured((SECRET,), False, 1, 2, 3, SECRET)),
    observed=((SECRET, "varchar"),),
)


@st.composite
def runs(draw):
    """A run's events, with the nodes' own interleaved."""
    queues = [[Notice("note", SECRET, "raw"), BreakerChanged("raw", "closed", "open", SECRET, 5)]]
    queues.append([Problem(Code.STORE_FAILED, SECRET, None, SECRET)])
    for node in NODES:
        status = draw(st.sampled_from(["success", "failed", "skipped"]))
        error = NodeError(Code.NODE_FAILED, SECRET, SECRET) if status == "failed" else None
        before = [NodeStarted(node), RetryScheduled(node, 2, 3, 10, SECRET)][: draw(st.integers(0, 2))]
        queues.append([*before, NodeCompleted(NodeResult(node, status, WORK, error))])
    order = draw(st.permutations([queue for queue in queues for _ in queue]))
    phases = {name: draw(st.integers(0, 50)) for name in ("load", "compile", "plan", "validate", "execute", "finalize")}
    last = RunCompleted(draw(st.sampled_from(["success", "fatal"])), Tally(1, 1, 1), 9, phases, SECRET)
    events = [RunStarted("demo", NODES), *(queue.pop(0) for queue in order), last]
    return events[: draw(st.just(len(events)) | st.integers(0, len(events)))]


@given(runs(), st.data())
def test_spans_nest_and_close_and_hold_no_text_however_a_run_ends_and_the_clock_jumps(events, data):
    trace, signals, times = Trace("run", "r", 100), [], st.integers(0, 400)
    for what in events:
        trace, more = step(trace, what, data.draw(times))
        signals += more
    signals += cut_short(trace, None, data.draw(times)) if trace else ()

    opened, ends = {}, {}
    for signal in signals:
        match signal:
            case Open(key, _, parent, at_ms):
                assert key not in opened and (parent is None or at_ms >= opened[parent].at_ms)
                opened[key] = signal
            case Mark(key):
                assert key in opened
            case Close(key, at_ms):
                span = opened.pop(key)
                assert at_ms >= max([span.at_ms, *ends.get(key, [])])
                ends.setdefault(span.parent, []).append(at_ms)
    measured = [signal.name for signal in signals if isinstance(signal, Measure)]
    assert not opened and measured.count("pz.run.completed") == 1 and set(measured) <= METRICS.keys()
    assert SECRET not in repr(signals)


def test_only_listed_fields_pass():
    fields = {"errorMessage": "x", "new": 1, "remote": {"wireBytes": 7, "extras": {"a": 1}}, "ops": None}
    fields |= {"quarantine": {"read": 3, "rejected": 2}}
    assert allowed(fields, NODE_ATTRIBUTES) == {"pz.node.rejected": 2, "pz.remote.wire_bytes": 7}


@pytest.mark.parametrize(
    ("own", "standard", "traces", "over_http"),
    [
        ({"ENDPOINT": "http://a:4317"}, {"TRACES_ENDPOINT": "http://b", "PROTOCOL": "x"}, "http://a:4317", False),
        ({"ENDPOINT": "http://a:4318/"}, {}, "http://a:4318/v1/traces", True),
        ({"ENDPOINT": "https://a/otlp?k=1"}, {}, "https://a/otlp/v1/traces?k=1", True),
        ({"ENDPOINT": ""}, {"ENDPOINT": "http://b", "TRACES_ENDPOINT": "http://c/in"}, "http://c/in", True),
        ({}, {"ENDPOINT": "b:4317"}, "https://b:4317", False),
        ({}, {"ENDPOINT": "[::1]:4317", "INSECURE": "TRUE"}, "http://[::1]:4317", False),
        ({"PROTOCOL": "http/protobuf"}, {"ENDPOINT": "http://b"}, "http://b/v1/traces", True),
    ],
)
def test_where_spans_go(own, standard, traces, over_http):
    environ = {f"PZ_OTEL_{k}": v for k, v in own.items()} | {f"OTEL_EXPORTER_OTLP_{k}": v for k, v in standard.items()}
    assert read_settings(environ).traces[:2] == (traces, over_http)


NAMES = [
    f"{prefix}{key}"
    for prefix in ("PZ_OTEL_", "OTEL_EXPORTER_OTLP_")
    for key in ("ENDPOINT", "METRICS_ENDPOINT", "PROTOCOL", "HEADERS", "TIMEOUT")
]
VALUES = st.sampled_from(["http://a", "grpc", f"http://u:{SECRET}@a", f"k={SECRET}%0A", f"{SECRET}/x"]) | st.text()


@given(st.dictionaries(st.sampled_from([*NAMES, "OTEL_TRACES_SAMPLER", "OTEL_RESOURCE_ATTRIBUTES"]), VALUES))
def test_variables_meant_for_other_programs_never_stop_a_run_and_none_is_quoted(environ):
    found = read_settings(environ)
    if isinstance(found, Settings):
        assert any(name.endswith("ENDPOINT") for name in environ)
    elif found:
        assert SECRET not in str(found) and (found.code.is_warning or any(name.startswith("PZ_") for name in environ))
