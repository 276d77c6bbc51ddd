"""Values that SQL may use but artifacts must not show: those from the environment, and the run's id and time.

A hidden value behaves as the real one and carries what to show in its place, such as `${REGION}`.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, SupportsIndex


class Hidden:
    shown: str

    @classmethod
    def of(cls, real: object, shown: str) -> Self:
        value = cls(real)  # type: ignore[call-arg]
        value.shown = shown
        return value


class HiddenText(Hidden, str):
    def __str__(self) -> str:
        return self

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        return HiddenText.of(str.__getitem__(self, key), self.shown)

    def __iter__(self) -> Iterator[str]:
        return (HiddenText.of(character, self.shown) for character in str.__iter__(self))


class HiddenInt(Hidden, int):
    def __str__(self) -> str:
        return HiddenText.of(int.__repr__(self), self.shown)


class HiddenFloat(Hidden, float):
    def __str__(self) -> str:
        return HiddenText.of(float.__repr__(self), self.shown)


def hide(value: Any, shown: str) -> Any:
    """`value` with all its text and numbers hidden behind `shown`. A boolean cannot carry a label."""
    match value:
        case bool() | Hidden():
            return value
        case str():
            return HiddenText.of(value, shown)
        case int():
            return HiddenInt.of(value, shown)
        case float():
            return HiddenFloat.of(value, shown)
        case list() | tuple():
            return [hide(item, shown) for item in value]
    return value


def show(value: Any) -> Any:
    """`value` as an artifact may hold it."""
    match value:
        case Hidden():
            return value.shown
        case list() | tuple():
            return [show(item) for item in value]
        case dict():
            return {show(key): show(item) for key, item in value.items()}
    return value


def hidden_in(value: object) -> Iterator[Hidden]:
    match value:
        case Hidden():
            yield value
        case list() | tuple():
            for item in value:
                yield from hidden_in(item)
        case dict():
            yield from hidden_in([*value, *value.values()])


def join(parts: Iterable[str]) -> str:
    pieces = list(parts)
    real = "".join(pieces)
    if any(isinstance(piece, Hidden) for piece in pieces):
        return HiddenText.of(real, "".join(map(show, pieces)))
    return real


def apply(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call `function`. What it makes of a hidden value is hidden too."""
    result = function(*args, **kwargs)
    if isinstance(result, Iterator):
        result = list(result)
    source = next(hidden_in([args, kwargs]), None)
    if source is None or next(hidden_in(result), None) is not None:
        return result
    if isinstance(result, str):
        try:
            return HiddenText.of(result, str(function(*show(args), **show(kwargs))))
        except (TypeError, ValueError, LookupError):
            pass
    return hide(result, source.shown)
