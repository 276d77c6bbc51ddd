"""The sink. `prepare` spools the rows as JSON in a fixed order, and only `commit` sends any.

A receipt is a hash of the target and of the rows up to the last confirmed one. A retry skips those rows only if it
arrives at the same hash. A request's idempotency key comes from the write's token and the hash up to its last row.

While an append's request has no answer, the receipt also holds its row count and key. A retry must repeat just that
request, since the server would not recognise the same rows in any other.
"""

from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from itertools import islice
from typing import BinaryIO
from urllib.parse import quote

from pz_connectors.abi import ConnectorError, Context, Query, Stream, WriteRequest
from pz_connectors.http import bodies
from pz_connectors.http.bindings import JSON_TYPE, Request
from pz_connectors.http.client import Caller, Client, Refused
from pz_connectors.http.options import KEY
from pz_connectors.http.statuses import Situation
from pz_connectors.http.transport import Unreached
from pz_connectors.http.urls import joined
from pz_pure.codes import Code
from pz_pure.sqltext import literal

_GATEWAY_GAVE_UP = (502, 504)


def _may_have_arrived(error: ConnectorError) -> bool:
    if isinstance(error, Refused):
        return error.status in _GATEWAY_GAVE_UP
    return error.error.code is Code.NO_CONNECTION and not isinstance(error, Unreached)


def _changed_since(rows: str) -> ConnectorError:
    hint = "undo that, or retry with `--assume-not-committed SINK` (sends all) or `--assume-committed SINK`"
    return ConnectorError(Code.COMMIT_IN_DOUBT, f"{rows}, but the target or those rows have changed since", hint)


class Delivery:
    def __init__(self, client: Client, request: WriteRequest, context: Context) -> None:
        self._client, self._request, self._context = client, request, context
        self._options, self._merges = request.write.options, request.write.strategy == "merge"
        self._path, self._file = self._options.text("path") or "", context.scratch()
        self._target = sha256(joined(client.server.base_url, self._path).encode())
        self._hash, self._sent, self._offset = self._target.copy(), 0, 0
        self._in_doubt = 0
        """The rows after the confirmed ones that the server may have taken."""

    def prepare(self, data: Query | Stream) -> int:
        query = self._context.sql.receive(data) if isinstance(data, Stream) else data
        lines = bodies.lines_sql(query, self._request.write.keys[0] if self._merges else None)
        settings = "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\x01', NEW_LINE '\\n', USE_TMP_FILE false"
        [(rows,)] = self._context.sql.rows(f"COPY ({lines}) TO {literal(str(self._file))} ({settings})")
        confirmed, *unanswered = (self._request.receipt or "").split() or [""]
        if self._request.confirmed:
            self._skip_confirmed(confirmed)
        if unanswered and not self._merges:
            self._find_unanswered(int(unanswered[0]), unanswered[1])
        return int(rows)

    def _skip_confirmed(self, receipt: str) -> None:
        request, so_far = self._request, self._target.copy()
        with self._file.open("rb") as lines:
            for line in islice(lines, request.confirmed):
                so_far.update(line)
            if so_far.hexdigest() == receipt:
                self._hash, self._sent, self._offset = so_far, request.confirmed, lines.tell()
                return
        if not self._merges:
            raise _changed_since(f"{request.confirmed} row(s) were appended already")

    def _find_unanswered(self, rows: int, key: str) -> None:
        with self._file.open("rb") as lines:
            lines.seek(self._offset)
            if self._key(b"".join(islice(lines, rows))) != key:
                raise _changed_since(f"a request with {rows} row(s) got no answer and may have been appended")
        self._in_doubt = rows

    def _key(self, next_rows: bytes) -> str:
        (so_far := self._hash.copy()).update(next_rows)
        return bodies.idempotency_key(self._request.token, so_far.digest())

    def _requests(self, lines: BinaryIO) -> Iterator[tuple[list[bytes], Request]]:
        base, method = self._client.server.base_url, (self._options.text("method") or "").upper()
        size = 1 if self._merges else self._options.integer("rows_per_request") or 500
        while rows := list(islice(lines, self._in_doubt or size)):
            path, kind = self._path, JSON_TYPE
            if self._merges:
                key, body = bodies.keyed(rows[0])
                path = path.replace(KEY, quote(key, safe=""))
            elif self._options.text("body_format") == "ndjson":
                body, kind = b"".join(rows), "application/x-ndjson"
            else:
                body = b"[" + b"".join(rows)[:-1].replace(b"\n", b",") + b"]"
            yield (
                rows,
                Request(
                    method or ("PUT" if self._merges else "POST"), joined(base, path), body, (("Content-Type", kind),)
                ),
            )

    def _report(self, unanswered: str = "") -> None:
        self._context.offer_token(f"{self._hash.hexdigest()} {unanswered}".strip())
        self._context.progress(self._sent)

    def _send(self, request: Request, rows: int) -> None:
        context, alias = self._context, self._path if self._request.redacted else None
        try:
            self._client.send(
                request,
                Situation(),
                Caller(context.checkpoint, context.note, writes=True, alias=alias, transferred=context.transferred),
            )
        except ConnectorError as error:
            self._in_doubt = rows if _may_have_arrived(error) else self._in_doubt
            raise

    def commit(self) -> None:
        header = self._options.text("idempotency_key_header") or ""
        with self._file.open("rb") as lines:
            lines.seek(self._offset)
            for rows, request in self._requests(lines):
                key = self._key(text := b"".join(rows))
                self._report("" if self._merges else f"{len(rows)} {key}")
                keyed = request._replace(headers=(*request.headers, (header, key)))
                try:
                    self._context.request(partial(self._send, keyed, len(rows)))
                except ConnectorError:
                    if not self._in_doubt:
                        self._report()
                    raise
                self._hash.update(text)
                self._sent, self._in_doubt = self._sent + len(rows), 0
        self._report()

    def abort(self) -> None:
        self._file.unlink(missing_ok=True)
