"""Parquet's INT96 timestamps, which hold nanoseconds in any year, from a disk and from a store."""

import io
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pz_shell.api import Workspace, list_rejects
from tests.quarantine import ON, places

NANOS, MICROS = pa.timestamp("ns"), pa.timestamp("us")
FINE, FINE_TEXT = 1700000000123456789, "2023-11-14 22:13:20.123456789"
FAR, FAR_TEXT = 253402300799999999, "9999-12-31 23:59:59.999999"


def int96(**columns):
    pq.write_table(pa.table(columns), out := io.BytesIO(), use_deprecated_int96_timestamps=True, row_group_size=2)
    return out.getvalue()


@pytest.fixture(params=["raw", "far"])
def read(request, project):
    store = request.param == "far" and request.getfixturevalue("s3")
    if store:
        project.append("connections.yml", store.yaml())

    def run(*files, options="", select="*"):
        named = {f"{number}.parquet": data for number, data in enumerate(files)}
        store.write(named) if store else project.write({f"data/{name}": data for name, data in named.items()})
        return project.sql(f"select {select} from <source('{request.param}', 'e', path: '*.parquet', {options} )>")

    return run


def test_only_a_column_with_nanoseconds_is_widened(read):
    fine, far = pa.array([None, -1, FINE], NANOS), pa.array([FAR, None, -1], MICROS)
    run = read(int96(fine=fine, far=far), int96(fine=pa.array([0], NANOS), far=far[:1]))
    assert run.types("t") == {"fine": "TIMESTAMP_NS", "far": "TIMESTAMP"}
    assert run.rows("t") == [
        (None, FAR_TEXT),
        ("1969-12-31 23:59:59.999999999", None),
        (FINE_TEXT, "1969-12-31 23:59:59.999999"),
        ("1970-01-01 00:00:00", FAR_TEXT),
    ]


def test_nested_values_keep_their_nanoseconds(read):
    kind = pa.struct([("a'b", pa.list_(NANOS)), ("m", pa.map_(pa.string(), NANOS)), ("n", pa.int8())])
    values = [None, {"a'b": None, "m": None, "n": None}, {"a'b": [None, FINE], "m": [("k", FINE)], "n": 1}]
    run = read(int96(s=pa.array(values, kind)), select="""s is null, s."a'b"[2], s.m['k'], s.n""")
    assert run.rows("t") == [("true", None, None, None), ("false", None, None, None), ("false", *[FINE_TEXT] * 2, "1")]


def test_a_contract_gets_the_exact_value_or_fails(read):
    file = int96(at=pa.array([0, 1000, FINE], NANOS))
    assert read(file, options="columns: {at: 'varchar'}").rows("t")[2] == (FINE_TEXT,)
    assert (
        f"0.parquet, row 3: column 'at' holds '{FINE_TEXT}'" in read(file, options="columns: {at: 'timestamp'}").error()
    )


def test_a_used_column_that_no_type_holds_fails(read):
    files = int96(id=[1], at=pa.array([FINE], NANOS)), int96(id=[2, 3], at=pa.array([0, FAR], MICROS))
    error = read(*files).error()
    assert error.startswith("PZ0706") and "1.parquet, row 2: column 'at'" in error
    assert len(read(*files, select="id").rows("t")) == 3
    texts = [(FINE_TEXT,), ("1970-01-01 00:00:00",), (FAR_TEXT,)]
    assert read(*files, options="columns: {at: 'varchar'}").rows("t") == texts


def test_a_negative_time_of_day_is_exact_or_fails(read):
    def file(nanos):
        options = {"use_deprecated_int96_timestamps": True, "compression": "none", "use_dictionary": False}
        pq.write_table(pa.table({"at": pa.array([5], NANOS)}), out := io.BytesIO(), **options)
        return out.getvalue().replace(*(struct.pack("<qi", each, 2440588) for each in (5, nanos)))

    assert read(file(-1000)).rows("t") == [("1969-12-31 23:59:59.999999",)]
    assert "0.parquet, row 1: column 'at'" in read(file(-1)).error()


def test_a_rejected_row_keeps_its_nanoseconds(read, project):
    times = {"at": pa.array([0, FINE], NANOS), "unused": pa.array([[0], [FINE]], pa.list_(NANOS))}
    run = read(int96(**times), options=ON + ", columns: {at: 'timestamp'}")
    (listed,) = list_rejects(Workspace(project.path)).unwrap()
    assert run.rows("t") == [("1970-01-01 00:00:00",)]
    assert places(project, listed.node) == [(2, f'''{{"at":"{FINE_TEXT}","unused":"['{FINE_TEXT}']"}}''')]
