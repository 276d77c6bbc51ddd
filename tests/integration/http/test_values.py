"""Records become columns, and no value changes on the way."""

import pytest

from tests.api_server import Reply


def landed(project, api, kind, values, **read):
    api.cues = [Reply(f'{{"data":[{",".join(f"""{{"v": {value}}}""" for value in values)}]}}'.encode())]
    return api.connect(project, {"columns": {"v": kind}, **read}).run()


@pytest.mark.parametrize(
    ("kind", "pairs"),
    [
        ("bigint", {"9007199254740993": "9007199254740993", "2.0": "2", "1e3": "1000", '"12"': "12", "null": None}),
        ("hugeint", {"1" + "0" * 30: "1" + "0" * 30}),
        ("decimal(38,9)", {"12345678901234567.123456789": "12345678901234567.123456789", '"0.10"': "0.100000000"}),
        ("double", {"0.30000000000000004": "0.30000000000000004", "1e-300": "1e-300", "3": "3.0"}),
        (
            "varchar",
            {"1.10": "1.10", "1E5": "1E5", '"1.10"': "1.10", '""': "", '"a\\u0000\\t"': "a\0\t", "true": "true"},
        ),
        ("varchar", {'{"a": [0.1234567890123456789, 1.50]}': '{"a":[0.1234567890123456789,1.50]}', '"[x"': "[x"}),
        (
            "timestamp",
            {'"2026-01-01T10:00:00Z"': "2026-01-01 10:00:00", '"2026-01-01T10:00:00.120Z"': "2026-01-01 10:00:00.12"},
        ),
        (
            "timestamp",
            {'"2026-01-01T10:00:00+02:00"': "2026-01-01 08:00:00", '"2026-01-01 10:00"': "2026-01-01 10:00:00"},
        ),
        ("timestamp", {'"2026-01-01T00:10:00.1234560+05:30"': "2025-12-31 18:40:00.123456"}),
        ("timestamptz", {'"2026-01-01T10:00:00-0330"': "2026-01-01 13:30:00+00"}),
        ("json", {'{"n": 12345678901234567890.5}': '{"n":12345678901234567890.5}', '"s"': '"s"', "null": None}),
        ("struct(a decimal(30,20)[])", {'{"a": [0.12345678901234567891]}': "{'a': [0.12345678901234567891]}"}),
    ],
)
def test_values_arrive_exactly(project, api, kind, pairs):
    assert landed(project, api, kind, pairs).rows("t") == [(value,) for value in pairs.values()]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("bigint", "2.6"),
        ("bigint", "1.00000000000000000001"),
        ("bigint", "9223372036854775808"),
        ("bigint", '"1,234"'),
        ("double", "9007199254740993"),
        ("double", "1e-400"),
        ("decimal(10,2)", "1.239"),
        ("date", '"2026-01-01T10:00:00Z"'),
        ("date", '"03/04/2026"'),
        ("timestamp", '"2026-01-01T10:00:00.1234567Z"'),
        ("timestamp", '"2026-02-30T10:00:00+02:00"'),
        ("timestamp", "1767261600"),
        ("int[]", "[1.5]"),
    ],
)
def test_a_value_that_would_change_fails(project, api, kind, value):
    assert "PZ0706: e, page 1: column 'v' holds" in landed(project, api, kind, ["null", value]).error()


def test_epochs(project, api):
    moment = [("2026-01-01 10:00:00.25",)]
    assert (
        landed(project, api, "timestamp", ["1767261600.25", '"2026-01-01T10:00:00.25Z"'], epoch_unit="s").rows("t")
        == moment * 2
    )
    assert landed(project, api, "timestamp", ["1767261600250"], epoch_unit="ms").rows("t") == moment
    for value, unit in (("1767261600", "ms"), ("1767261600250", "s"), ("1767261600.1234567", "s")):
        assert "PZ0706" in landed(project, api, "timestamp", [value], epoch_unit=unit).error()


@pytest.mark.parametrize("engine", ["force_universal: false", "force_universal: true"])
def test_columns_bind_by_name_or_pointer(project, api, engine):
    api.tables["e"] = [{"ID": 1, "a/b": {"c": ["x"]}, "extra": 0}, {"id": 2, 'o"; --': "y", "c1": 5, "json": 6}]
    columns = {
        "id": "int",
        "c": {"type": "varchar", "pointer": "/a~1b/c/0"},
        'o"; --': "varchar",
        "c1": "int",
        "json": "int",
    }
    columns["never"] = {"type": "int", "pointer": "/never"}
    run = api.connect(project, {"columns": columns}).engine(engine).run()
    assert run.rows("t") == [("1", "x", None, None, None, None), ("2", None, "y", "5", "6", None)]


def test_a_column_that_no_record_has_or_that_one_has_twice_is_an_error(project, api):
    assert (
        "PZ0331" in (error := api.connect(project, {"columns": {"idd": "int"}}).run().error())
        and "did you mean id?" in error
    )
    assert "two keys for column 'v'" in landed(project, api, "int", ['1, "v": 2']).error()


def test_raw_mode_keeps_each_record_as_it_was_sent(project, api):
    api.cues = [
        Reply(b'{"data": [ {"n": 1.10, "at": {"day": "2026-01-02"}}, 12345678901234567890.0 ]}'),
        {"data": ["\t"]},
        {"data": []},
    ]
    read = {"pagination": {"strategy": "page"}, "cursor": "day", "cursor_type": "date", "cursor_pointer": "/at/day"}
    run = api.connect(project, read).run()
    assert run.types("t") == {"payload": "VARCHAR", "pz_page": "INTEGER", "pz_fetched_at": "TIMESTAMP", "day": "DATE"}
    assert [(payload, page, day) for payload, page, _, day in run.rows("t")] == [
        ('{"n":1.10,"at":{"day":"2026-01-02"}}', "0", "2026-01-02"),
        ("12345678901234567890.0", "0", None),
        ('"\\t"', "1", None),
    ]
    assert all(fetched[:4] == run.outcome.run_id[:4] for _, _, fetched, _ in run.rows("t"))
