"""Change capture through SQL Server's change tables. It has not been run against a live server."""

from collections.abc import Callable, Iterator
from typing import Any

from pz_connectors.abi import Changes, ConnectorError, Context, Dropped, Health, ReadRequest
from pz_connectors.databases import reading, selecting
from pz_connectors.databases.capturing import START_OVER, refuse_unmet
from pz_connectors.databases.fields import Field
from pz_connectors.databases.link import Link
from pz_connectors.databases.options import table_of
from pz_connectors.sqlserver import change_tables
from pz_connectors.sqlserver.change_tables import Instance
from pz_pure.codes import Code
from pz_pure.run.changes import HEADER

_LOST = "the stored token is outside what the server keeps, as after its cleanup or a restore"


class SqlServerLog:
    def __init__(self, link: Link, request: ReadRequest) -> None:
        self._link, self._request = link, request
        table = self._table = table_of(request.entity, link.dialect.default_schema)
        self._name = request.read.options.text("capture_instance") or f"{table.schema}_{table.name}"

    def _instance(self) -> Instance | None:
        for oldest, newest in self._link.rows(change_tables.range_sql(self._table, self._name)):
            columns = self._link.rows(change_tables.columns_sql(self._name))
            return Instance(
                oldest, newest, frozenset(name for name, _ in columns), tuple(n for n, key in columns if key)
            )
        return None

    def _inspect(self) -> tuple[list[Field], Instance | None, list[str]]:
        every = reading.existing(self._link, self._table).fields
        fields = [each.field for each in selecting.wanted_fields(every, self._request, str(self._table))]
        ((enabled,),) = self._link.rows(change_tables.DATABASE_SQL)
        instance, names = self._instance() if enabled else None, [field.name for field in fields]
        return fields, instance, list(change_tables.unmet(self._table, self._name, enabled, instance, names))

    def _check_history(self, instance: Instance | None, token: str) -> None:
        if instance is None or change_tables.history_lost(instance, token):
            raise ConnectorError(Code.HISTORY_LOST, f"changes of {self._table} are lost: {_LOST}", START_OVER)

    def capture(self, open_link: Callable[[], Link], context: Context, keep: Callable[[str], None] | None) -> Changes:
        """A snapshot is newer than its token, and the changes in between do no harm when they come again."""
        request, (fields, instance, unmet) = self._request, self._inspect()
        refuse_unmet(request.entity, unmet)
        assert instance and instance.newest
        if (token := request.token) and not request.afresh:
            self._check_history(instance, token)
        if token is None or request.afresh or request.whole:
            return Changes(
                reading.read(open_link, request, context), instance.key, True, instance.newest, instance.newest
            )
        relation, contract = (
            change_tables.changes_relation(self._name, fields, token, instance.newest),
            request.read.contract,
        )
        request = request._replace(read=request.read._replace(contract=contract and (*HEADER, *contract)))
        stream = reading.select(
            open_link, self._link, relation, None, [*change_tables.HEADER, *fields], request, context
        )

        def batches() -> Iterator[Any]:
            yield from stream.batches
            self._check_history(self._instance(), token)  # The cleanup job may have run meanwhile.

        return Changes(stream._replace(batches=batches()), instance.key, False, instance.newest, instance.newest)

    def confirm(self) -> None:
        """The server cleans up by age."""

    def health(self) -> Health:
        (_, instance, details), token = self._inspect(), self._request.token
        if token is None:
            details.append("no run has stored a token yet")
        elif instance and change_tables.history_lost(instance, token):
            details.append(f"{_LOST}; {START_OVER}")
        return Health(self._name, not details, None, tuple(details))

    def release(self) -> Dropped:
        return Dropped(self._name, False, (f"to stop the capture: {change_tables.disabling(self._table, self._name)}",))


Log = SqlServerLog
