"""OpenTelemetry, against real receivers."""

import json
import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from pz_pure.artifacts.events import NodeCompleted
from pz_pure.plan.selection import Selection
from pz_pure.problems import Problem
from pz_shell.api import retrying, running
from pz_shell.api.compiling import Workspace
from tests import collectors
from tests.collectors import attributes
from tests.integration.test_resilience import FakeClock
from tests.servers import free_port
from tests.support import wait_for

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
RECEIVERS = {"grpc": collectors.over_grpc, "http/protobuf": collectors.over_http}
WINDOW = "columns: {id: 'bigint'}, sync: {mode: 'incremental', cursor: 'id', initial: 0, max_window: 1, until: 3}"
ERROR, DELTA = 2, 1


@pytest.fixture(params=RECEIVERS)
def collector(request):
    with RECEIVERS[request.param]() as found:
        found.protocol = request.param
        found.environ = {"PZ_OTEL_ENDPOINT": found.url, "PZ_OTEL_PROTOCOL": request.param}
        yield found


@pytest.fixture
def http():
    with collectors.over_http() as found:
        found.environ = {"OTEL_EXPORTER_OTLP_ENDPOINT": found.url, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}
        yield found


@pytest.fixture
def tiny(project):
    return project.write({"pipelines/p.sql": "insert into {{ sink('lake', 'o') }} select 1 as id"})


def call(project, environ, verb=running.run, on_event=lambda what: None, **controls):
    """The verb's result, and its warnings."""
    warnings = []

    def heard(event):
        warnings.extend([f"{event.what.code}: {event.what.message}"] if isinstance(event.what, Problem) else [])
        on_event(event.what)

    return verb(
        Workspace(project.path, environ=environ), controls=running.Controls(on_event=heard, **controls)
    ), warnings


def test_a_run_is_one_trace_under_its_parent(sample, collector):
    environ = {
        "TRACEPARENT": f"00-{TRACE}-{PARENT}-01",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20abc",
        "OTEL_RESOURCE_ATTRIBUTES": "team=data%20eng",
        "PZ_OTEL_TRACES_ENDPOINT": "set aside by the flags",
    }
    flags = ("--otel-endpoint", collector.url, "--otel-protocol", collector.protocol)
    assert sample.pz("run", "--all", *flags, env=environ).stderr == ""
    results, (run,), (execute,) = sample.results(), collector.spans("run"), collector.spans("phase.execute")
    count = len(results["nodes"])
    assert ({span.trace_id.hex() for span in collector.spans()}, run.parent_span_id.hex()) == ({TRACE}, PARENT)
    assert attributes(run) == {
        **{"pz.run.id": results["runId"], "pz.run.verb": "run", "pz.project": "demo", "pz.run.status": "success"},
        **{"pz.run.node_count": count, "pz.run.nodes.succeeded": count},
        **{"pz.run.nodes.failed": 0, "pz.run.nodes.skipped": 0},
    }
    phases = {span.name[6:] for span in collector.spans("phase.") if span.parent_span_id == run.span_id}
    assert phases == {"load", "compile", "plan", "validate", "execute", "finalize"}
    for node in results["nodes"]:
        span = collector.node(node["name"])
        assert (span.name, span.parent_span_id) == (f"node.{node['kind']}", execute.span_id)
        assert (attributes(span)["pz.node.rows"], attributes(span).get("pz.connector")) == (
            node["rows"],
            node.get("connector"),
        )
    resource = collector.resources[0]
    assert attributes(resource.resource).items() >= {("service.name", "pz"), ("team", "data eng")}
    assert resource.scope_spans[0].scope.name == "Pz.Engine"
    assert {headers["authorization"] for headers in collector.headers} == {"Bearer abc"}

    assert collector.counts("pz.run.completed", "pz.run.status") == {"success": 1}
    assert collector.counts("pz.rows_moved", "pz.node.kind") == {
        kind: sum(node["rows"] for node in results["nodes"] if node["kind"] == kind)
        for kind in ("SourceLoad", "SinkWrite")
    }
    duration, over_http = collector.metric("pz.node.duration"), collector.protocol != "grpc"
    histogram = duration.exponential_histogram if over_http else duration.histogram
    assert sum(point.count for point in histogram.data_points) == count
    assert (histogram.aggregation_temporality == DELTA) == over_http


