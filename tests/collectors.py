"""OTLP receivers on loopback, over gRPC and HTTP. They decode what they get, and refuse or hang on cue."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

_SERVICES = {
    "traces": ("trace.v1.TraceService", traces.ExportTraceServiceRequest),
    "metrics": ("metrics.v1.MetricsService", metrics.ExportMetricsServiceRequest),
}


def attributes(item):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in item.attributes}


class Collector:
    def __init__(self):
        self.url, self.mood = "", "takes"
        self.requests = {"traces": [], "metrics": []}
        self.headers, self.paths = [], set()
        self.closing = threading.Event()

    def takes(self, signal, body, headers):
        if self.mood == "hangs":
            self.closing.wait(120)
        if self.mood == "takes":
            self.requests[signal].append(_SERVICES[signal][1].FromString(body))
            self.headers.append({name.lower(): value for name, value in headers})
        return self.mood == "takes"

    @property
    def resources(self):
        return [each for request in self.requests["traces"] for each in request.resource_spans]

    def spans(self, prefix=""):
        every = (span for each in self.resources for scope in each.scope_spans for span in scope.spans)
        return [span for span in every if span.name.startswith(prefix)]

    def node(self, name):
        (span,) = (span for span in self.spans("node.") if attributes(span)["pz.node.name"] == name)
        return span

    def metric(self, name):
        scopes = (s for r in self.requests["metrics"] for each in r.resource_metrics for s in each.scope_metrics)
        return next((metric for scope in scopes for metric in scope.metrics if metric.name == name), None)

    def counts(self, name, label):
        return {attributes(point).get(label): point.as_int for point in self.metric(name).sum.data_points}

    @property
    def everything(self):
        return "".join(str(request) for requests in self.requests.values() for request in requests)


@contextmanager
def over_http():
    collector = Collector()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
            collector.paths.add(self.path)
            taken = collector.takes(self.path.rpartition("/")[2], body, self.headers.items())
            with suppress(OSError):
                self.send_response_only(200 if taken else 401)
                self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        collector.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield collector
        finally:
            collector.closing.set()
            server.shutdown()


@contextmanager
def over_grpc(key_and_certificate=None):
    import grpc

    collector, server = Collector(), grpc.server(ThreadPoolExecutor(4))
    for signal, (service, _) in _SERVICES.items():

        def export(body, context, signal=signal):
            if not collector.takes(signal, body, context.invocation_metadata()):
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "no")
            return b""

        methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(f"opentelemetry.proto.collector.{service}", methods)]
        )
    if key_and_certificate:
        port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([key_and_certificate]))
        collector.url = f"https://127.0.0.1:{port}"
    else:
        collector.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield collector
    finally:
        collector.closing.set()
        server.stop(0).wait()
