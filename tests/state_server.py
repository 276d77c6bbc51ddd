"""A small server for the HTTP state protocol. Each of its `cues` spoils one request."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

TOKEN = "s3cret-t0ken"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body="", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body.encode()), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def serve(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        with server.lock:
            server.seen.append((self.command, self.path))
            cue = server.cues.pop(0) if server.cues and server.cues[0][0] == self.command else None
            if cue and not cue[1].get("applied"):
                return self.answer(**cue[1])
            answer = self.decide(body, server.entries)
            self.answer(**({"status": 503} if cue else answer))

    def decide(self, body, entries):
        _, base, scope, *rest = self.path.split("/")
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return {"status": 401}
        if base != "state" or scope not in ("watermarks", "sync-state", "schemas") or rest[1:]:
            return {"status": 404}
        if not rest:
            own = [{"key": k, "payload": p, "version": v} for (s, k), (p, v) in sorted(entries.items()) if s == scope]
            return {"status": 200, "body": json.dumps({"entries": own})}
        payload, version = entries.get(key := (scope, unquote(rest[0])), (None, 0))
        if self.command == "GET":
            return {"status": 200, "body": payload, "ETag": f'"{version}"'} if payload else {"status": 204}
        if self.command == "DELETE":
            entries.pop(key, None)
            return {"status": 204}
        if self.headers["If-Match"] != (f'"{version}"' if payload else None):
            return {"status": 409}
        entries[key] = json.dumps(json.loads(body), indent=1), version + 3
        return {"status": 204 if payload else 201, "ETag": f'"{version + 3}"'}

    do_GET = do_PUT = do_DELETE = serve


def state_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.lock, server.entries, server.cues, server.seen = threading.Lock(), {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/state"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
