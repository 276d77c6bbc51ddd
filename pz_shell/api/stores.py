"""Opens a project's store. It reads no more of the project than that takes, so it works on a broken one."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeVar, cast

from returns.result import Failure, Result

from pz_connectors.abi import ConnectorError
from pz_pure.codes import Code
from pz_pure.document import Entries, Entry, Scalar
from pz_pure.masking import Masker
from pz_pure.problems import Place, Problem, Problems, has_errors, listed, suggest
from pz_pure.project import connections, settings
from pz_pure.project.load import NO_PROJECT
from pz_pure.project.state import (
    CONNECTION_STRING,
    TOKEN,
    InDatabase,
    OverHttp,
    connection_doc,
    read_state,
    url_problem,
)
from pz_pure.project.yaml_text import parse_yaml
from pz_shell.api.compiling import Workspace
from pz_shell.execute.connections import missing_driver
from pz_shell.store.local import LocalStore, StoreError

if TYPE_CHECKING:
    from pz_connectors.databases.connector import Database

T = TypeVar("T")


def using_store(workspace: Workspace, work: Callable[[LocalStore], Result[T, Problems]]) -> Result[T, Problems]:
    try:
        with ExitStack() as stack:
            return work(_opened(workspace, stack))
    except StoreError as error:
        return Failure((error.problem,))


def when_idle(store: LocalStore, work: Callable[[], Result[T, Problems]]) -> Result[T, Problems]:
    """No run is live, and none can begin, while the work is done."""
    with store.live_runs() as live:
        if live:
            return Failure(
                (Problem(Code.RUN_IS_LIVE, f"run {listed(sorted(live))} is live", None, "wait for it to end"),)
            )
        return work()


def _raise_any(found: list[Problem]) -> None:
    if has_errors(found):
        raise StoreError(next(problem for problem in found if not problem.code.is_warning))


def _doc(workspace: Workspace, name: str) -> Entries:
    """A project.yml that cannot be parsed passes for empty only if it cannot have said where the state is."""
    file = workspace.directory / name
    text = file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
    parsed = parse_yaml(name, text)
    if isinstance(parsed, Failure) and (name != settings.FILE or "state" in text):
        raise StoreError(parsed.failure())
    doc = parsed.value_or(None)
    return doc if isinstance(doc, Entries) else Entries(Place(name))


def _opened(workspace: Workspace, stack: ExitStack) -> LocalStore:
    if not (workspace.directory / settings.FILE).is_file():
        raise StoreError(NO_PROJECT)
    doc, found = _doc(workspace, settings.FILE), list[Problem]()
    entry, name = doc.find("state"), doc.find("name")
    own = entry.value if entry and isinstance(entry.value, Entries) else Entries(Place(settings.FILE))
    backend = read_state(own, workspace.environ, workspace.state_url, found)
    _raise_any(found)
    if isinstance(backend, OverHttp):
        from pz_shell.store.http import HttpStore

        _raise_any([problem] if (problem := url_problem(backend.url)) else [])
        return HttpStore(workspace.home, backend, workspace.environ.get(TOKEN))
    if backend is None:
        return LocalStore(workspace.home)
    if not (name and isinstance(name.value, Scalar)):
        raise StoreError(Problem(Code.BAD_YAML, "project.yml needs 'name'", doc.at, "add it; state is kept under it"))
    return _in_database(workspace, name.value.text, backend, stack)


def _connection_entry(workspace: Workspace, backend: InDatabase) -> Entry:
    if backend.connection is None:
        if not (text := workspace.environ.get(CONNECTION_STRING)):
            message = f"the state backend {backend.connector} has no connection"
            raise StoreError(
                Problem(Code.NO_STATE_STORE, message, backend.at, f"set `connection`, or {CONNECTION_STRING}")
            )
        doc = connection_doc(text)
        kind = Entry(doc.at, "connector", Scalar(doc.at, backend.connector, backend.connector))
        return Entry(doc.at, "state", doc._replace(entries=(kind, *doc.entries)))
    declared = _doc(workspace, connections.FILE)
    if (entry := declared.find(backend.connection)) is None:
        hint = suggest(backend.connection, (each.key for each in declared.entries), "declare it in connections.yml")
        raise StoreError(
            Problem(Code.NO_STATE_STORE, f"there is no connection '{backend.connection}'", backend.at, hint)
        )
    return entry._replace(value=entry.value.without("entities")) if isinstance(entry.value, Entries) else entry


def _in_database(workspace: Workspace, project: str, backend: InDatabase, stack: ExitStack) -> LocalStore:
    from pz_shell.store.database import DatabaseStore, store_error

    entry, found, environ = _connection_entry(workspace, backend), list[Problem](), workspace.environ
    connection = connections.read_connections(Entries(entry.at, (entry,)), workspace.registry, found)[entry.key]
    if found and backend.connection is None:  # Its unknown keys may be pieces of a password.
        hint = "percent-encode a URL's password, quote a value with a ; and use only the connector's own options"
        found = [Problem(Code.NO_STATE_STORE, f"{CONNECTION_STRING} is not valid", None, hint)]
    _raise_any(found)
    assert connection
    if connection.spec.name != backend.connector:
        message = (
            f"connection {connection.name} is {connection.spec.name}, but the state backend is {backend.connector}"
        )
        raise StoreError(Problem(Code.NO_STATE_STORE, message, backend.at, "name another connection"))
    resolved = connections.resolve(connection, environ)
    _raise_any(
        [*(resolved.failure() if isinstance(resolved, Failure) else ()), *filter(None, [missing_driver(connection)])]
    )
    options = resolved.unwrap()
    mask = Masker(*connections.to_mask([(connection, options)], environ))
    database = cast("Database", workspace.registry.plugin(backend.connector).connect(options, workspace.directory))
    try:
        link = stack.enter_context(database.briefly(True))
    except ConnectorError as error:
        raise store_error(error, mask) from None
    return DatabaseStore(workspace.home, project, backend, link, mask)
