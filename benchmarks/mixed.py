"""One run with a slow API and four fast files, beside dlt. The floor only fetches the API's pages."""

from pathlib import Path

from benchmarks.api import DLT_PAGES, PAGE, api_files, serve
from benchmarks.jobs import TYPED, orders_query
from benchmarks.measure import Contender, Job
from benchmarks.projects import PZ_LEFTOVERS, copying, dlt_load, pz_project, rows, write
from benchmarks.shapes import DLT_CSV

_PAGES, _FILES = 14, 4
_DLT = f"""
from pyarrow import csv

def batches(PATH):
    yield from {DLT_CSV}

files = [dlt.resource(batches(f"../data/f{{n}}.csv"), name=f"f{{n}}") for n in range({_FILES})]
resources = [each.parallelize() for each in (orders(), *files)]
"""
_FLOOR = f"""
from urllib.request import urlopen

for page in range({_PAGES + 1}):
    urlopen(f"URL/orders?page={{page + 1}}").read()
"""


def _contenders(job: Path) -> list[Contender]:
    url, data = serve(_PAGES * PAGE, seconds_a_page=0.2), write(job / "data", {".keep": ""})
    files = api_files(url)
    for number in range(_FILES):
        rows(f"COPY ({orders_query(500_000, number * 500_000)}) TO '{data}/f{number}.csv'")
        files[f"pipelines/f{number}.sql"] = copying(f"'lake', 'f{number}'", f"'raw', 'f{number}'")

    def answer(directory: Path) -> object:
        found = sorted(directory.glob("out/**/*.parquet"), key=lambda file: file.parent.name)
        return [rows(f"SELECT count(*), sum(hash({TYPED})) FROM '{file}'") for file in found]

    pz, floor = pz_project(job, files), write(job / "floor", {"fetch.py": _FLOOR.replace("URL", url)})
    return [
        Contender("pz", pz, ["pz", "run", "--all"], PZ_LEFTOVERS, answer),
        dlt_load(job, (DLT_PAGES + _DLT).replace("URL", url), answer),
        Contender("pz", floor, ["python", "fetch.py"], (), lambda _: answer(pz), label="the API", role="floor"),
    ]


JOBS = {"slow": Job("A 3 s API beside 2M rows of CSV", 2, _contenders)}
