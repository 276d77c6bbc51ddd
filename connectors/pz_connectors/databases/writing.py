"""Carries out a write's script."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from pz_connectors.abi import ConnectorError, Context, Query, Stream, WriteRequest
from pz_connectors.databases import applying, fitting
from pz_connectors.databases.dialect import Target
from pz_connectors.databases.link import Link
from pz_connectors.databases.options import Table, table_of
from pz_pure.codes import Code
from pz_pure.problems import listed
from pz_pure.run.checks import cell

_BATCH_BYTES = 4 * 2**20
_CREATING_SCHEMA = threading.Lock()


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
        pairs = fitting.paired(data.columns, table, target, write)
        survey = fitting.survey_sql(dialect, pairs, write, data.sql)
        fits = fitting.fitted(dialect, pairs, write, context.sql.rows(survey)[0] if survey else None)
        applying.check_names(dialect, table, fits)
        if target:
            self._check_safe(link, table, target)
        elif (create := dialect.create_schema(table.schema)) is not None:
            with _CREATING_SCHEMA:
                link.run(*([] if link.rows(dialect.has_schema(table.schema)) else [create]))
        script = self._script = applying.script(dialect, table, target, fits, write, request.token)
        sql = fitting.converting(dialect, fits, table, data.sql, request.redacted)
        with context.export(Query(sql, context.sql.columns(sql)), min(request.batch_bytes, _BATCH_BYTES)) as stream:
            link.run(*script.before)
            rows = link.load(script.into, [fit.field for fit in fits], stream, context.scratch)
        for key in (key for test in script.folded_keys for key in link.rows(test)):
            shown = ", ".join(cell(name, value, request.redacted) for name, value in zip(write.keys, key, strict=True))
            message = f"{table} takes the key {shown} for another that is spelled differently"
            hint = "spell the keys alike in the pipeline, or give the column a binary collation; nothing was written"
            raise ConnectorError(Code.FOLDED_KEYS, message, hint)
        link.run(*script.after)
        if write.strategy == "append" and (receipt := link.receipt()):
            context.offer_token(receipt)
        for fit in (fit for fit in fits if fit.change and target):
            context.note(
                f"{table}: {'adding' if fit.change == 'add' else 'widening'} {fit.field.name} as {fit.field.native}"
            )
        return rows

    def _check_safe(self, link: Link, table: Table, target: Target) -> None:
        if target.unsafe:
            raise ConnectorError(Code.UNSAFE_TARGET, f"a write to {table} cannot be rolled back", target.unsafe)
        cascades = link.dialect.cascades(table) if self._request.write.strategy == "replace" else None
        if others := [name for (name,) in link.rows(cascades)] if cascades else []:
            message = f"replacing {table} would change {listed(sorted(others))}, through a cascading foreign key"
            raise ConnectorError(
                Code.UNSAFE_TARGET, message, "use `strategy: merge`, or drop the key's ON DELETE action"
            )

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
