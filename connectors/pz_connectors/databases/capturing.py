"""Change data capture, for the databases whose module has a Log."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from pz_connectors.abi import Changes, ConnectorError, Context, Dropped, Health, ReadRequest
from pz_connectors.databases.connector import Database
from pz_connectors.databases.link import Link, Purpose
from pz_pure.codes import Code
from pz_pure.options import Options

START_OVER = "run with --full-refresh, which takes a new snapshot"


class Log(Protocol):
    """One table's changes."""

    def capture(
        self, open_link: Callable[[], Link], context: Context, keep: Callable[[str], None] | None
    ) -> Changes: ...

    def confirm(self) -> None: ...

    def health(self) -> Health: ...

    def release(self) -> Dropped: ...


def refuse_unmet(entity: str, unmet: Sequence[str]) -> None:
    if unmet:
        message = f"the changes of {entity} cannot be captured yet:" + "".join(f"\n- {each}" for each in unmet)
        raise ConnectorError(Code.CAPTURE_NOT_READY, message, "pz runs none of this SQL itself")


class CapturingDatabase(Database):
    def __init__(
        self, link: Callable[[Purpose], Link], log: Callable[[Link, ReadRequest], Log], options: Options, project: Path
    ) -> None:
        super().__init__(link, options, project)
        self._log = log

    def capture(self, request: ReadRequest, context: Context, keep: Callable[[str], None] | None) -> Changes:
        return self._log(self._for_node(False, context), request).capture(
            lambda: self._for_node(False, context), context, keep
        )

    def confirm(self, request: ReadRequest) -> None:
        with self.briefly(False) as link:
            self._log(link, request).confirm()

    def health(self, request: ReadRequest) -> Health:
        with self.briefly(False) as link:
            return self._log(link, request).health()

    def release(self, request: ReadRequest) -> Dropped:
        with self.briefly(False) as link:
            return self._log(link, request).release()
