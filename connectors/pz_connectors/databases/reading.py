"""Reads a table or a query."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa

from pz_connectors.abi import Cancelled, ConnectorError, Context, ReadRequest, Stream
from pz_connectors.batches import pieces
from pz_connectors.databases import selecting
from pz_connectors.databases.fields import Carrier, Field, Target
from pz_connectors.databases.filters import joined
from pz_connectors.databases.link import Link
from pz_connectors.databases.options import Table, table_of
from pz_connectors.databases.selecting import Wanted
from pz_pure.codes import Code
from pz_pure.columns.conform import failing
from pz_pure.columns.types import MOMENTS, Column, DataType
from pz_pure.columns.widening import RANGES
from pz_pure.plan.pushdown import Pushdown
from pz_pure.problems import suggest

_BATCH_BYTES = 4 * 2**20
"""Larger batches only make DuckDB wait longer for the first."""
_POLL = 0.05


def read(open_link: Callable[[], Link], request: ReadRequest, context: Context) -> Stream:
    link, query = open_link(), request.read.options.text("query")
    if statement := link.statement(request):
        return _as_written(link, statement, request, context)
    if query:
        relation = selecting.as_relation(query)
        try:
            fields = link.describe(relation)
        except ConnectorError as error:
            # If the query is at fault, running it as written says so in the user's own terms.
            if error.transient or (request.only_columns and not selecting.may_be_unwrappable(query)):
                raise
            return _as_written(link, query, request, context)
        return select(open_link, link, relation, None, fields, request, context)
    table = table_of(request.entity, link.dialect.default_schema)
    return select(open_link, link, link.dialect.table(table), table, existing(link, table).fields, request, context)


def existing(link: Link, table: Table) -> Target:
    if (target := link.target(table)) is None:
        names = [name for (name,) in link.rows(link.dialect.tables_in(table.schema))]
        hint = suggest(table.name, names, "correct the entity's name, which is table or schema.table")
        raise ConnectorError(Code.NO_SUCH_TABLE, f"there is no table {table}", hint)
    return target


def select(
    open_link: Callable[[], Link],
    link: Link,
    relation: str,
    table: Table | None,
    fields: Sequence[Field],
    request: ReadRequest,
    context: Context,
) -> Stream:
    dialect, options = link.dialect, request.read.options
    wanted = selecting.wanted_fields(fields, request, str(table or "the query"))
    split = selecting.partition_field(fields, name) if (name := options.text("partition_column")) else None

    def carrier(field: Field, kind: DataType | None) -> Carrier:
        return dialect.carrier(field, dialect.quote(field.name), kind)

    where = "1 = 0" if request.only_columns else selecting.row_filter(dialect, wanted, request)
    at = selecting.named(fields, request.bounds.cursor) if request.bounds and not request.any_row else None
    if limit := link.begin_reading(fields[at] if at is not None and fields[at].type.name in MOMENTS else None):
        context.hold_back(limit)
    # A column's type must not depend on which rows a filter leaves.
    for _, field, declared in wanted if request.pushdown.predicate and not request.only_columns else ():
        if field.open and declared is None and (scale := dialect.scale(field, dialect.quote(field.name))):
            within = selecting.row_filter(dialect, wanted, request._replace(pushdown=Pushdown()))
            request = selecting.with_scale(request, field, link.rows(selecting.select(scale, relation, within))[0][0])
    links, tests = [link], [where]
    if split and (parts := options.integer("partitions") or 1) > 1 and not (request.any_row or request.only_columns):
        ends = link.rows(selecting.select(dialect.extremes(split, dialect.quote(split.name)), relation, where))[0]
        points = selecting.cuts(ends[0], ends[1], parts, split.type.name in RANGES) if all(ends) else []
        others = [open_link() for _ in points]
        if reason := others and link.share_snapshot(others, table):
            context.note(f"{request.entity} is read in one piece: {reason}")
        else:
            links += others
            tests = [joined("AND", [where, test]) for test in selecting.partition_tests(dialect, split, points)]
    carriers = [carrier(field, kind) for _, field, kind in wanted]
    size = min(request.batch_bytes // (2 * len(links)), _BATCH_BYTES)
    streams = [
        each.batches(selecting.select(selecting.sending(carriers), relation, test), carriers, size)
        for each, test in zip(links, tests, strict=True)
    ]
    renumbered = [each._replace(position=at) for at, each in enumerate(wanted)]
    return decoded(link, interleaved(streams, context), renumbered, carrier, request, context)


def _as_written(link: Link, sql: str, request: ReadRequest, context: Context) -> Stream:
    if request.only_columns:
        return Stream(pa.schema([]), iter(()))
    if (request.read.options.integer("partitions") or 1) > 1:
        context.note(f"{request.entity} is read in one piece: its query is not one SELECT")
    fields, batches = link.as_written(sql, min(request.batch_bytes, _BATCH_BYTES))
    if not fields:
        raise ConnectorError(Code.REFUSED_BY_DATABASE, "the statement returns no columns", "end it with a SELECT")
    wanted = selecting.wanted_fields(fields, request, "the result")
    return decoded(link, interleaved([batches], context), wanted, link.dialect.written_carrier, request, context)


def decoded(
    link: Link,
    batches: Iterator[Any],
    wanted: Sequence[Wanted],
    carrier: Callable[[Field, DataType | None], Carrier],
    request: ReadRequest,
    context: Context,
) -> Stream:
    first = next(batches)
    stream = Stream(first.schema, chain([first], batches))
    kinds = {each.position: each.declared for each in wanted}
    if unknown := [each for each in wanted if each.field.open and each.declared is None]:
        if limit := request.pushdown.limit:
            stream = stream._replace(batches=next(pieces(stream.batches, lambda: limit)))
        again, known = _spooled(stream, context), dict(request.known)
        surveys = ", ".join(link.dialect.survey(field, f"c{at}") for at, field, _ in unknown)
        (found,) = context.sql.rows(f"SELECT {surveys} FROM ({context.sql.receive(again()).sql})")
        for (at, field, _), survey in zip(unknown, found, strict=True):
            kinds[at] = link.dialect.inferred(field, survey, known.get(field.name))
        stream = again()
    carriers = {at: carrier(field, kinds[at]) for at, field, _ in wanted}
    columns = {at: Column(each.name, each.type) for at, each in carriers.items()}
    items = tuple(each.decode(f"c{at}", failing(columns[at])) for at, each in carriers.items())
    return stream._replace(columns=tuple(columns.values()), items=items)


def _spooled(stream: Stream, context: Context) -> Callable[[], Stream]:
    """Keeps the batches on disk, so that they can be read twice."""
    file = str(context.scratch())
    with pa.ipc.new_stream(file, stream.schema) as out:
        for batch in stream.batches:
            out.write_batch(batch)
    return lambda: Stream(stream.schema, iter(pa.ipc.open_stream(pa.OSFile(file))))


def interleaved(streams: Sequence[Iterator[Any]], context: Context) -> Iterator[Any]:
    """Each stream runs on a thread of its own, so that a driver that blocks cannot keep the node from stopping."""
    arrived: queue.Queue[Any] = queue.Queue(1)
    over = threading.Event()
    context.at_end(over.set)

    def put(item: object) -> None:
        while not over.is_set():
            with suppress(queue.Full):
                return arrived.put(item, timeout=_POLL)

    def pump(batches: Iterator[Any]) -> None:
        try:
            for batch in batches:
                put(batch)
            put(None)
        except BaseException as error:
            put(error)

    for batches in streams:
        threading.Thread(target=pump, args=(batches,), name="pz-reader", daemon=True).start()
    running = len(streams)
    while running:
        context.checkpoint()
        if over.is_set():
            raise Cancelled
        try:
            item = arrived.get(timeout=_POLL)
        except queue.Empty:
            continue
        if isinstance(item, BaseException):
            raise item
        if item is None:
            running -= 1
        else:
            yield item
