"""The `--otel-*` flags. Each stands for its `PZ_OTEL_*` variable, and any of them sets all the variables aside."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Any

from sigtools.signatures import signature
from sigtools.specifiers import set_signature_forger

from pz_pure.codes import Code
from pz_shell.cli.common import UNSET, usage

_FLAGS = ("otel_endpoint", "otel_protocol", "otel_traces_endpoint", "otel_metrics_endpoint", "otel_headers_file")


def with_otel_flags(verb: Callable[..., int]) -> Callable[..., int]:
    @wraps(verb)
    def call(*args: Any, **kwargs: Any) -> int:
        given = {name: value for name in _FLAGS if (value := kwargs.pop(name, UNSET)) != UNSET}
        if empty := next((name for name, value in given.items() if not value.strip()), None):
            return usage(f"--{empty.replace('_', '-')} is empty", "give a value, or leave it out", Code.BAD_TELEMETRY)
        if given:
            os.environ.update({f"PZ_{name.upper()}": given.get(name, "") for name in _FLAGS})
        return verb(*args, **kwargs)

    own = inspect.signature(verb)
    added = (inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=UNSET) for name in _FLAGS)
    vars(call)["__signature__"] = own.replace(parameters=[*own.parameters.values(), *added])
    set_signature_forger(call, lambda obj: signature(obj))  # Or clize would work one out from the source.
    return call
