"""The sink. `prepare` spools the rows as JSON in a fixed order, and only `commit` sends any.

A receipt is a hash of the target and of the rows up to the last confirmed one. A retry skips those rows only if it
arrives at the same hash. A request's idempotency key comes from the write's token and the hash up to its last row.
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
from pz_connectors.http.client import Caller, Client
from pz_connectors.http.options import KEY
from pz_connectors.http.statuses import Situation
from pz_connectors.http.urls import joined
from pz_pure.codes import Code
from pz_pure.sqltext import literal


class Delivery:
    def __init__(self, client: Client, request: WriteRequest, context: Context) -> None:
        self._client, self._request, self._context = client, request, context
        self._options, self._merges = request.write.options, request.write.strategy == "merge"
        self._path, self._file = self._options.text("path") or "", context.scratch()
        self._target = sha256(joined(client.server.base_url, self._path).encode())
        self._hash, self._sent, self._offset = self._target.copy(), 0, 0

    def prepare(self, data: Query | Stream) -> int:
        query = self._context.sql.receive(data) if isinstance(data, Stream) else data
        lines = bodies.lines_sql(query, self._request.write.keys[0] if self._merges else None)
        settings = "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\x01', NEW_LINE '\\n', USE_TMP_FILE false"
        [(rows,)] = self._context.sql.rows(f"COPY ({lines}) TO {literal(str(self._file))} ({settings})")
        if self._request.confirmed:
            self._skip_confirmed()
        return int(rows)

    def _skip_confirmed(self) -> None:
        request, so_far = self._request, self._target.copy()
        with self._file.open("rb") as lines:
            for line in islice(lines, request.confirmed):
                so_far.update(line)
            if so_far.hexdigest() == request.receipt:
                self._hash, self._sent, self._offset = so_far, request.confirmed, lines.tell()
                return
        if not self._merges:
            message = (
                f"{request.confirmed} row(s) were appended already, but the target or those rows have changed since"
            )
            hint = "undo that, or retry with `--assume-not-committed SINK` (sends all) or `--assume-committed SINK`"
            raise ConnectorError(Code.COMMIT_IN_DOUBT, message, hint)

    def _requests(self, lines: BinaryIO) -> Iterator[tuple[list[bytes], Request]]:
        base, method = self._client.server.base_url, (self._options.text("method") or "").upper()
        size = 1 if self._merges else self._options.integer("rows_per_request") or 500
        while rows := list(islice(lines, size)):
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

    def _report(self) -> None:
        self._context.offer_token(self._hash.hexdigest())
        self._context.progress(self._sent)

    def commit(self) -> None:
        caller, header = (
            Caller(self._context.checkpoint, self._context.note, writes=True),
            self._options.text("idempotency_key_header"),
        )
        self._report()
        with self._file.open("rb") as lines:
            lines.seek(self._offset)
            for rows, request in self._requests(lines):
                self._hash.update(b"".join(rows))
                key = bodies.idempotency_key(self._request.token, self._hash.digest())
                keyed = request._replace(headers=(*request.headers, (header or "", key)))
                self._context.request(partial(self._client.send, keyed, Situation(), caller))
                self._sent += len(rows)
                self._report()

    def abort(self) -> None:
        self._file.unlink(missing_ok=True)
