"""The SDK's OTLP exporters, behind one that renews its headers, notes a failure and can be cut off."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from opentelemetry.sdk.metrics import Counter, Histogram
from opentelemetry.sdk.metrics.export import AggregationTemporality, MetricExporter, MetricExportResult, MetricsData
from opentelemetry.sdk.metrics.view import DefaultAggregation, ExponentialBucketHistogramAggregation
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from pz_pure.telemetry.settings import Settings, Target, file_headers

_HEADERS_BYTES = 64 * 2**10
_COMPRESSIONS = {"none": "NoCompression", "gzip": "Gzip", "deflate": "Deflate"}


class Sender:
    def __init__(self, signal: Literal["spans", "metrics"], target: Target, headers_file: str | None) -> None:
        self._signal, self._target, self._file = signal, target, headers_file
        self.failed = self.lacked_headers = self._closed = False
        # Made now, so that nothing is imported beside the run's own threads.
        self._headers = target.headers
        self._exporter = self._open()

    def send(self, data: object) -> bool:
        sent = False
        with suppress(Exception):
            if not self._closed:
                if (headers := {**self._target.headers, **self._from_file()}) != self._headers:
                    self._exporter.shutdown()
                    self._headers = headers
                    self._exporter = self._open()
                sent = self._exporter.export(data).name == "SUCCESS"
        self.failed |= not sent
        return sent

    def close(self) -> None:
        self._closed = True
        self._exporter.shutdown()

    def _from_file(self) -> Mapping[str, str]:
        if self._file is None:
            return {}
        headers = None
        with suppress(OSError, ValueError), open(self._file, "rb") as file:
            text = file.read(_HEADERS_BYTES + 1)
            headers = file_headers(text.decode()) if len(text) <= _HEADERS_BYTES else None
        self.lacked_headers |= headers is None
        return headers or {}

    def _open(self) -> Any:
        target = self._target
        files = (target.certificate, target.client_key, target.client_certificate)
        pems = [Path(file).read_bytes() if file and target.url.startswith("https") else None for file in files]
        common: dict[str, Any] = {"headers": dict(self._headers), "timeout": target.timeout_seconds}
        if target.over_http:
            from opentelemetry.exporter.otlp.proto.http import Compression
            from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter as HttpMetrics
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpSpans

            over_http = HttpSpans if self._signal == "spans" else HttpMetrics
            return over_http(target.url, *files, compression=Compression(target.compression), **common)
        with _grpc_quietened():
            import grpc
            from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter as GrpcMetrics
            from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcSpans

            over_grpc = GrpcSpans if self._signal == "spans" else GrpcMetrics
            credentials = grpc.ssl_channel_credentials(*pems) if target.url.startswith("https") else None
            compression = grpc.Compression[_COMPRESSIONS[target.compression]]
            return over_grpc(target.url, credentials is None, credentials, compression=compression, **common)


@contextmanager
def _grpc_quietened() -> Iterator[None]:
    """gRPC's C core writes to stderr. It reads this variable once, when the process first uses it."""
    ours = "GRPC_VERBOSITY" not in os.environ and "grpc" not in sys.modules
    if ours:
        os.environ["GRPC_VERBOSITY"] = "NONE"
    try:
        yield
    finally:
        if ours:
            os.environ.pop("GRPC_VERBOSITY", None)


class SpanSender(SpanExporter):
    def __init__(self, sender: Sender) -> None:
        self._sender = sender

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return SpanExportResult.SUCCESS if self._sender.send(spans) else SpanExportResult.FAILURE


class MetricSender(MetricExporter):
    def __init__(self, sender: Sender, settings: Settings) -> None:
        temporality = AggregationTemporality.DELTA if settings.delta else AggregationTemporality.CUMULATIVE
        histogram = ExponentialBucketHistogramAggregation() if settings.exponential else DefaultAggregation()
        super().__init__({Counter: temporality, Histogram: temporality}, {Histogram: histogram})
        self._sender = sender

    def export(self, metrics_data: MetricsData, timeout_millis: float = 0, **kwargs: object) -> MetricExportResult:
        return MetricExportResult.SUCCESS if self._sender.send(metrics_data) else MetricExportResult.FAILURE

    def force_flush(self, timeout_millis: float = 0) -> bool:
        return True

    def shutdown(self, timeout_millis: float = 0, **kwargs: object) -> None:
        """The sender is closed by its owner, once the wait is over."""
