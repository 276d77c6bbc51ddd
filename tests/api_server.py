"""A JSON API on loopback. It pages its tables in every style, takes writes, and misbehaves on cue."""

import threading
from contextlib import contextmanager, suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode

import yaml
from msgspec import json

from tests.support import BASE

DROP, HANG = object(), object()
ENCODER, DECODER = json.Encoder(decimal_format="number"), json.Decoder(float_hook=Decimal)


class Seen(NamedTuple):
    method: str
    target: str
    headers: object
    body: bytes
    port: int

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))


class Reply(NamedTuple):
    """`body` is JSON's value, bytes, or an iterator of chunks."""

    body: object = b""
    status: int = 200
    headers: dict = {}  # noqa: RUF012


def status(code, body=b"", **headers):
    return Reply(body, code, {name.replace("_", "-"): value for name, value in headers.items()})


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def serve(self):
        api = self.server.api
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(self.command, self.path, self.headers, body, self.client_address[1])
        with api.lock:
            api.seen.append(seen)
            cue = api.cues.pop(0) if api.cues else None
        reply = api.routes.get(seen.path, api.fallback) if cue is None else cue
        reply = reply(seen) if callable(reply) else reply
        if reply is HANG:
            api.closing.wait(60)
        self.close_connection = reply in (DROP, HANG)
        if not self.close_connection:
            self.send(*(reply if isinstance(reply, Reply) else Reply(reply)))

    def send(self, body, code, headers):
        body = ENCODER.encode(body) if isinstance(body, dict | list) else body
        framing = {"Content-Length": len(body)} if isinstance(body, bytes) else {"Connection": "close"}
        self.send_response_only(code)
        for name, value in {**framing, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in [body] if isinstance(body, bytes) else body:
            self.wfile.write(chunk)

    def handle(self):
        with suppress(OSError):
            super().handle()

    do_GET = do_POST = do_PUT = do_PATCH = serve


class Api:
    """Each request takes the next of `cues`, unless that is None; else the route of its path; else a table."""

    def __init__(self):
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.seen, self.cues, self.routes, self.tables, self.keys = [], [], {}, {}, set()
        self.cursor = "id"

    def fallback(self, seen):
        name, *key = map(unquote, seen.path[1:].split("/"))
        return self.page(seen, name) if seen.method == "GET" else self.write(seen, name, key)

    def page(self, seen, name):
        """`after` and `upto` bound the cursor. The answer has a token, a link and a Link header for the next page."""
        if name not in self.tables:
            return status(404)
        query, rows = seen.query, self.tables[name]
        for bound, keeps in (("after", lambda a, b: a > b), ("upto", lambda a, b: a <= b)):
            if bound in query:
                rows = [r for r in rows if (v := r[self.cursor]) is None or keeps(v, type(v)(query[bound]))]
        size = int(query.get("limit", 2))
        start = (int(query["page"]) - 1) * size if "page" in query else int(query.get("offset", 0))
        more = start + size < len(rows)
        link = f"?{urlencode({**query, 'offset': start + size})}" if more else None
        headers = {"Link": f'</x>; rel="prev", <{link}>; rel="next"', "X-Next": start + size} if more else {}
        return Reply(
            {"data": rows[start : start + size], "token": start + size if more else None, "next": link}, 200, headers
        )

    def write(self, seen, name, key):
        """A request whose idempotency key is known changes nothing."""
        with self.lock:
            if seen.headers["Idempotency-Key"] not in self.keys:
                self.keys.add(seen.headers["Idempotency-Key"])
                lines = "ndjson" in seen.headers["Content-Type"] or key
                rows = list(map(DECODER.decode, seen.body.splitlines())) if lines else DECODER.decode(seen.body)
                kept = [row for row in self.tables.get(name, []) if not key or str(row["id"]) != key[0]]
                self.tables[name] = kept + rows
        return status(201)

    def connect(self, project, read=None, write=None, **options):
        """Declares the connection `api` with the entity `e`, and a pipeline `t` that selects it."""
        sides = {"read": {"path": "/e", "items": "/data", **read}} if read is not None else {}
        sides |= {"write": write} if write else {}
        sides = {side: {k: v for k, v in own.items() if v is not None} for side, own in sides.items()}
        own = {"connector": "http", "base_url": self.url, "retry": {"base_delay": "1ms"}, **options}
        text = yaml.safe_dump({"api": {**own, "entities": {"e": sides}}}, sort_keys=False)
        project.write({"connections.yml": BASE["connections.yml"] + text})
        if read is not None and not (project / "pipelines/t.sql").exists():
            into = "INSERT INTO {{ sink('lake', 'o', duplicates: 'accept') }}\n"
            stateful = "sync" in read or "delta_pointer" in read
            project.write({"pipelines/t.sql": into * stateful + "select * from {{ source('api', 'e') }}"})
        return project

    def asked(self, name):
        return [seen.query.get(name) for seen in self.seen]


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as server:
        server.request_queue_size, server.block_on_close, server.api = 64, False, Api()
        server.server_bind()
        server.server_activate()
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.api.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.api
        finally:
            server.api.closing.set()
            server.shutdown()
