"""Change capture through pgoutput. Reading only peeks at the slot; it moves once the state has."""

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pz_connectors.abi import Changes, ConnectorError, Context, Dropped, Health, ReadRequest, Stream
from pz_connectors.batches import empty
from pz_connectors.databases import reading, selecting
from pz_connectors.databases.capturing import START_OVER, refuse_unmet
from pz_connectors.databases.fields import Field
from pz_connectors.databases.link import Link
from pz_connectors.databases.options import table_of
from pz_connectors.postgres import slots
from pz_connectors.postgres.link import BEGIN_READING
from pz_connectors.postgres.pgoutput import Decoder
from pz_connectors.postgres.slots import Slot, Token
from pz_pure.codes import Code
from pz_pure.run.changes import HEADER

_BATCH_BYTES = 4 * 2**20
_REREAD_ROWS = 2000
_ONE_SPARE_SLOT = threading.Lock()
_HEADER = ("op", "printf('%016X-%09d', \"commit\", place)", 'make_timestamptz("time")')


class PostgresLog:
    def __init__(self, link: Link, request: ReadRequest) -> None:
        self._link, self._request = link, request
        self._table = table_of(request.entity, link.dialect.default_schema)
        self._name, self._publication = slots.slot_name(request), slots.publication_name(request)
        self._token = slots.token_of(request.token, self._name)

    def _slot(self) -> Slot | None:
        return next((Slot(*row) for row in self._link.rows(slots.slot_sql(self._name))), None)

    def _inspect(self) -> tuple[tuple[Field, ...], dict[str, Any], Slot | None, list[str]]:
        """The table's columns, the catalog's facts, the slot, and what keeps capture from working."""
        fields = reading.existing(self._link, self._table).fields
        facts = json.loads(self._link.rows(slots.facts_sql(self._table, self._publication))[0][0])
        if membership := slots.schema_membership_sql(facts):
            facts["membership"] = self._link.rows(membership)
        unmet = list(slots.unmet(facts, self._table, self._publication))
        slot = None if facts["standby"] else self._slot()
        if slot and not slot.usable:
            unmet.append(f"the slot {self._name} belongs to something else: name another in `sync.slot`")
        return fields, facts, slot, unmet

    def _end(self) -> int:
        sql = "SELECT CASE WHEN pg_is_in_recovery() THEN 0 ELSE (pg_current_wal_flush_lsn() - '0/0')::bigint END"
        return int(self._link.rows(sql)[0][0])

    def capture(self, open_link: Callable[[], Link], context: Context, keep: Callable[[str], None] | None) -> Changes:
        request, link, token = self._request, self._link, self._token
        end = self._end()  # First, so that the table is seen as it was then or later.
        fields, facts, slot, unmet = self._inspect()
        refuse_unmet(request.entity, unmet)
        key, shape = tuple(facts["key"]), slots.shape_of(facts)
        if token and not request.afresh:
            if lost := slots.history_lost(self._name, slot, token, end):
                raise ConnectorError(Code.HISTORY_LOST, f"changes of {self._table} may be lost: {lost}", START_OVER)
            if token.shape == shape and not request.whole:
                stream = self._drained(open_link, fields, facts, range(token.position, end), context)
                return Changes(stream, key, False, token._replace(position=end).text, f"{end:016X}")
            if token.position and token.shape != shape:
                context.note(f"{self._table} or its publication has been altered, so it is read whole again")
        if keep is None:
            return Changes(reading.read(open_link, request, context), key, True, None, None)
        self._take_over(slot, context, keep)
        new = self._snapshot(slot, shape, context)
        stream = reading.select(open_link, link, link.dialect.table(self._table), self._table, fields, request, context)
        return Changes(stream, key, True, new.text, f"{new.position:016X}")

    def _take_over(self, slot: Slot | None, context: Context, keep: Callable[[str], None]) -> None:
        """Reading a slot uses up its changes for whoever else needs them."""
        name, token = self._name, self._token
        if token and token.slot == name:
            return
        if token and token.slot and self._link.rows(slots.slot_sql(token.slot)):
            context.note(f"the old slot still holds WAL: {slots.dropping(token.slot)};", "warning")
        if slot is None and not name.startswith("pz_"):
            self._token = slots.claim(name)
            keep(self._token.text)
        elif slot and not (name.startswith("pz_") or self._request.afresh):
            hint = "name another in `sync.slot`; or, if nothing else needs it, take it over with --full-refresh"
            raise ConnectorError(Code.CAPTURE_NOT_READY, f"pz did not create the slot {name}", hint)
        elif slot:
            context.note(f"taking over the slot {name}; any other deployment that reads it needs its own", "warning")

    def _snapshot(self, slot: Slot | None, shape: str, context: Context) -> Token:
        """Begins the link's transaction at a known position.

        A slot that exists is left where it is, since the stored token needs it until this run's is saved.
        """
        link, token = self._link, self._token
        if slot and slot.invalid:
            if remediation := self.release().remediation:
                raise ConnectorError(Code.HISTORY_LOST, f"the slot {self._name} has been invalidated", remediation[0])
            slot = None
        name = f'"pz_snapshot_{uuid.uuid4().hex}" TEMPORARY' if slot else link.dialect.quote(self._name)
        with _ONE_SPARE_SLOT:
            position = self._begin_at_new_slot(name, context)
        created = slot is None or bool(token and token.slot == self._name and token.created)
        return Token(position, self._name, shape, created)

    def _begin_at_new_slot(self, name: str, context: Context) -> int:
        from pz_connectors.postgres.plain import ReplicationLink

        link, maker = self._link, ReplicationLink(self._link.purpose)
        context.at_end(maker.end)
        context.checkpoint()
        maker.open()
        maker.run(f"SET lock_timeout = '{link.purpose.options.integer('connect_timeout_seconds')}s'")
        try:
            ((made, position, snapshot, _),) = maker.rows(
                f"CREATE_REPLICATION_SLOT {name} LOGICAL pgoutput EXPORT_SNAPSHOT"
            )
        except ConnectorError as error:
            hint = "a snapshot needs a free replication slot, and waits for open transactions that have written"
            raise ConnectorError(error.error.code, str(error), hint, error.transient) from None
        link.run(BEGIN_READING, f"SET TRANSACTION SNAPSHOT {link.dialect.text(snapshot)}")
        maker.run(*([] if made == self._name else [f"DROP_REPLICATION_SLOT {made}"]))
        maker.end()
        return slots.position_of(position)

    def _drained(
        self,
        open_link: Callable[[], Link],
        fields: Sequence[Field],
        facts: dict[str, Any],
        commits: range,
        context: Context,
    ) -> Stream:
        link, published = self._link, slots.published_columns(facts)
        # Generated columns are not in the log, so they come last.
        fields = sorted(fields, key=lambda field: field.name not in published)
        wanted = selecting.wanted_fields(fields, self._request, str(self._table))
        names = ["op", "commit", "place", "time", *(f"c{at}" for at in range(len(fields)))]
        schema = pa.schema(zip(names, [pa.string(), *[pa.int64()] * 3, *[pa.string()] * len(fields)], strict=True))
        needed = {each.position for each in wanted}
        decoder = Decoder(facts["oid"], published, facts["key"], needed, commits)
        keys = [4 + published.index(name) for name in facts["key"]]
        others: list[Link] = []

        def reread(batch: Any, transactions: Any) -> Iterator[Any]:
            others[:] = others or [open_link()]
            _wait_until_visible(others[0], transactions)
            for start in range(0, batch.num_rows, _REREAD_ROWS):
                part = batch.slice(start, _REREAD_ROWS).select([0, 1, 2, 3, *keys])
                changes = list(zip(*(column.to_pylist() for column in part.columns), strict=True))
                others[0].run(BEGIN_READING)
                sql = slots.rereading_sql(self._table, fields, facts["key"], changes, needed)
                yield from (each.rename_columns(names) for each in others[0].batches(sql, (), _BATCH_BYTES))
                others[0].run("COMMIT")

        def batches() -> Iterator[Any]:
            yield empty(schema)
            peek = slots.peek_sql(self._name, self._publication, commits.stop)
            for messages in reading.interleaved([link.batches(peek, (), _BATCH_BYTES)], context):
                try:
                    decoded = list(decoder.decode(messages[0])) if messages.num_rows else []
                except ValueError as error:
                    raise ConnectorError(Code.HISTORY_LOST, f"{self._table} was altered: {error}", START_OVER) from None
                for batch, incomplete, transactions in decoded:
                    blanks = [pa.nulls(batch.num_rows, pa.string())] * (len(fields) - len(published))
                    batch = pa.record_batch([*batch.columns, *blanks], schema=schema)
                    if incomplete is not None and transactions is not None and incomplete.true_count:
                        yield from reread(batch.filter(incomplete), transactions.filter(incomplete))
                        batch = batch.filter(pc.invert(incomplete))
                    yield batch

        self.confirm()
        link.run(BEGIN_READING)
        stream = reading.decoded(link, batches(), wanted, link.dialect.written_carrier, self._request, context)
        return stream._replace(columns=(*HEADER, *(stream.columns or ())), items=(*_HEADER, *stream.items))

    def confirm(self) -> None:
        if self._token:
            self._link.rows(slots.advance_sql(self._token))

    def health(self) -> Health:
        _, _, slot, details = self._inspect()
        token = self._token
        if token is None or not token.position:
            details.append(
                f"the slot {self._name} "
                + ("holds WAL, but no run has stored a token" if slot else "is not created yet")
            )
        elif lost := slots.history_lost(self._name, slot, token, self._end()):
            details.append(f"{lost}; {START_OVER}")
        return Health(self._name, not details, slot and slot.retained, tuple(details))

    def release(self) -> Dropped:
        """Of the slot that the token names, if `sync.slot` has changed since."""
        self._name = (self._token and self._token.slot) or self._name
        sql = slots.dropping(self._name)
        if (slot := self._slot()) is None:
            return Dropped(self._name, False, ())
        if not slots.owns(self._name, slot, self._token):
            return Dropped(
                self._name, False, (f"pz did not create the slot {self._name}; if nothing needs it: {sql};",)
            )
        self._link.run(sql)
        return Dropped(self._name, True, ())


def _wait_until_visible(link: Link, transactions: Any) -> None:
    """A commit is in the log a moment before queries see it, or longer while it waits for a standby."""
    running = "SELECT transactionid::text::bigint FROM pg_locks WHERE locktype = 'transactionid' AND granted"
    while pc.is_in(transactions, pa.array([xid for (xid,) in link.rows(running)], pa.int64())).true_count:
        time.sleep(0.02)


Log = PostgresLog
