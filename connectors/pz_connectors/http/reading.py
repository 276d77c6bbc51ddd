"""A read: crawl into a spool, check what the crawl proves, and hand DuckDB a scan of the records."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from pathlib import Path

from msgspec import Raw

from pz_connectors.abi import ConnectorError, Context, Limit, ReadRequest, Scan, SqlError
from pz_connectors.http import columns, moments
from pz_connectors.http.bindings import BINDING, BOUNDS, Filling, Fillings, escaped, filling
from pz_connectors.http.client import Client, Refused
from pz_connectors.http.columns import Source
from pz_connectors.http.crawl import Crawl, Shifted
from pz_connectors.http.documents import Document, scalar_of
from pz_connectors.http.reads import raw_columns, reading_of
from pz_connectors.http.sieve import Sieve
from pz_connectors.http.spool import Spool
from pz_connectors.http.stopping import Brake
from pz_connectors.http.survey import Survey
from pz_pure.codes import Code
from pz_pure.columns.lenient import as_null
from pz_pure.columns.types import Column, header_key, select_nulls
from pz_pure.problems import listed
from pz_pure.run.landing import missing_columns
from pz_pure.sqltext import fold, literal
from pz_pure.state.marks import Mark, cursor_type_of

_STALE = (400, 404, 410, 422)
"""Statuses with which an API may refuse a page token that has expired."""


def _now() -> Mark:
    return Mark("timestamp", f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}")


def _second_of(moment: str) -> Mark:
    """An API that counts whole seconds gives this time to a change just after the moment."""
    return Mark("timestamp", f"{moment[:19]}.000000")


class Read:
    def __init__(self, client: Client, request: ReadRequest, context: Context) -> None:
        self._client, self._request, self._context = client, request, context
        self._options, self._name = request.read.options, request.entity
        self._reading = reading_of(self._options, request.read.contract, [])
        self._columns = request.read.contract or raw_columns(self._options)
        cursor = fold(request.bounds.cursor) if request.bounds else None
        self._cursor = next((column for column in self._columns if fold(column.name) == cursor), None)
        self._tolerant = request.read.max_rejects is not None
        self._misshapen: dict[tuple[str, ...] | None, str] = {}
        """The lists of keys whose records are rejected, each with the reason."""

    def scan(self) -> Scan:
        request, reading = self._request, self._reading
        needed = request.pushdown.needed([column.name for column in self._columns])
        wanted = tuple(column for column in self._columns if column.name in needed)
        nothing, values = Scan(f"{select_nulls(wanted)} LIMIT 0", wanted), self._values()
        paths = [endpoint.template.path for endpoint in reading.endpoints]
        if self._has_no_room() or (request.only_columns and set(BINDING.findall(" ".join(paths))) & set(BOUNDS)):
            return nothing
        if request.only_columns:
            self._reading = reading.sampled()
        crawl, spool, survey = self._crawled(values)
        spool.forget()
        lines, unit = columns.lines_sql(spool.files, spool.longest), self._options.text("epoch_unit")
        spooled = columns.Spooled(lines, self._name, unit, survey.long_numbers, self._tolerant)
        keys = self._keys(survey.shapes, crawl.sliced) if spool.rows else []
        if self._cursor:
            ordering = [self._source(self._cursor, keys)]
            cursors = Sieve(spooled, ordering, {}).passed if self._tolerant else spooled.select(ordering, careful=True)
            if crawl.stop and crawl.stop != "capped":
                self._check_order(cursors, self._cursor, crawl.stop == "at_watermark")
            elif (crawl.filled > 1 or (reading.each and spool.rows)) and self._timed and not self._ordered:
                self._mind_changes(cursors)
        self._conclude(crawl, spool)
        if not spool.rows:
            return nothing
        sources = [self._source(column, keys) for column in wanted]

        def sifted() -> Scan:
            sieve = Sieve(spooled, sources, self._misshapen)
            self._context.set_aside(partial(sieve.rejects, request.bounds, request.read.max_rejects or 0))
            return Scan(sieve.passed, wanted, guarded=True)

        def careful(error: SqlError) -> Scan:
            if columns.NOT_PLAIN not in str(error):
                raise error
            if self._tolerant:
                return sifted()
            return Scan(spooled.select(sources, careful=True), wanted, guarded=True)

        if self._misshapen:
            return sifted()
        return Scan(spooled.select(sources, careful=False), wanted, guarded=True, otherwise=careful)

    def _has_no_room(self) -> bool:
        """An API may refuse a window that ends before it starts."""
        bounds = self._request.bounds
        return bool(bounds and bounds.lower and bounds.upper and bounds.lower.mark.value > bounds.upper.mark.value)

    def _values(self) -> Fillings:
        request, values = self._request, dict[str, Filling | None].fromkeys(BOUNDS)
        values["run_date"] = filling(moments.run_date(self._started, *self._reading.run_date))
        if request.bounds and self._cursor:
            kind, (lower, upper) = self._cursor.type, (request.bounds.lower, request.bounds.upper)
            form = self._reading.form or moments.Format(moments.NAMED["date" if kind.name == "DATE" else "iso8601"])
            scale, includes = (
                int(kind.params[1]) if kind.name == "DECIMAL" else 0,
                self._options.flag("watermark_inclusive"),
            )
            values["watermark"] = lower and filling(*moments.lower_bound(lower, form, scale, includes))
            is_range = not request.bounds.nulls
            values["window_upper"] = upper and filling(*moments.upper_bound(upper, form, scale, is_range))
        return values

    @property
    def _started(self) -> Mark:
        return self._request.started or _now()

    @property
    def _timed(self) -> bool:
        return self._cursor is None or cursor_type_of(self._cursor.type) in ("date", "timestamp")

    @property
    def _ordered(self) -> bool:
        return bool(self._options.text("cursor_order")) and not self._reading.each

    def _spool(self, values: Fillings, survey: Survey) -> Spool:
        """Old pages beside new ones could hide a change behind the watermark, unless order or time rules that out."""
        used = {name: value for name, value in values.items() if name in self._reading.names}
        identity = sha256(repr((used, self._request.bounds and self._request.bounds.upper)).encode()).hexdigest()
        surveyed = survey.add if self._options.text("cursor") or not self._reading.raw else lambda *_: None
        if self._request.spool is None or not (self._timed or self._ordered):
            return Spool(lambda _: self._context.scratch(), identity, self._started.text, surveyed)
        (folder := Path(self._request.spool)).mkdir(parents=True, exist_ok=True)
        return Spool(folder.joinpath, identity, self._started.text, surveyed)

    def _crawled(self, values: Fillings) -> tuple[Crawl, Spool, Survey]:
        request = self._request
        ascending, stops = self._options.text("cursor_order") == "asc", self._options.flag("stop_at_watermark")
        brake = Brake(self._reading.endpoint.max_pages, request.bounds, request.watermark, ascending, stops)
        with Survey(self._context) as survey, closing(self._spool(values, survey)) as spool:
            cursors = partial(self._cursors, survey)
            crawl = Crawl(self._client, self._reading, spool, self._context, cursors, request.pushdown.limit)
            if spool.earlier:
                self._context.note(f"{self._name} resumes after {len(spool.earlier)} page(s) and {spool.rows} row(s)")
            try:
                crawl.run(values, brake, request.token)
                return crawl, spool, survey
            except Shifted:
                cause = "its pages have changed"
            except Refused as error:
                if not (error.status in _STALE and spool.earlier and not crawl.fetched):
                    raise
                cause = "the API refused to go on from there"
            except (ConnectorError, SqlError) as error:
                if isinstance(error, SqlError) or error.error.code is not Code.NO_CONNECTION:
                    spool.forget()  # The fault may be in a page that it holds.
                raise
        spool.forget()
        self._context.note(f"{self._name} starts again, since {cause}")
        return self._crawled(values)

    def _cursors(self, survey: Survey, records: Sequence[Raw]) -> tuple[str | None, str | None]:
        column = self._cursor
        assert column

        def nearest(some: Iterable[Raw]) -> str:
            for record in map(Document, some):
                keys = (escaped(key) for key in record.names() if header_key(key) == header_key(column.name))
                pointer = self._reading.pointers.get(column.name) or next(keys, None)
                value = pointer and record.at(pointer)
                if value and (own := scalar_of(bytes(value).decode())) and own.text:
                    return literal(own.text)
            return "NULL"

        fail, unit = columns.misfit(column, literal(self._name)), self._options.text("epoch_unit")
        if self._tolerant:
            fail = as_null
        ends = f"(VALUES ({nearest(records)}::VARCHAR), ({nearest(reversed(records))})) t(c)"
        (first,), (last,) = survey.rows(f"SELECT ({columns.scalar_sql('c', column, unit, fail)})::VARCHAR FROM {ends}")
        return first, last

    def _by_key(self, column: Column) -> bool:
        reading = self._reading
        fields = reading.each.fields if reading.each else {}
        own = reading.raw and column.name != self._options.text("cursor")
        return not (own or column.name in reading.pointers or header_key(column.name) in fields)

    def _keys(self, shapes: Collection[tuple[str, ...] | None], sliced: bool) -> list[str]:
        names, keys = [column.name for column in self._columns if self._by_key(column)], dict[str, None]()
        for shape in shapes:
            own = shape or ()
            if shape is None and not self._reading.raw:
                hint = "point `items` at the records, or remove `columns`"
                if not (self._tolerant and len(shapes) > 1):
                    raise ConnectorError(Code.BAD_RESPONSE, f"a record of {self._name} is not an object", hint)
                self._misshapen[shape] = "the record is not an object"
            folded = [header_key(key) for key in own]
            for name in names:
                if own.count(name) > 1 or (name not in own and folded.count(header_key(name)) > 1):
                    message = f"a record of {self._name} has two keys for column '{name}'"
                    if not self._tolerant:
                        raise ConnectorError(Code.BAD_RESPONSE, message, "give the column a `pointer`")
                    self._misshapen[shape] = f"the record has two keys for column '{name}'"
            keys |= dict.fromkeys(own)
        if error := missing_columns(names, list(keys), self._name):
            request = self._request
            if not (sliced or request.token or request.only_columns or (request.bounds and request.bounds.lower)):
                hint = (
                    f"{error.hint}; a column with a `pointer` may be absent"
                    if not self._reading.raw
                    else "set `cursor_pointer`"
                )
                raise ConnectorError(error.code, self._client.excerpt(error.message), hint)
            self._context.note(f"{error.message}; its rows get NULL", "warning")
        return list(keys)

    def _source(self, column: Column, keys: Sequence[str]) -> Source:
        name, reading = column.name, self._reading
        if name in reading.pointers:
            return Source(column, (literal(columns.RECORD + reading.pointers[name]),))
        if self._by_key(column):
            others = {own.name for own in self._columns} - {name}
            spellings = sorted(
                (key for key in keys if header_key(key) == header_key(name) and key not in others),
                key=lambda key: key != name,
            )
            return Source(column, tuple(literal(columns.RECORD + escaped(key)) for key in spellings))
        if reading.each and header_key(name) in reading.each.fields and not (reading.raw and name == "payload"):
            return Source(column, (literal(f"{columns.ITEM}/{header_key(name)}"),))
        return Source(column, (), own=True)

    def _conclude(self, crawl: Crawl, spool: Spool) -> None:
        context, name = self._context, self._name
        for option in sorted(crawl.capped | ({"max_pages"} if crawl.stop == "capped" else set())):
            context.note(f"{name} stopped at {option}, and the API may have more")
        if crawl.passed_over:
            context.note(
                f"{name} skipped {len(crawl.passed_over)} request(s) that got {listed(sorted(set(crawl.passed_over)))}"
            )
        if crawl.stop == "cut" and crawl.brake.last:
            context.hold_back(Limit(crawl.brake.last, "it reached max_pages", cut=True))
        elif spool.earlier and self._cursor:
            context.hold_back(Limit(_second_of(spool.started), "its first pages are from an earlier attempt"))
        if crawl.sliced and (bounds := self._request.bounds) and (bounds.lower or bounds.upper):
            context.note(f"{name} shows only those of its first {spool.rows} records that are in its window", "warning")
        if self._reading.delta_pointer is None or self._request.only_columns or crawl.sliced:
            return
        if crawl.delta is None:
            context.note(
                f"{name} gave no link at '{self._reading.delta_pointer}', so the next run reads the same rows",
                "warning",
            )
        elif self._client.is_clean(crawl.delta):
            context.offer_token(crawl.delta)
        else:
            message = f"the delta link of {name} has a credential inside it, so it cannot be stored"
            raise ConnectorError(Code.FOREIGN_URL, message, "read with a cursor instead")

    def _mind_changes(self, cursors: str) -> None:
        """If a late page shows a change made during the crawl, an early page may have missed an older one."""
        if self._context.sql.rows(columns.any_between_sql(cursors, self._started, _now())):
            self._context.hold_back(Limit(_second_of(self._started.text), "rows changed while its pages were read"))

    def _check_order(self, cursors: str, cursor: Column, descending: bool) -> None:
        for before, after in self._context.sql.rows(columns.disorder_sql(cursors, descending)):
            option, way = ("stop_at_watermark", "rises") if descending else ("max_pages", "falls")
            message = f"{option} stopped {self._name} early, but '{cursor.name}' {way} from {before} to {after}"
            raise ConnectorError(Code.OUT_OF_ORDER, message, f"have the API sort by it, or remove `{option}`")
