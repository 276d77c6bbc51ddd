"""Slips in a third party's spec, which no type checker may have seen."""

from collections.abc import Iterator
from typing import Any, get_args

from pz_pure.options import Kind, Option
from pz_pure.spec import Capability, ConnectorSpec


def _all_of(kind: type, items: object) -> bool:
    return isinstance(items, tuple | list) and all(isinstance(each, kind) for each in items)


def spec_flaws(spec: Any) -> Iterator[str]:
    if not isinstance(spec, ConnectorSpec):
        yield "the Plugin's first argument must be a ConnectorSpec"
        return
    if not (isinstance(spec.capabilities, frozenset | set) and spec.capabilities <= set(Capability)):
        yield "`capabilities` must be a frozenset of Capability members"
    for name, schema in (("connection", spec.connection), ("read", spec.read), ("write", spec.write)):
        if not _all_of(Option, schema):
            yield f"`{name}` must be a tuple of Options (one alone needs a trailing comma)"
            continue
        for option in schema:
            if option.kind not in get_args(Kind):
                yield f"the kind of option '{option.name}' must be one of {', '.join(get_args(Kind))}"
            if not _all_of(str, option.choices):
                yield f"the choices of option '{option.name}' must be a tuple of strings"
