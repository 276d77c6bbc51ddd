"""What a tool is. Its function's name, docstring and parameters are what the client sees."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, get_args, get_type_hints

from returns.result import Failure, Result

from pz_pure.problems import Problems
from pz_shell.api.compiling import Workspace

Json: TypeAlias = dict[str, Any]
Effect: TypeAlias = Literal["reads", "connects", "edits", "runs"]
Opener: TypeAlias = Callable[[], Result[Workspace, Problems]]
WITH_RUNS = "only with --allow-run"
"""Marks a parameter."""
_SCHEMAS: Mapping[type, tuple[Json, str]] = {
    str: ({"type": "string"}, "a string"),
    bool: ({"type": "boolean"}, "a boolean"),
    int: ({"type": "integer"}, "an integer"),
    dict: ({"type": "object"}, "an object"),
    list: ({"type": "array", "items": {"type": "string"}}, "an array of strings"),
}


class NotOpened(Exception):
    """Its arguments are the problems."""


@dataclass
class Call:
    opener: Opener
    allow_run: bool
    cancelled: Callable[[], bool]
    started: Callable[[], None]
    """A run calls it once it has no more use for the project's files."""

    @cached_property
    def workspace(self) -> Workspace:
        """With the variables as they are now. Raises NotOpened."""
        if isinstance(opened := self.opener(), Failure):
            raise NotOpened(*opened.failure())
        return opened.unwrap()


class Parameter(NamedTuple):
    kind: type
    doc: str
    default: object

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty


class Tool(NamedTuple):
    function: Callable[..., Json]
    effect: Effect
    parameters: Mapping[str, Parameter]

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split())

    @property
    def input_schema(self) -> Json:
        def schema(each: Parameter) -> Json:
            default = {} if each.required or each.default is None else {"default": each.default}
            return _SCHEMAS[each.kind][0] | {"description": each.doc} | default

        properties = {name: schema(each) for name, each in self.parameters.items()}
        required = [name for name, each in self.parameters.items() if each.required]
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def mistakes(self, arguments: Mapping[str, object]) -> Iterator[str]:
        for name in (name for name in arguments if name not in self.parameters):
            yield f"unknown argument {name!r}; the arguments are: {', '.join(self.parameters) or 'none'}"
        for name, each in self.parameters.items():
            value, expected = arguments.get(name), _SCHEMAS[each.kind][1]
            if value is None:
                yield from [f"missing argument {name!r}, which is {expected}"] * each.required
            elif type(value) is not each.kind or (isinstance(value, list) and {*map(type, value)} - {str}):
                yield f"argument {name!r} must be {expected}"


def tool_of(function: Callable[..., Json], effect: Effect, runs: bool) -> Tool:
    """Each parameter after the `Call` is `Annotated` with its description."""
    hints, parameters = get_type_hints(function, include_extras=True), {}
    for name, parameter in list(inspect.signature(function).parameters.items())[1:]:
        kind, doc, *marks = get_args(hints[name])
        kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
        if runs or WITH_RUNS not in marks:
            parameters[name] = Parameter(getattr(kind, "__origin__", kind), doc, parameter.default)
    return Tool(function, effect, parameters)
