"""Each shortcut of the file layer gives what the long way gives."""

import csv
import io
import json
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pz_connectors.abi import ConnectorError, ReadRequest, proved
from pz_connectors.files import delimited, json_files
from pz_connectors.files.json_rows import JsonReader
from pz_connectors.files.quotes import quotes_in
from pz_connectors.files.reading import scan_files
from pz_connectors.files.tables import DataFile
from pz_pure.options import Options
from pz_pure.project.model import Read
from pz_shell.execute.lone import lone_job


def outcome(folder, kind, texts):
    files = [DataFile(f"f{n}", f"f{n}.{kind}", folder / f"f{n}.{kind}", "") for n in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.path.write_bytes(text.encode())
    request = ReadRequest("e", Read(None, Options(values={"file_column": "origin"})))
    with lone_job(folder) as job:
        try:
            scan = proved(scan_files(files, kind, request, job), job.sql)
        except ConnectorError as error:
            return error.error
        return scan.columns, sorted(job.sql.rows(f"SELECT t::VARCHAR FROM ({scan.sql}) t"))


@contextmanager
def patched(*changes):
    with pytest.MonkeyPatch.context() as patch:
        for change in changes:
            patch.setattr(*change)
        yield


LEAVES = ["null", "1", "-7", "1.5", "1e3", "9007199254740993", "0.12345678901234567891", "true", '"a"', '"\\"}"', '"1"']
KEYS = st.sampled_from(["a", "b", "B", "c.d", "é\\"])


def objects_of(values):
    pairs = st.dictionaries(KEYS, values, max_size=3)
    return pairs.map(lambda own: "{" + ", ".join(f"{json.dumps(k, ensure_ascii=False)}: {own[k]}" for k in own) + "}")


VALUES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: objects_of(inner) | st.lists(inner, max_size=2).map(lambda items: f"[{','.join(items)}]"),
    max_leaves=4,
)


@settings(max_examples=60)
@given(objects_of(VALUES), st.lists(objects_of(VALUES) | st.just('{"a": 1, "a": 1}'), max_size=2), st.data())
def test_json_that_fits_its_sample_is_read_like_any_other(tmp_path_factory, first, others, data):
    old, new = data.draw(st.sampled_from([leaf for leaf in LEAVES if leaf in first] or ["null"])), data.draw(VALUES)
    folder, texts = tmp_path_factory.mktemp("json"), ["\n".join([first, first.replace(f" {old}", f" {new}"), *others])]
    with patched((json_files, "_SAMPLE", 1)):
        quick = outcome(folder, "json", texts)

        def slow_reader(fields, *rest):
            return JsonReader(tuple(field._replace(exact=False) for field in fields), *rest[:-1])

        with patched((json_files, "usual_pattern", lambda _: None), (json_files, "JsonReader", slow_reader)):
            assert quick == outcome(folder, "json", texts)


ROWS = ["1,a"] * 4 + ["2,é", "3,", ",", "", " , ", "007,b", "1.5,c", '4,"d"', '5,""', "6", "7,e,", "8,e,f", "9, g"]
FILES = st.builds(
    lambda start, rows, end, last: start + end.join(["id,v", *rows]) + last,
    st.sampled_from(["", "", "", "\ufeff", "Title\n\n"]),
    st.lists(st.sampled_from(ROWS), max_size=3),
    st.sampled_from(["\n", "\n", "\r\n", "\r"]),
    st.sampled_from(["", "\n", "\n", "\r\n"]),
)


@settings(max_examples=80)
@given(st.lists(FILES, min_size=1, max_size=3), st.sampled_from([2, 99]))
def test_small_files_are_read_together_as_each_is_alone(tmp_path_factory, texts, many):
    folder, texts = tmp_path_factory.mktemp("csv"), ["id,v\n0,z\n", *texts]
    with patched((delimited, "_MANY_FILES", many)):
        quick = outcome(folder, "csv", texts)
    with patched((delimited, "is_model", lambda _: False)):
        assert quick == outcome(folder, "csv", texts)


@given(st.lists(st.lists(st.text('a ,"\n', max_size=5), min_size=1, max_size=3), min_size=1, max_size=3), st.data())
def test_only_a_quote_outside_the_values_is_loose(tmp_path_factory, rows, data):
    path, text = tmp_path_factory.mktemp("quotes") / "e.csv", io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    path.write_text('"x, ""y"""\n' + text.getvalue(), newline="")
    assert quotes_in(path, ",", lambda: None) == (False, any("" in row for row in rows))
    path.write_text(text.getvalue() + data.draw(st.sampled_from(['a, "b"', 'a, ""', '5",a, "b"'])), newline="")
    assert quotes_in(path, ",", lambda: None).loose
