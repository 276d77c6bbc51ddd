"""Each record of a delimited file either passes unchanged or is rejected with its own line and text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pz_connectors.abi import ReadRequest, proved
from pz_connectors.files import sieve
from pz_connectors.files.reading import scan_files
from pz_connectors.files.tables import DataFile
from pz_pure.columns.types import BIGINT, VARCHAR, Column
from pz_pure.options import Options
from pz_pure.project.model import Read
from pz_shell.execute.lone import lone_job

TEXTS = {
    "a": "a",
    "é b": "é b",
    "": None,
    '""': "",
    '"x,y"': "x,y",
    '"p\nq"': "p\nq",
    '"r\r\n""s"""': 'r\r\n"s"',
    '5"': '5"',
}
ROWS = st.tuples(
    st.sampled_from(["good"] * 4 + ["misfit", "long", "short", "broken", "empty"]), st.sampled_from([*TEXTS])
)
SHAPES = {"good": "{},{}", "misfit": "x{},{}", "long": "{},{},z", "short": "{}", "broken": '{},"a"b', "empty": ""}


@settings(max_examples=60)
@given(
    st.lists(ROWS, max_size=30),
    st.lists(st.sampled_from(["\n", "\r\n"]), min_size=1, max_size=2),
    st.sampled_from([16, 64, 2**18]),
)
def test_no_record_is_lost_or_changed(tmp_path_factory, rows, endings, block):
    text, passed, rejected = "id,v" + endings[0], [], []
    for number, (kind, value) in enumerate([("good", "a"), *rows]):
        record = SHAPES[kind].format(number, value)
        passed += [(number, TEXTS[value])] * (kind == "good")
        rejected += [(text.count("\n") + 1, record)] * (kind not in ("good", "empty"))
        text += record + endings[number % len(endings)]
    (path := tmp_path_factory.mktemp("sieve") / "e.csv").write_bytes(text.encode())
    read = Read((Column("id", BIGINT), Column("v", VARCHAR)), Options(), max_rejects=100)
    with pytest.MonkeyPatch.context() as patch, lone_job(path.parent) as job:
        patch.setattr(sieve, "_BLOCK", block)
        scan = proved(scan_files([DataFile("e", "e.csv", path, "")], "csv", ReadRequest("e", read), job), job.sql)
        assert job.sql.rows(scan.sql) == passed
        assert job.sql.rows(f"SELECT line, record FROM ({job.rejects()}) ORDER BY line") == rejected
