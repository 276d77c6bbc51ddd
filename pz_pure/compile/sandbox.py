"""Jinja's sandbox, plus what it lacks: bounds on loops and sizes, and the tracking of hidden values."""

import re
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, Undefined, nodes
from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from pz_pure import hidden, limits, sqltext
from pz_pure.codes import Code
from pz_pure.compile.syntax import PzSyntax
from pz_pure.document import Written
from pz_pure.problems import Refusal

_FILTERS = (
    *("abs", "capitalize", "count", "d", "default", "dictsort", "first", "float", "format", "indent", "int", "items"),
    *("join", "last", "length", "list", "lower", "map", "max", "min", "reject", "rejectattr", "replace", "reverse"),
    *("round", "select", "selectattr", "sort", "string", "sum", "title", "tojson", "trim", "unique", "upper"),
)
_REFUSED_METHODS = frozenset(
    {"encode", "center", "expandtabs", "format", "format_map", "ljust", "rjust", "to_bytes", "translate"}
)
"""Their results can be of any size, or cannot carry a hidden value's label."""
_LONGEST_NUMBER = 4096


def _too_much(what: str) -> Refusal:
    return Refusal(Code.PAST_LIMIT, f"the template {what}", None, "generate less, or move the data into a source")


def _size(value: object, budget: int = limits.TEMPLATE_TEXT) -> int:
    """About how long the value is as text. Counting stops once past the budget."""
    if isinstance(value, str):
        return len(value)
    if isinstance(value, Namespace):  # What it holds could not be measured, nor kept hidden.
        raise TypeError("use a namespace's attributes, not the namespace itself")
    total = 1
    for item in (
        (*value, *value.values()) if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    ):
        total += 40 + _size(item, budget - total)
        if total > budget:
            break
    return total


def _within_size(size: int) -> None:
    if size > limits.TEMPLATE_TEXT:
        raise _too_much(f"makes a value of more than {limits.TEMPLATE_TEXT} characters")


def _check_growth(name: str, arguments: list[Any]) -> None:
    """Refuses, before it is computed, a result that can be far larger than its arguments."""
    numbers = [abs(item) for item in arguments if isinstance(item, int)]
    sized = [item for item in arguments if isinstance(item, str | list | tuple)]
    if name in ("*", "zfill", "indent", "tojson") and sized and numbers:
        _within_size(max(numbers) * _size(sized[0]))
    elif name in ("*", "**") and len(numbers) == 2:
        bits = numbers[0].bit_length()
        if (bits * numbers[1] if name == "**" else bits + numbers[1].bit_length()) > _LONGEST_NUMBER:
            raise _too_much("makes a number that is too large")
    elif name == "round" and numbers and numbers[-1] > _LONGEST_NUMBER and len(arguments) > 1:
        raise _too_much("rounds to too many digits")
    elif name in ("%", "format") and sized and re.search(r"%[^a-zA-Z%]*(?:\d{5}|\*)", str(sized[0])):
        raise _too_much("pads a value too widely")
    elif name == "replace" and len(sized) == 3:
        _within_size(str(sized[0]).count(str(sized[1])) * len(sized[2]))
    elif name in ("join", "indent") and len(sized) == 2:
        _within_size(len(sized[0]) * len(sized[1]))


def sql_literal(value: object) -> str:
    """The `literal` filter. A list becomes its items with commas between, for use in `IN (...)`."""
    match value:
        case None | []:
            return "NULL"
        case bool():
            return str(value).lower()
        case int() | float():
            return hidden.join(["(", str(value), ")"]) if value < 0 else str(value)
        case str() | Undefined():
            return sqltext.literal(str(value))
        case list() | tuple():
            return hidden.join([part for item in value for part in (", ", sql_literal(item))][1:])
    raise TypeError("`literal` takes text, a number, a boolean, null or a list of them")


def as_text(value: object) -> str:
    """What `{{ value }}` renders."""
    if value is None or isinstance(value, bool):
        return sql_literal(value)
    if callable(value) and not isinstance(value, Undefined):
        raise TypeError("a function or macro is used without being called; add ( )")
    _within_size(_size(value))
    return str(hidden.apply(str, value))


def _concat(parts: Iterable[str]) -> str:
    pieces, size = [], 0
    for piece in parts:
        pieces.append(piece)
        size += len(piece)
        _within_size(size)
    return hidden.join(pieces)


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "-", "*", "/", "//", "%", "**"})
    concat = staticmethod(_concat)

    def __init__(self) -> None:
        super().__init__(
            undefined=StrictUndefined,
            keep_trailing_newline=True,
            optimized=False,
            finalize=as_text,
            extensions=[PzSyntax, "jinja2.ext.loopcontrols"],
        )
        self.steps = 0
        self.filters = {name: self._bounded(name, self.filters[name]) for name in _FILTERS}
        self.filters |= {"literal": self._bounded("literal", sql_literal), "__counted": self._counted}
        self.filters["__joined"] = lambda parts: _concat(map(as_text, parts))
        self.globals = {name: self.globals[name] for name in ("range", "dict", "namespace")} | {"__written": Written}

    def _step(self, count: int = 1) -> None:
        self.steps += count
        if self.steps > limits.TEMPLATE_STEPS:
            raise _too_much(f"takes more than {limits.TEMPLATE_STEPS} loop turns and calls")

    def _counted(self, items: Iterable[object]) -> Iterator[object]:
        for item in items:
            self._step()
            yield item

    def _apply(self, name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        self._step(1 + _size([*args]) // 4096)
        _check_growth(name, [*args, *kwargs.values()])
        result = hidden.apply(function, *args, **kwargs)
        _within_size(_size(result))
        return result

    def _bounded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def bounded(*args: Any, **kwargs: Any) -> Any:
            return self._apply(name, function, args, kwargs)

        return bounded

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return self._apply(operator, self.binop_table[operator], (left, right), {})

    def call(self, context: Context, target: Any, /, *args: Any, **kwargs: Any) -> Any:
        owner = getattr(target, "__self__", None) if not isinstance(target, Macro | Undefined) else None
        if isinstance(owner, str):
            own = {key: value for key, value in kwargs.items() if key not in ("_loop_vars", "_block_vars")}
            return self._apply(target.__name__, getattr(str, target.__name__), (owner, *args), own)
        self._step()
        result = super().call(context, target, *args, **kwargs)
        return list(result) if isinstance(result, KeysView | ValuesView | ItemsView) else result

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr not in _REFUSED_METHODS and super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> None:
        """`str.format` is refused, since a width in it can ask for any amount of memory."""


class Instrument(NodeTransformer):
    """Sends loops and `~` through the sandbox's bounds."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = nodes.Filter(node.iter, "__counted", [], [], None, None, lineno=node.lineno)
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return nodes.Filter(nodes.List(node.nodes), "__joined", [], [], None, None, lineno=node.lineno)
