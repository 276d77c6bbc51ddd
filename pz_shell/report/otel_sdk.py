"""OpenTelemetry's SDK, with providers of pz's own. The process's global ones are left alone."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version

from opentelemetry import context, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ParentBased, TraceIdRatioBased
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from pz_pure.codes import Code
from pz_pure.problems import Problem
from pz_pure.telemetry.settings import Settings
from pz_pure.telemetry.signals import DURATION, METRICS, Attributes, Close, Mark, Measure, Open, Signal
from pz_shell.report.otlp import MetricSender, Sender, SpanSender

_SCOPE = "Pz.Engine"
_WAIT_SECONDS = 3
_BATCH, _QUEUE = 256, 2**17
_BUCKETS_MS = (10, 50, 100, 500, 1000, 5000, 15_000, 60_000, 300_000, 900_000, 3_600_000, 14_400_000)

# With no handler at all, logging would print the SDK's complaints. An application's own handlers still get them.
logging.getLogger("opentelemetry").addHandler(logging.NullHandler())


class Sdk:
    def __init__(self, settings: Settings, environ: Mapping[str, str]) -> None:
        release = version("pz")
        resource = Resource.create({"service.version": release, **settings.resource})
        carrier = {key.lower(): environ[key] for key in ("TRACEPARENT", "TRACESTATE") if key in environ}
        self._parent = TraceContextTextMapPropagator().extract(carrier, context.get_current())
        self._spans: dict[str, trace.Span] = {}
        spans = settings.traces and Sender("spans", settings.traces, settings.headers_file)
        metrics = settings.metrics and Sender("metrics", settings.metrics, settings.headers_file)
        self._senders = [sender for sender in (spans, metrics) if sender]

        ratio = TraceIdRatioBased(settings.sample_ratio)
        tracing = TracerProvider(ParentBased(ratio) if settings.follows_parent else ratio, resource, False)
        if spans:
            tracing.add_span_processor(BatchSpanProcessor(SpanSender(spans), _QUEUE, settings.span_delay_ms, _BATCH))
        self._tracer = tracing.get_tracer(_SCOPE, release)

        exporters = [MetricSender(metrics, settings)] if metrics else []
        readers = [PeriodicExportingMetricReader(each, settings.metric_interval_ms) for each in exporters]
        metering = MeterProvider(readers, resource, shutdown_on_exit=False)
        meter = metering.get_meter(_SCOPE, release)
        self._instruments: dict[str, Callable[[int, Attributes], None]] = {
            name: meter.create_histogram(name, *about, explicit_bucket_boundaries_advisory=_BUCKETS_MS).record
            if name == DURATION
            else meter.create_counter(name, *about).add
            for name, about in METRICS.items()
        }
        self._shutdowns: list[Callable[[], None]] = [tracing.shutdown, metering.shutdown]

    def record(self, signals: Sequence[Signal]) -> None:
        for signal in signals:
            match signal:
                case Open(key, name, parent, at_ms, attributes):
                    within = trace.set_span_in_context(self._spans[parent]) if parent else self._parent
                    self._spans[key] = self._tracer.start_span(
                        name, within, attributes=attributes, start_time=at_ms * 10**6
                    )
                case Mark(key, name, at_ms, attributes):
                    self._spans[key].add_event(name, attributes, at_ms * 10**6)
                case Close(key, at_ms, attributes, error):
                    span = self._spans.pop(key)
                    span.set_attributes(attributes)
                    if error:
                        span.set_status(trace.StatusCode.ERROR, error)
                    span.end(at_ms * 10**6)
                case Measure(name, value, labels):
                    self._instruments[name](value, labels)

    def close(self) -> list[Problem]:
        """Sends what is left, for a few seconds at most. Returns the warnings."""
        flushed = _within(_WAIT_SECONDS, self._shutdowns)
        _within(0.2, [sender.close for sender in self._senders])
        found = []
        if any(sender.lacked_headers for sender in self._senders):
            message = "the telemetry headers file could not be used, so its headers were not sent"
            found.append(Problem(Code.TELEMETRY_LOST, message, None, "make it readable, with Name=value on each line"))
        if not flushed or any(sender.failed for sender in self._senders):
            hint = "the run is not affected; check the endpoint, its protocol and its headers"
            found.append(Problem(Code.TELEMETRY_LOST, "the collector did not take all the telemetry", None, hint))
        return found


def _within(seconds: float, actions: Sequence[Callable[[], None]]) -> bool:
    """Whether they all ended in time. The SDK's own timeouts do not cover a slow name lookup or a trickling answer."""

    def quietly(action: Callable[[], None]) -> None:
        with suppress(Exception):
            action()

    deadline = time.monotonic() + seconds
    threads = [threading.Thread(target=quietly, args=(each,), name="pz-telemetry", daemon=True) for each in actions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return not any(thread.is_alive() for thread in threads)
