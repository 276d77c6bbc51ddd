"""The job that reads a paged API, beside dlt. The server has its pages ready, so it costs each tool next to nothing."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from benchmarks.jobs import ORDERS
from benchmarks.measure import Contender, Job
from benchmarks.projects import PZ_LEFTOVERS, pz_project, rows, write

RECORDS, PAGE = 200_000, 1000
_DLT_RUN = """
lake = dlt.destinations.filesystem("out")
pipeline = dlt.pipeline("bench", destination=lake, dataset_name="lake", pipelines_dir="work")
pipeline.run(orders, write_disposition="replace", loader_file_format="parquet")
"""
# Its guide to performance says to yield pages as Arrow tables, which skips its normalizer.
_DLT_ARROW = """
import itertools
import dlt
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
import dlt
from dlt.sources.rest_api import rest_api_source

paginator = {"type": "page_number", "base_page": 1, "total_path": None}
endpoint = {"path": "orders", "data_selector": "data", "paginator": paginator}
orders = rest_api_source({"client": {"base_url": "URL"}, "resources": [{"name": "orders", "endpoint": endpoint}]})
"""


def serve() -> str:
    """Until this process ends."""
    values = {name: f"({sql})::{kind}" for name, (kind, sql) in ORDERS.items()}
    values["created_at"] = f"strftime({values['created_at']}, '%Y-%m-%dT%H:%M:%SZ')"
    record = ", ".join(f"{name}: {sql}" for name, sql in values.items())
    arrays = rows(f"SELECT to_json(list({{{record}}} ORDER BY i)) FROM range({RECORDS}) t(i) GROUP BY i // {PAGE}")
    pages = [f'{{"data":{array}}}'.encode() for (array,) in arrays]

    class Pages(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self) -> None:
            number = int(parse_qs(urlsplit(self.path).query)["page"][0])
            body = pages[number - 1] if number <= len(pages) else b'{"data":[]}'
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Pages)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def paged_api(job: Path) -> list[Contender]:
    url, columns = serve(), ", ".join(f"{name}: {kind}" for name, (kind, _) in ORDERS.items())
    read = f"{{path: /orders, items: /data, pagination: {{strategy: page}}, columns: {{{columns}}}}}"
    connections = f"api: {{connector: http, base_url: '{url}', entities: {{orders: {{read: {read}}}}}}}\n"
    copy = "INSERT INTO {{ sink('lake', 'orders', strategy: 'replace') }}\nselect * from {{ source('api', 'orders') }}"
    files = {
        "connections.yml": connections + "lake: {connector: localfiles, root: out}\n",
        "pipelines/orders.sql": copy,
    }

    def answer(directory: Path) -> object:
        typed = ", ".join(f"{name}::{kind}" for name, (kind, _) in ORDERS.items())
        return rows(f"SELECT count(*), sum(hash({typed})) FROM '{directory}/out/**/orders/*.parquet'")

    def dlt(label: str, script: str) -> Contender:
        directory = write(job / label.replace(", ", "_"), {"load.py": script.replace("URL", url) + _DLT_RUN})
        return Contender("dlt", directory, ["python", "load.py"], ("out", "work"), answer, label=label)

    ours = Contender("pz", pz_project(job, files), ["pz", "run"], PZ_LEFTOVERS, answer)
    return [ours, dlt("dlt, Arrow", _DLT_ARROW), dlt("dlt, rest_api", _DLT_REST)]


JOBS = {"api": Job("Paged API to Parquet, 200k records", 2, paged_api)}