def test_failures_and_retries_carry_codes_and_no_text(project, http):
    project.append("connections.yml", "toy: {connector: toy, password: hunter2}\n").write(
        {
            "toy/cues": "request fail",
            "pipelines/a.sql": "insert into {{ sink('toy', 'o') }} from {{ source('toy', 'e', fault: 'paged') }}",
            "pipelines/b.sql": "select error('ssn ' || id) as x from {{ ref('a') }}",
            "pipelines/c.sql": "insert into {{ sink('lake', 'c') }} from {{ ref('b') }}, {{ source('toy', 'f', fault: 'leak') }}",
        }
    )
    result, warnings = call(project, http.environ, clock=FakeClock())
    assert (result.unwrap().exit_code, warnings) == (1, [])
    failed, source, (run,) = http.node("b"), http.node("src_toy__e"), http.spans("run")
    assert (failed.status.code, failed.status.message, attributes(failed)["error.type"]) == (ERROR, "PZ0501", "PZ0501")
    assert [(event.name, attributes(event)["pz.error.code"]) for event in failed.events] == [("exception", "PZ0501")]
    assert (attributes(http.node("c"))["pz.node.status"], http.node("c").status.code) == ("skipped", 0)
    assert [(event.name, attributes(event)["attempt"]) for event in source.events] == [("retry_scheduled", 2)]
    assert attributes(source).keys() >= {"pz.ops.retried", "pz.stall.producer_ms", "pz.stage.extract_ms"}
    assert (run.status.code, attributes(run)["pz.run.status"]) == (ERROR, "completed_with_failures")
    assert http.counts("pz.batches", "pz.node.kind") == {"SourceLoad": 3, "SinkWrite": 1}
    assert http.counts("pz.bytes_moved", "pz.node.kind")["SourceLoad"] == 24
    assert not [word for word in ("hunter2", "ssn", "broke", "refused", "select") if word in http.everything]

    project.write({"pipelines/b.sql": "from {{ ref('a') }}", "pipelines/c.sql": "from {{ ref('b') }}"})
    http.requests["traces"].clear()
    assert call(project, http.environ, retrying.retry)[0].unwrap().outcome.exit_code == 0
    assert attributes(http.spans("run")[0])["pz.run.verb"] == "retry"
    assert attributes(http.node("toy.o"))["pz.node.provenance"] == "carried_forward"


@pytest.mark.parametrize(("verb", "code"), [("run", "PZ0201"), ("test", "PZ0201"), ("retry", "PZ0502")])
def test_a_run_that_stops_before_it_starts_is_counted(project, http, verb, code):
    project.write({"pipelines/p.sql": "from {{ ref('absent') }}"})
    assert (
        code
        in project.pz(
            verb,
            "--otel-traces-endpoint",
            f"{http.url}/t/traces",
            "--otel-metrics-endpoint",
            f"{http.url}/m/metrics",
            code=2,
        ).stderr
    )
    (run,) = http.spans()
    assert attributes(run) == {"pz.run.verb": verb, "pz.run.status": "not_started", "error.type": code}
    assert (run.status.code, http.paths) == (ERROR, {"/t/traces", "/m/metrics"})
    assert http.counts("pz.run.completed", "pz.run.status") == {"not_started": 1}


def windowed(project):
    sql = f"from {{{{ source('raw', 'e', {WINDOW}) }}}}"
    sink = "insert into {{ sink('lake', 'o', duplicates: 'accept') }} "
    return project.write({"data/e.csv": "id\n1\n2\n3\n", "pipelines/p.sql": sink + sql})


def test_each_pass_is_a_run(project, http):
    passes = call(windowed(project), http.environ, running.run_until_caught_up)[0].unwrap()
    ids = sorted(path.name for path in (project / ".pz/runs").iterdir())
    assert [attributes(run)["pz.run.id"] for run in http.spans("run")] == ids and len(ids) == passes.number > 2
    assert http.counts("pz.run.completed", "pz.run.id") == dict.fromkeys(ids, 1)


@pytest.mark.parametrize("mood", ["dead", "refuses", "hangs"])
def test_a_bad_collector_costs_one_warning(project, collector, mood):
    collector.mood = mood
    environ = collector.environ | ({"PZ_OTEL_ENDPOINT": f"http://127.0.0.1:{free_port()}"} if mood == "dead" else {})
    environ["OTEL_EXPORTER_OTLP_TIMEOUT"] = "1000" if mood == "hangs" else "0.5"
    done = windowed(project).pz("run", "--until-caught-up", "--log-format", "json", env=environ)
    assert [line[:14] for line in done.stderr.splitlines()] == ["warning PZ0781", "note: until-ca"]
    assert json.loads(done.stdout.splitlines()[-1])["status"] == "success" and project.written("o") == [1, 2, 3]


def test_a_caller_keeps_its_own_providers_and_is_the_parent(tiny, collector, capfd):
    before = trace.get_tracer_provider()
    with TracerProvider(shutdown_on_exit=False).get_tracer("app").start_as_current_span("task") as task:
        call(tiny, collector.environ | {"TRACEPARENT": "nonsense", "OTEL_SERVICE_NAME": "nightly"})
    assert int.from_bytes(collector.spans("run")[0].parent_span_id) == task.get_span_context().span_id
    assert attributes(collector.resources[0].resource)["service.name"] == "nightly"
    assert trace.get_tracer_provider() is before and capfd.readouterr() == ("", "")


