"""The job that reads a paged API, beside dlt. The server has its pages ready, so it costs each tool next to nothing."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from benchmarks.jobs import CONTRACT, ORDERS, TYPED
from benchmarks.measure import Contender, Job
from benchmarks.projects import LOCAL, PZ_LEFTOVERS, copying, dlt_load, pz_project, rows

PAGE = 1000
# Its guide to performance says to yield pages as Arrow tables, which skips its normalizer.
DLT_PAGES = """
import itertools
import pyarrow as pa
from dlt.common import json
from dlt.sources.helpers import requests

@dlt.resource
def orders():
    for page in itertools.count(1):
        records = json.loadb(requests.get("URL/orders", params={"page": page}).content)["data"]
        if not records:
            return
        table = pa.Table.from_struct_array(pa.array(records))
        at = table.schema.get_field_index("created_at")
        yield table.set_column(at, "created_at", table["created_at"].cast(pa.timestamp("us", "UTC")))
"""
_DLT_REST = """
from dlt.sources.rest_api import rest_api_source

paginator = {"type": "page_number", "base_page": 1, "total_path": None}
endpoint = {"path": "orders", "data_selector": "data", "paginator": paginator}
resource = {"name": "orders", "endpoint": endpoint}
resources = rest_api_source({"client": {"base_url": "URL"}, "resources": [resource]})
"""


def serve(records: int, seconds_a_page: float = 0) -> str:
    """Until this process ends."""
    values = {name: f"({sql})::{kind}" for name, (kind, sql) in ORDERS.items()}
    values["created_at"] = f"strftime({values['created_at']}, '%Y-%m-%dT%H:%M:%SZ')"
    record = ", ".join(f"{name}: {sql}" for name, sql in values.items())
    arrays = rows(f"SELECT to_json(list({{{record}}} ORDER BY i)) FROM range({records}) t(i) GROUP BY i // {PAGE}")
    pages = [f'{{"data":{array}}}'.encode() for (array,) in arrays]

    class Pages(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self) -> None:
            number = int(parse_qs(urlsplit(self.path).query)["page"][0])
            body = pages[number - 1] if number <= len(pages) else b'{"data":[]}'
            time.sleep(seconds_a_page)
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Pages)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def api_files(url: str) -> dict[str, str]:
    read = f"{{path: /orders, items: /data, pagination: {{strategy: page}}, columns: {CONTRACT}}}"
    api = f"web: {{connector: http, base_url: '{url}', entities: {{orders: {{read: {read}}}}}}}\n"
    return {"connections.yml": api + LOCAL, "pipelines/orders.sql": copying("'lake', 'orders'", "'web', 'orders'")}


def paged_api(job: Path) -> list[Contender]:
    url = serve(200_000)

    def answer(directory: Path) -> object:
        return rows(f"SELECT count(*), sum(hash({TYPED})) FROM '{directory}/out/**/orders/*.parquet'")

    scripts = {"dlt, Arrow": DLT_PAGES + "resources = orders()", "dlt, rest_api": _DLT_REST}
    return [
        Contender("pz", pz_project(job, api_files(url)), ["pz", "run"], PZ_LEFTOVERS, answer),
        *(dlt_load(job, script.replace("URL", url), answer, label) for label, script in scripts.items()),
    ]


JOBS = {"api": Job("Paged API to Parquet, 200k records", 2, paged_api)}
