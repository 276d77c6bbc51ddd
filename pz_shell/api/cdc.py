"""`cdc status` and `cdc drop`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar, cast

from returns.result import Failure, Result, Success

from pz_connectors.abi import Capturing, Dropped, Health, ReadRequest
from pz_pure.codes import Code
from pz_pure.compile.manifest import Manifest, SourceLoad
from pz_pure.problems import Problem, Problems, suggest
from pz_pure.state.advance import captured_reads
from pz_pure.state.entries import Change, Payload, token_of
from pz_shell.api.compiling import Workspace, manifest_of
from pz_shell.api.stores import using_store, when_idle
from pz_shell.execute.connections import Connections, connections_for
from pz_shell.execute.failures import failure_of
from pz_shell.store.local import LocalStore

T = TypeVar("T")


class Status(NamedTuple):
    dataset: str
    connector: str
    has_token: bool
    health: Health


class Removed(NamedTuple):
    dataset: str
    connector: str
    dropped: Dropped
    remote_state: bool


class _Read(NamedTuple):
    load: SourceLoad
    connector: str
    connections: Connections
    stored: Payload | None
    env: str

    def ask(self, question: Callable[[Capturing, ReadRequest], T]) -> Result[T, Problems]:
        load, mask = self.load, self.connections.mask
        token = token_of(self.stored).token if self.stored else None
        try:
            connector = cast("Capturing", self.connections.connectors[load.connection]())
            return Success(
                question(
                    connector,
                    ReadRequest(load.entity, load.read, token=token, connection=load.connection, env=self.env),
                )
            )
        except Exception as error:
            code, message, hint = failure_of(error, connector=True)
            return Failure((Problem(code, mask(message), load.at, mask(hint or "")),))


def _reads(
    workspace: Workspace, manifest: Manifest, loads: Sequence[SourceLoad], stored: Mapping[str, Payload]
) -> Result[list[_Read], Problems]:
    used = (load.connection for load in loads)
    return connections_for(manifest, used, workspace.registry, workspace.directory, workspace.environ).map(
        lambda opened: [
            _Read(load, manifest.connections[load.connection].spec.name, opened, stored.get(load.key), workspace.env)
            for load in loads
        ]
    )


def status(workspace: Workspace) -> Result[list[Status], Problems]:
    """A source that cannot be reached is unhealthy."""

    def of(read: _Read) -> Status:
        if read.load.read.sync is None:
            advice = f"no read captures it any more; `pz cdc drop {read.load.key}` lets the server forget its log"
            return Status(read.load.key, read.connector, True, Health(None, False, None, (advice,)))
        asked = read.ask(lambda connector, request: connector.health(request))
        health = asked.value_or(None) or Health(None, False, None, (asked.failure()[0].message,))
        return Status(read.load.key, read.connector, read.stored is not None, health)

    return Result.do(
        [of(read) for read in reads]
        for manifest in manifest_of(workspace)
        for stored in using_store(workspace, lambda store: Success(store.read("sync-state")))
        for reads in _reads(workspace, manifest, list(captured_reads(manifest, stored).values()), stored)
    )


def drop(workspace: Workspace, key: str) -> Result[Removed, Problems]:
    """The server's side goes first, since the token is what shows that a slot is pz's."""

    def dropping(manifest: Manifest, store: LocalStore) -> Result[Removed, Problems]:
        stored = store.read("sync-state")
        if key not in (known := captured_reads(manifest, stored)):
            hint = suggest(key, known, "`pz cdc status` lists them")
            return Failure((Problem(Code.NOT_CAPTURED, f"{key} is not a read with sync mode cdc", None, hint),))

        def forget(read: _Read, dropped: Dropped) -> Removed:
            if read.stored:
                store.swap(Change("sync-state", key, read.stored, None))
            return Removed(key, read.connector, dropped, type(store) is not LocalStore)

        return Result.do(
            forget(read, dropped)
            for (read,) in _reads(workspace, manifest, [known[key]], stored)
            for dropped in read.ask(lambda connector, request: connector.release(request))
        )

    return manifest_of(workspace).bind(
        lambda manifest: using_store(workspace, lambda store: when_idle(store, lambda: dropping(manifest, store)))
    )
