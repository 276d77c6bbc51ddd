"""What the remote stores share."""

from collections.abc import Iterable

from pz_pure.codes import Code
from pz_pure.problems import Problem
from pz_pure.state.entries import Payload, Scope, checked
from pz_shell.store.local import StoreError


def payload_of(scope: Scope, key: str, stored: str) -> Payload:
    if isinstance(payload := checked(scope, key, stored), Problem):
        raise StoreError(payload)
    return payload


def check_lengths(names: Iterable[str], most: int) -> None:
    for name in (name for name in names if len(name.encode("utf-16-le")) > 2 * most):
        message = f"'{name}' is longer than the {most} characters that the state store takes"
        raise StoreError(Problem(Code.KEY_TOO_LONG, message, None, "shorten it"))
