"""A stand-in for a real API. It serves tickets.json while a command runs: python3 api.py pz run"""

import json
import os
import secrets
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

TOKEN = secrets.token_hex(16)


class Tickets(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.send_error(401)
        if url.path != "/tickets":
            return self.send_error(404)
        query = dict(parse_qsl(url.query))
        page, size = int(query.get("page", 1)), int(query.get("per_page", 100))
        tickets = json.loads(Path(__file__).with_name("tickets.json").read_bytes())
        changed = [ticket for ticket in tickets if ticket["updated_at"] > query.get("updated_after", "")]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"tickets": changed[(page - 1) * size : page * size]}).encode())


if not sys.argv[1:]:
    sys.exit(__doc__)
server = HTTPServer(("127.0.0.1", 0), Tickets)
threading.Thread(target=server.serve_forever, daemon=True).start()
variables = {"API_URL": f"http://127.0.0.1:{server.server_port}", "API_TOKEN": TOKEN}
sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, **variables}))
