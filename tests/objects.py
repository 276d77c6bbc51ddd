"""Buckets on the test servers, seen through clients of their own, and a relay that counts and misbehaves on cue."""

import http.client
import io
import json
import re
import threading
import uuid
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pyarrow.parquet as pq

from tests.servers import ACCOUNT, ACCOUNT_KEY

SECRET_KEY = "s3cr3t/k+y=of-the-tests"


class Handler(BaseHTTPRequestHandler):
    """Passes each request, with its body, to the server's `answer`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.answer(self)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def reply(self, status, headers=(), body=b""):
        self.send_response_only(status)
        kept = {k.lower(): v for k, v in dict(headers).items() if k.lower() not in ("connection", "transfer-encoding")}
        for name, value in {"content-length": str(len(body)), **kept}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(answer, tls=None):
    """Yields the port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer, server.handle_error = answer, lambda *_: None
        server.socket.listen(64)
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class Seen(NamedTuple):
    line: str
    headers: dict
    sent: int


class Relay:
    def __init__(self, upstream):
        self.upstream, self.seen, self._cues, self._lock = upstream, [], [], threading.Lock()

    def cue(self, pattern, action, times=1, after=0):
        """`action` takes a request whose line matches. Unless it returns true, the request then goes on as usual."""
        self._cues.append([pattern, action, -after, times])

    def calm(self):
        self._cues.clear()

    def count(self, pattern):
        return sum(bool(re.search(pattern, each.line)) for each in self.seen)

    def forward(self, request):
        with closing(http.client.HTTPConnection("127.0.0.1", self.upstream, timeout=60)) as connection:
            headers = {name: value for name, value in request.headers.items() if name != "Expect"}
            connection.request(request.command, request.path, request.body or None, headers)
            reply = connection.getresponse()
            return reply.status, dict(reply.getheaders()), reply.read()

    def __call__(self, request):
        line, action = f"{request.command} {request.path}", None
        with self._lock:
            for cue in (cue for cue in self._cues if re.search(cue[0], line)):
                cue[2] += 1
                action = action or (0 < cue[2] <= cue[3] and cue[1])
        if not (action and action(request)):
            status, headers, body = self.forward(request)
            self.seen.append(Seen(line, dict(request.headers), len(body)))
            request.reply(status, headers, body)


def refuse(status, code, message="no", headers=()):
    def action(request):
        body = f"<?xml version='1.0'?><Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
        request.reply(status, {"x-ms-error-code": code, "content-type": "application/xml", **dict(headers)}, body)
        return True

    return action


def hang_up(request):
    request.close_connection = True
    return True


class Store:
    def __init__(self, port):
        self.port, self.name = port, f"b{uuid.uuid4().hex[:12]}"

    def yaml(self, name="far", **more):
        options = {"connector": self.connector, **self.options, "retry": {"base_delay": "1ms"}, **more}
        return f"{name}: {json.dumps({key: value for key, value in options.items() if value is not None})}\n"

    def write(self, files):
        for key, data in files.items():
            self.put(key, data.encode() if isinstance(data, str) else data)
        return self

    def table(self, key):
        return pq.read_table(io.BytesIO(self.get(key)))


class S3(Store):
    connector, scheme, place = "s3", "s3", {}
    PART, COMPLETE, LIST = r"^PUT .*partNumber=", r"^POST .*uploadId=", r"^GET .*list-type=2"
    BUSY, DENIED, STRANGER = (503, "SlowDown"), (403, "AccessDenied"), (403, "InvalidAccessKeyId")

    def __init__(self, port):
        import botocore.session

        super().__init__(port)
        self.client = botocore.session.Session().create_client(
            "s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", aws_access_key_id="a", aws_secret_access_key="b"
        )

    def create(self):
        self.client.create_bucket(Bucket=self.name)
        return self

    @property
    def options(self):
        keys = {"access_key": "AKIAOFTHETESTS", "secret_key": SECRET_KEY, "region": "us-east-1"}
        return {"root": self.name, "endpoint": f"127.0.0.1:{self.port}", "use_ssl": False, "url_style": "path", **keys}

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def names(self):
        return [each["Key"] for each in self.client.list_objects_v2(Bucket=self.name).get("Contents", ())]

    def uploads(self):
        return [each["Key"] for each in self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", ())]


class Azure(Store):
    connector, scheme = "azureblob", "az"
    PART, COMPLETE, LIST = r"^PUT .*comp=block&", r"^PUT .*comp=blocklist", r"^GET .*comp=list"
    BUSY, DENIED = (503, "ServerBusy"), (403, "AuthorizationPermissionMismatch")
    STRANGER = 403, "AuthenticationFailed"

    def __init__(self, port, certificate=None):
        from azure.storage.blob import ContainerClient

        super().__init__(port)
        self.host, self.place = "https://localhost" if certificate else "http://127.0.0.1", {"container": self.name}
        key, trust = {"account_name": ACCOUNT, "account_key": ACCOUNT_KEY}, str(certificate or "") or True
        self.client = ContainerClient(self.options["endpoint"], self.name, key, connection_verify=trust)

    def create(self):
        self.client.create_container()
        return self

    @property
    def options(self):
        endpoint = f"{self.host}:{self.port}/{ACCOUNT}"
        return {"auth": "account_key", "account_name": ACCOUNT, "account_key": ACCOUNT_KEY, "endpoint": endpoint}

    def put(self, key, data):
        self.client.upload_blob(key, data, overwrite=True)

    def get(self, key):
        return self.client.download_blob(key).readall()

    def delete(self, key):
        self.client.delete_blob(key)

    def names(self):
        return list(self.client.list_blob_names())

    def uploads(self):
        return sorted({blob.name for blob in self.client.list_blobs(include=["uncommittedblobs"])} - {*self.names()})


def relayed(store):
    """Yields the store, with pz's requests going through `store.relay`."""
    store.relay = Relay(store.port)
    with serving(store.relay) as store.port:
        yield store.create()
    with suppress(Exception):
        for key in store.names():
            store.delete(key)
