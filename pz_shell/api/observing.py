"""Adds OpenTelemetry to a verb that runs nodes. With no variable that asks for it, nothing more is imported."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeAlias, TypeVar

from returns.result import Result

from pz_pure.problems import Problems

P = ParamSpec("P")
T = TypeVar("T")
_Verb: TypeAlias = Callable[P, Result[T, Problems]]


def observed(name: str) -> Callable[[_Verb[P, T]], _Verb[P, T]]:
    """The verb must take `workspace` and `controls`. Verbs that it calls with those controls share its exporters."""

    def decorate(verb: _Verb[P, T]) -> _Verb[P, T]:
        @wraps(verb)
        def call(*args: P.args, **kwargs: P.kwargs) -> Result[T, Problems]:
            bound = inspect.signature(verb).bind(*args, **kwargs)
            bound.apply_defaults()
            environ, controls = bound.arguments["workspace"].environ, bound.arguments["controls"]
            if not any(key.startswith(("PZ_OTEL_", "OTEL_EXPORTER_OTLP_")) for key in environ):
                return verb(*args, **kwargs)
            from pz_shell.report.telemetry import Listener, with_telemetry

            def heard_by(listener: Listener) -> Result[T, Problems]:
                bound.arguments["controls"] = controls._replace(on_event=listener)
                return verb(*bound.args, **bound.kwargs)

            return with_telemetry(name, environ, controls.on_event, heard_by)

        return call

    return decorate
