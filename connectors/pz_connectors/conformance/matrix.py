"""The type matrix. Common values must survive. The others may be refused by name, and must never change."""

from collections.abc import Mapping, Sequence

from pz_connectors.abi import ConnectorError, SqlError
from pz_connectors.conformance.trial import NotApplicable, Rows, Trial, expect
from pz_pure.columns.types import parse_type
from pz_pure.sqltext import literal

_COMMON = {
    "bigint": ["-9223372036854775808", "9007199254740993", "0"],
    "double": ["0.1", "1.7976931348623157e308", "5e-324", "0.30000000000000004"],
    "decimal(38,9)": ["12345678901234567.890123456", "-0.000000001"],
    "varchar": ["", " padded ", 'a"b,c;\t', "two\nlines\r\n", "Zoë 布 👩‍🔬", "NULL", "007", "\\N"],
    "boolean": ["true", "false"],
    "date": ["0001-01-01", "9999-12-31"],
    "timestamp": ["2026-03-29 02:30:00.000001", "1969-12-31 23:59:59"],
    "timestamptz": ["2026-03-29 02:30:00.000001+05:30"],
    "uuid": ["6e588e72-d1e5-4b67-9cdb-7e3d27b5b14d"],
}
_PLAIN = {
    "tinyint": ["-128", "4"],
    "integer": ["-2147483648", "2147483647"],
    "ubigint": ["18446744073709551615"],
    "float": ["16777216", "0.1", "1e-30"],
    "decimal(5,2)": ["-999.99", "0.10"],
    "blob": ["", r"\x00\xFF\x5C\x09\x0A'"],
    "time": ["00:00:00", "23:59:59.999999"],
    "json": ['{"b": 1.10, "a": [null, "\\""], "n": 12345678901234567890}', "1.0", '"text"'],
    "interval": ["1 year 2 months -3 days 04:05:06.000007", "-3000000:00:00"],
    "integer[]": ["[]", "[1, NULL, -3]"],
    "varchar[]": [r"""['', 'NULL', NULL, 'a,"b"\\ {c}']"""],
    "struct(a int, b varchar[])": ["{'a': 1, 'b': ['x']}"],
}
_HARD = {
    "double": ["nan", "inf", "-inf"],
    "hugeint": ["170141183460469231731687303715884105727", "-5"],
    "varchar": ["a\0b"],
    "date": ["infinity", "-infinity", "0044-03-15 (BC)", "10000-01-01"],
    "timestamp": ["infinity", "0001-01-01 00:00:00", "9999-12-31 23:59:59.999999", "0044-03-15 (BC) 10:00:00"],
    "timestamptz": ["-infinity", "0001-01-01 00:00:00+00", "9999-12-31 23:59:59+00"],
    "timestamp_ns": ["2026-01-01 00:00:00.000000001"],
    "integer[][]": ["[[1, 2], [3]]"],
}


def _written(trial: Trial, entity: str, kind: str, values: Sequence[str]) -> Rows:
    """Returns the rows as text."""
    rows = ", ".join(f"({n}, {value}::{kind})" for n, value in enumerate([*map(literal, values), "NULL"]))
    sql = f"SELECT id::BIGINT AS id, v FROM (VALUES {rows}) t(id, v)"
    trial.write(entity, sql)
    with trial.context() as context:
        return context.sql.rows(f"SELECT COLUMNS(*)::VARCHAR FROM ({sql} ORDER BY id)")


def values_survive(trial: Trial) -> None:
    for number, (kind, values) in enumerate(_COMMON.items()):
        expected = _written(trial, f"values_{number}", kind, values)
        expect(trial.read(f"values_{number}", {"id": "bigint", "v": kind}), expected)


def _as_sql(value: object, kind: str) -> str:
    if value is None or isinstance(value, bytes):
        return "NULL" if value is None else f"unhex('{value.hex()}')"
    return literal(str(value)) + "::JSON" * bool(parse_type(kind).children)


def _agree(trial: Trial, entity: str, kind: str, expected: Rows) -> None:
    assert trial.witness
    seen = ", ".join(f"{_as_sql(value, kind)}::{kind}::VARCHAR" for value in trial.witness(trial.prefix + entity))
    with trial.context() as context:
        expect((kind, *context.sql.rows(f"SELECT {seen}")[0]), (kind, *(text for _, text in expected)))
    expect(trial.read(entity, {"id": "bigint", "v": kind}), expected)


def another_client_reads_the_same(trial: Trial) -> None:
    if trial.witness is None:
        raise NotApplicable("the trial has no witness")
    whole: Mapping[str, list[str]] = _COMMON | _PLAIN
    for number, (kind, values) in enumerate(whole.items()):
        _agree(trial, f"plain_{number}", kind, _written(trial, f"plain_{number}", kind, values))
    for number, (kind, value) in enumerate((kind, value) for kind, values in _HARD.items() for value in values):
        try:
            expected = _written(trial, f"hard_{number}", kind, [value])
        except (ConnectorError, SqlError) as error:
            expect((value, "'v'" in str(error)), (value, True))
        else:
            _agree(trial, f"hard_{number}", kind, expected)
