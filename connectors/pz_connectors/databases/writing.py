"""Carries out a write's script."""

import re
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress

from pz_connectors.abi import Cancelled, ConnectorError, Context, Query, Stream, WriteRequest
from pz_connectors.databases import applying, fitting
from pz_connectors.databases.fields import Target
from pz_connectors.databases.link import Link
from pz_connectors.databases.options import Table, table_of
from pz_connectors.databases.staged import Provided, Veto
from pz_pure.codes import Code
from pz_pure.problems import listed
from pz_pure.run.checks import cell

_BATCH_BYTES = 4 * 2**20
_CREATING_SCHEMA = threading.Lock()


def _explained(error: ConnectorError, request: WriteRequest, names: Sequence[str]) -> ConnectorError:
    """A server's message may quote any value of a row."""
    code, message, hint = error.error
    if code is not Code.REFUSED_BY_DATABASE:
        return error
    if request.redacted:
        message = re.sub(
            r"""(['"])(.*?)\1(?!\w)""", lambda quoted: quoted[0] if quoted[2] in names else "'•••'", message
        )
    if request.write.strategy == "replace" and "foreign key" in message.lower():
        hint = "a replace deletes every row first, so use `strategy: merge` on a table that others refer to"
    elif request.write.on_delete and re.search("foreign key|unique|duplicate", message, re.IGNORECASE):
        hint = "pz applies each table's changes at once and on their own, so drop that constraint in the target"
    return ConnectorError(code, message, hint, error.transient)


class TableWrite:
    """`briefly` opens a link that works even after the node was interrupted."""

    def __init__(
        self,
        open_link: Callable[[], Link],
        briefly: Callable[[], AbstractContextManager[Link]],
        request: WriteRequest,
        context: Context,
    ) -> None:
        self._open_link, self._briefly, self._request, self._context = open_link, briefly, request, context
        self._link: Link | None = None
        self._script: applying.Script | None = None

    def prepare(self, data: Query | Stream) -> int:
        assert isinstance(data, Query)
        request, context, write = self._request, self._context, self._request.write
        link = self._link = self._open_link()
        dialect = link.dialect
        table = table_of(request.entity, dialect.default_schema)
        target = link.target(table)
        if target is None and request.only_changes:
            message = f"there is no table {table} to apply the changes to"
            raise ConnectorError(Code.NO_SUCH_TABLE, message, "run with --full-refresh, which fills it from a snapshot")
        pairs = fitting.paired(data.columns, table, target, write)
        survey = fitting.survey_sql(dialect, pairs, write, data.sql)
        if request.early and (survey or not self._leaves_no_trace(link, table, target, pairs)):
            raise Cancelled
        fits = fitting.fitted(dialect, pairs, write, context.sql.rows(survey)[0] if survey else None)
        applying.check_names(dialect, table, fits)
        if target:
            self._check_safe(link, table, target)
        elif (create := dialect.create_schema(table.schema)) is not None:
            with _CREATING_SCHEMA:
                link.run(*([] if link.rows(dialect.has_schema(table.schema)) else [create]))
        self._script = applying.script(dialect, table, target, fits, request)
        for _, field, change in (fit for fit in fits if fit.change and target):
            context.note(f"{table}: {'adding' if change == 'add' else 'widening'} {field.name} as {field.native}")
        try:
            rows = sum(self._take(step, link, table, data) for step in self._script.steps)
        except ConnectorError as error:
            raise _explained(error, request, [*table, *(fit.field.name for fit in fits)]) from None
        if write.strategy == "append" and (receipt := link.receipt()):
            context.offer_token(receipt)
        return rows

    def _leaves_no_trace(self, link: Link, table: Table, target: Target | None, pairs: fitting.Paired) -> bool:
        """A new schema outlasts an abort, and altering or truncating a table blocks its readers. Triggers and foreign
        keys reach other tables. A statement's time limit would count the wait for the source."""
        if link.purpose.options.integer("command_timeout_seconds") or self._request.write.options.flag("truncate"):
            return False
        if target is None:
            return bool(link.rows(link.dialect.has_schema(table.schema)))
        plain = target.takes_bulk and all(field for _, field in pairs)
        return plain and not link.rows(link.dialect.entanglements(table))

    def is_open(self) -> bool:
        with suppress(ConnectorError):
            return bool(self._link and self._link.rows("SELECT 1"))
        return False

    def _take(self, step: applying.Step, link: Link, table: Table, data: Query) -> int:
        """Returns how many of the data's rows it loaded."""
        request, context = self._request, self._context
        if isinstance(step, str):
            link.run(step)
        elif isinstance(step, Provided):
            link.run(*(step.statements if link.rows(step.sql) else ()))
        elif isinstance(step, Veto):
            for row in link.rows(step.sql):
                shown = ", ".join(
                    cell(name, value, request.redacted) for name, value in zip(step.names, row, strict=True)
                )
                raise ConnectorError(step.code, f"{table} {step.cause}: {shown}", step.hint)
        else:
            keys = request.removal.keys if step.removals and request.removal else None
            sql = fitting.converting(link.dialect, step.fits, table, (keys or data).sql, request.redacted, bool(keys))
            with context.export(Query(sql, context.sql.columns(sql)), min(request.batch_bytes, _BATCH_BYTES)) as stream:
                rows = link.load(step.into, [fit.field for fit in step.fits], stream, context.scratch)
            return 0 if keys else rows
        return 0

    def _check_safe(self, link: Link, table: Table, target: Target) -> None:
        if target.unsafe:
            raise ConnectorError(Code.UNSAFE_TARGET, f"a write to {table} might not roll back", target.unsafe)
        write = self._request.write
        if write.strategy != "replace" and write.on_delete != "delete":
            return
        instead = "use `strategy: merge`" if write.strategy == "replace" else "use `on_delete: soft`"
        if target.hides_rows:
            message = f"row security would keep rows of {table} from being deleted"
            raise ConnectorError(Code.UNSAFE_TARGET, message, "use a role that sees all rows")
        cascades = link.dialect.cascades(table)
        if others := [name for (name,) in link.rows(cascades)] if cascades else []:
            message = f"deleting from {table} would change {listed(sorted(others))}, by a cascade or inheritance"
            raise ConnectorError(Code.UNSAFE_TARGET, message, f"{instead}, or drop what links them")

    def commit(self) -> None:
        assert self._link and self._script
        self._link.run(*self._script.commit)
        self._link.end()

    def abort(self) -> None:
        if self._link:
            self._link.end()
        if self._script and self._script.leftover:
            with suppress(ConnectorError), self._briefly() as link:  # The next write of the table drops it too.
                link.run(f"DROP TABLE IF EXISTS {link.dialect.table(self._script.leftover)}")