def test_an_exception_still_ends_the_trace(tiny, http):
    def interrupt(what):
        if isinstance(what, NodeCompleted):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call(tiny, http.environ, on_event=interrupt)
    assert {span.name for span in http.spans()} >= {"run", "phase.execute", "phase.finalize", "node.Pipeline"}
    assert sum(http.counts("pz.run.completed", "pz.run.status").values()) == 1


@pytest.mark.parametrize(
    ("environ", "signals"),
    [
        ({"OTEL_SDK_DISABLED": "true"}, set()),
        ({"OTEL_METRICS_EXPORTER": "none"}, {"/v1/traces"}),
        ({"OTEL_TRACES_SAMPLER": "always_off"}, {"/v1/metrics"}),
        ({"TRACEPARENT": f"00-{TRACE}-{PARENT}-00"}, {"/v1/metrics"}),
        ({"TRACEPARENT": f"00-{TRACE}-{PARENT}-00", "OTEL_TRACES_SAMPLER": "always_on"}, {"/v1/traces", "/v1/metrics"}),
    ],
)
def test_the_standard_switches(tiny, http, environ, signals):
    assert (call(tiny, http.environ | environ)[1], http.paths) == ([], signals)


def test_the_headers_file_is_read_before_each_export(tiny, collector):
    tiny.write({"headers": "\ufeff# rotated\r\nX-Token = first\r\n"})
    environ = collector.environ | {"PZ_OTEL_HEADERS_FILE": str(tiny / "headers"), "OTEL_BSP_SCHEDULE_DELAY": "1"}

    def rotate(what):
        if isinstance(what, NodeCompleted):
            wait_for(lambda: collector.headers)
            tiny.write({"headers": "X-Token=second=="})

    assert call(tiny, environ, on_event=rotate)[1] == []
    assert [collector.headers[at]["x-token"] for at in (0, -1)] == ["first", "second=="]
    tiny.write({"headers": "X-Token: third"})
    (warning,) = call(tiny, environ)[1]
    assert "headers file" in warning and "x-token" not in collector.headers[-1] and len(collector.spans("run")) == 2


def test_a_burst_of_spans_arrives_whole_in_small_requests(project, http):
    chain = {f"pipelines/p{n}.sql": "from {{ ref('p') }}" for n in range(600)}
    call(project.write({"pipelines/p.sql": "select error('x') as a", **chain}), http.environ)
    assert len(http.spans("node.")) == 601
    assert max(len(each.scope_spans[0].spans) for each in http.resources) <= 256


def test_grpc_over_tls_needs_the_certificate(tiny):
    names = ("-subj", "/CN=pz", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "ca.pem")
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names], cwd=tiny.path, check=True)
    with collectors.over_grpc(((tiny / "key.pem").read_bytes(), (tiny / "ca.pem").read_bytes())) as collector:
        environ = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_TIMEOUT": "0.5"}
        assert [line[:14] for line in tiny.pz("run", env=environ).stderr.splitlines()] == ["warning PZ0781"]
        assert not collector.spans()
        call(
            tiny, {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_CERTIFICATE": str(tiny / "ca.pem")}
        )
        assert len(collector.spans("run")) == 1


def test_a_mistake_stops_the_run_only_if_pz_was_asked(tiny, http, monkeypatch):
    for flags in (["--otel-endpoint", "http://me:hunter2@127.0.0.1:1"], ["--otel-endpoint", ""]):
        error = tiny.pz("run", *flags, code=2).stderr
        assert "PZ0780: --otel-endpoint" in error and "hunter2" not in error and not (tiny / ".pz/runs").exists()
    result, (warning,) = call(tiny, http.environ | {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"})
    assert result.unwrap().exit_code == 0 and warning.startswith("PZ0781: telemetry is off")

    monkeypatch.setitem(sys.modules, "pz_shell.report.otel_sdk", None)
    (problem,) = call(tiny, {"PZ_OTEL_ENDPOINT": http.url})[0].failure()
    assert (problem.code, problem.hint) == ("PZ0780", "pip install 'pz[otel]'")
    result, (warning,) = call(tiny, http.environ)
    assert result.unwrap().exit_code == 0 and "not installed" in warning


def test_nothing_is_imported_when_it_is_off(tiny):
    imported = tiny.pz("run", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "pz_shell.api.running" in imported and "telemetry" not in imported and "grpc" not in imported


def test_rejected_rows_are_counted(project, http):
    source = "source('raw', 'e', on_error: 'quarantine', columns: {id: 'int'} )"
    call(
        project.write({"data/e.csv": "id\n1\nx\ny\n", "pipelines/p.sql": f"from {{{{ {source} }}}}"}),
        http.environ,
        lambda workspace, controls: running.run(workspace, Selection(everything=True), controls),
    )
    assert [attributes(span)["pz.node.rejected"] for span in http.spans("node.SourceLoad")] == [2]
