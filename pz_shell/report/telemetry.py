"""Events as OpenTelemetry. Whatever goes wrong with it once it is set up is a warning, and never the run's failure."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from returns.result import Failure, Result

from pz_pure.artifacts.events import RunEvent, RunStarted
from pz_pure.codes import Code
from pz_pure.problems import Problem, Problems
from pz_pure.telemetry.settings import Settings, read_settings, unusable
from pz_pure.telemetry.signals import Trace, cut_short, step
from pz_shell.store.runs import start_of, timestamp

if TYPE_CHECKING:
    from pz_shell.report.otel_sdk import Sdk

T = TypeVar("T")
Listener: TypeAlias = Callable[[RunEvent], None]


def with_telemetry(
    verb: str, environ: Mapping[str, str], listener: Listener, work: Callable[[Listener], Result[T, Problems]]
) -> Result[T, Problems]:
    """`work` may make several runs. The collector is waited for once, after the last."""
    if isinstance(listener, _Recorder) or (settings := read_settings(environ)) is None:
        return work(listener)
    sdk = settings if isinstance(settings, Problem) else _start(settings, environ)
    if isinstance(sdk, Problem) and not sdk.code.is_warning:
        return Failure((sdk,))
    recorder, refused = _Recorder(verb, sdk, listener), None
    try:
        result = work(recorder)
        refused = result.failure() if isinstance(result, Failure) else ()
        return result
    finally:
        recorder.finish(refused)


def _start(settings: Settings, environ: Mapping[str, str]) -> "Sdk | Problem":
    try:
        from pz_shell.report.otel_sdk import Sdk

        return Sdk(settings, environ)
    except ImportError:
        return unusable(environ, "the OpenTelemetry SDK is not installed", "pip install 'pz[otel]'")
    except Exception as error:
        cause = f"cannot read {error.filename}" if isinstance(error, OSError) else type(error).__name__
        return unusable(environ, f"the OpenTelemetry SDK did not start: {cause}", "check the OTEL_* variables")


def _ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


class _Recorder:
    """Hears each event before the listener does. The SDK only queues what it is given, so the run never waits."""

    def __init__(self, verb: str, sdk: "Sdk | Problem", listener: Listener) -> None:
        self._verb, self._listener = verb, listener
        self._sdk = None if isinstance(sdk, Problem) else sdk
        self._warnings = [sdk] if isinstance(sdk, Problem) else []
        self._trace: Trace | None = None
        self._run_id, self._idle_since = "", _now_ms()

    def __call__(self, event: RunEvent) -> None:
        self._run_id = event.run_id
        with self._contained():
            if isinstance(event.what, RunStarted):
                self._trace = Trace(self._verb, event.run_id, _ms(start_of(event.run_id)))
            if self._sdk and self._trace:
                self._trace, signals = step(self._trace, event.what, _ms(datetime.fromisoformat(event.at)))
                self._idle_since = _now_ms()
                self._sdk.record(signals)
        self._listener(event)

    def finish(self, refused: Problems | None) -> None:
        """`refused` is None after an exception."""
        if self._sdk:
            with self._contained():
                if self._trace or refused or (refused is None and not self._run_id):
                    trace = self._trace or Trace(self._verb, "", self._idle_since)
                    self._sdk.record(cut_short(trace, refused, _now_ms()))
            self._warnings += self._sdk.close()
        for warning in self._warnings:
            self._listener(RunEvent(timestamp(), self._run_id, warning))

    @contextmanager
    def _contained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            message = f"some telemetry was not recorded: {type(error).__name__}"
            self._warnings = [Problem(Code.TELEMETRY_LOST, message, None, "the run is not affected; please report it")]
