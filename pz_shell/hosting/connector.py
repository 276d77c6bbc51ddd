"""A restored connector as the engine sees it: a spec and a Connector like any other."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from pz_connectors.abi import ConnectorError, Context, ReadRequest, WriteRequest
from pz_connectors.registry import HostedSpec
from pz_pure.codes import Code
from pz_pure.options import Options
from pz_pure.problems import Problem
from pz_pure.spec import Capability, ConnectorSpec, Side
from pz_shell.hosting.host import Host
from pz_shell.hosting.lease import HostedWrite, Lease

_NUMBERS = count()


class Described(NamedTuple):
    """What a restore learns of a connector, so that reading its spec takes no process."""

    entry: str
    spec: ConnectorSpec
    rules: tuple[str, ...]
    """The functions that are left out of `spec`."""


def hosted_spec(host: Host, version: str, described: Described) -> HostedSpec:
    parts = {field.name: getattr(described.spec, field.name) for field in fields(ConnectorSpec)}
    parts |= {name: partial(_rule, host, described, name) for name in described.rules}
    parts["capabilities"] -= {Capability.EARLY_WRITE}
    connect = partial(HostedConnector, host, described)
    return HostedSpec(**parts, package=host.package, version=version, connect=connect, close=host.close)


def _rule(host: Host, described: Described, name: str, subject: Side | Options, *args: Any) -> Any:
    """No node is there to mask a failure, or to say whose it is."""
    connection, own = (subject.connection, subject.options) if isinstance(subject, Side) else (subject, subject)
    host.keep_secret(connection, described.spec)
    try:
        return host.call("rule", described.entry, name, subject, *args)
    except Exception as error:
        crashed = isinstance(error, ConnectorError) and error.error.code is Code.CONNECTOR_CRASHED
        cause = str(error) if crashed else host.mask(f"{type(error).__name__}: {error}")
        code = Code.CONNECTOR_CRASHED if crashed else Code.CONNECTOR_MISSING
        message = f"the rule `{name}` of connector {described.spec.name} failed: {cause}"
        hint = f"tell the author of package {host.package}"
        if name.startswith("review"):
            return (Problem(code, message, own.doc.at, hint),)
        raise ConnectorError(code, message, hint) from None


class HostedConnector:
    """Each process that serves the connection has a Connector of its own."""

    def __init__(self, host: Host, described: Described, options: Options, project: Path) -> None:
        self._host, self._connection = host, (next(_NUMBERS), described.entry, options, project)
        self._leases: dict[int, Lease] = {}
        host.keep_secret(options, described.spec)
        host.warm()

    def _lease(self, context: Context) -> Lease:
        context.checkpoint()
        if (lease := self._leases.get(id(context))) is None:
            lease = self._leases[id(context)] = Lease(self._host, context)
            context.at_end(lambda: self._leases.pop(id(context)).end())
            lease.begin()
        return lease

    def _work(self, context: Context, method: str, *args: Any) -> Any:
        return self._lease(context).process.call("work", self._connection, method, *args)

    def _ask(self, method: str, *args: Any) -> Any:
        return self._host.call("ask", self._connection, method, *args)

    def probe(self, writes: bool) -> None:
        self._ask("probe", writes)

    def read(self, request: ReadRequest, context: Context) -> Any:
        return self._work(context, "read", request)

    def write(self, request: WriteRequest, context: Context) -> HostedWrite:
        return HostedWrite(self._lease(context), self._work(context, "write", request))

    def settle(self, request: WriteRequest) -> Any:
        return self._ask("settle", request)

    def capture(self, request: ReadRequest, context: Context, keep: Callable[[str], None] | None) -> Any:
        return self._work(context, "capture", request, keep)

    def confirm(self, request: ReadRequest) -> None:
        self._ask("confirm", request)

    def health(self, request: ReadRequest) -> Any:
        return self._ask("health", request)

    def release(self, request: ReadRequest) -> Any:
        return self._ask("release", request)
