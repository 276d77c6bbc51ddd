"""Data past a documented limit is refused, with the limit's code."""

import re
import zipfile

import pytest

from pz_pure import limits

LONG = "x" * (limits.RECORD_BYTES + 1)
WIDE = [f"c{n}" for n in range(limits.COLUMNS + 1)]


@pytest.mark.parametrize("options", ["", "on_error: 'quarantine'"])
@pytest.mark.parametrize(
    ("name", "head", "row"),
    [("t.csv", "id,v\n", "1,@\n"), ("t.csv", "id,v\n", '1,"@"\n'), ("t.json", "", '{"id": 1, "v": "@"}\n')],
    ids=["csv", "quoted lines", "json"],
)
def test_a_record_that_is_too_long(project, name, head, row, options):
    value = ("x" * 2**16 + "\n") * 257 if row.endswith('"\n') else LONG * (3 if name == "t.json" else 1)
    error = project.read(name, head + row.replace("@", "a") * 200 + row.replace("@", value), options).error()
    codes = "PZ070[14]" if row.endswith('"\n') else "PZ0701"  # That far, it looks like a quote that is never closed.
    assert re.match(f"{codes}: data/{name}:{201 + bool(head)}:", error)


@pytest.mark.parametrize(
    ("name", "content"),
    [("t.csv", ",".join(WIDE)), ("t.json", "{" + ",".join(f'"{key}": 1' for key in WIDE) + "}")],
    ids=["csv", "json"],
)
def test_too_many_columns(project, name, content):
    assert f"PZ0701: data/{name} has more than 10000 columns" in project.read(name, content).error()


def test_a_workbook_that_unpacks_to_too_much(project):
    (project / "data").mkdir()
    with zipfile.ZipFile(project / "data/t.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.filelist[0].file_size = limits.WORKBOOK_BYTES + 1
    assert "PZ0701: data/t.xlsx unpacks to more than" in project.read("t.xlsx", None).error()


def test_too_many_partitions(project):
    rows = f"select i as k, 1 as v from range({limits.PARTITIONS + 1}) t(i)"
    run = project.sql(f"INSERT INTO <sink('lake', 'o', partition_by: 'k')> {rows}")
    assert "PZ0701" in run.error() and project.files() == []
