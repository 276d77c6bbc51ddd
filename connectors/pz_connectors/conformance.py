"""The conformance suite: what every connector that writes, and can read back what it wrote, must do.

Each vector is a function of a Trial. `pz_shell.api.conformance` supplies the trial and runs them.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import count
from typing import Any

from pz_connectors.abi import (
    Cancelled,
    Connector,
    ConnectorError,
    Context,
    Query,
    ReadRequest,
    Scan,
    SqlError,
    Stream,
    WriteRequest,
    WriteSession,
    proved,
)
from pz_pure.columns.types import Column, parse_type
from pz_pure.options import Options
from pz_pure.plan.predicate import Compare, Constant
from pz_pure.plan.pushdown import Pushdown
from pz_pure.project.model import Read, Write
from pz_pure.run.landing import landing
from pz_pure.run.results import NodeError
from pz_pure.spec import Capability, ConnectorSpec
from pz_pure.sqltext import identifier, literal
from pz_pure.state.marks import Mark
from pz_pure.state.slices import Bounds, Edge

Rows = list[tuple[Any, ...]]
_TOKENS = count(1)
_PAIR = {"id": "bigint", "name": "varchar"}
_OLD, _NEW = "FROM (VALUES (1::BIGINT, 'a'), (2, 'b'), (3, 'c')) t(id, name)", "SELECT 9::BIGINT AS id, 'z' AS name"
_OLD_ROWS, _NEW_ROWS = [("1", "a"), ("2", "b"), ("3", "c")], [("9", "z")]
_VALUES = {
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


class NotApplicable(Exception):
    """The connector does not claim what the vector tests."""


@dataclass(frozen=True)
class Trial:
    """One connector, on an empty target, in one tier."""

    spec: ConnectorSpec
    connector: Connector
    native: bool
    context: Callable[[], AbstractContextManager[Context]]
    read_options: Callable[[str], Options]
    """From an entity to the options that read all that was written to it."""
    write_options: Callable[[str], Options]

    def needs(self, *any_of: Capability) -> None:
        if not self.spec.can(*any_of):
            raise NotApplicable(f"needs {' or '.join(any_of)}")

    def request(self, entity: str, strategy: str) -> WriteRequest:
        self.needs(Capability.NATIVE_COPY if self.native else Capability.ARROW_WRITE)
        if strategy == "replace":
            self.needs(Capability.REPLACE)
        write = Write(strategy, (), (), "fail_on_change", self.write_options(entity))
        return WriteRequest(entity, write, f"{next(_TOKENS):032x}")

    def session(self, entity: str, strategy: str, context: Context) -> WriteSession:
        return self.connector.write(self.request(entity, strategy), context)

    def data(self, sql: str, context: Context) -> Query | Stream:
        query = Query(sql, context.sql.columns(sql))
        return query if self.native else context.sql.stream(query, 2**20)

    def write(self, entity: str, sql: str, strategy: str = "append") -> int:
        with self.context() as source, self.context() as context:
            session = self.session(entity, strategy, context)
            rows = session.prepare(self.data(sql, source))
            session.commit()
            return rows

    def read(
        self,
        entity: str,
        columns: Mapping[str, str] | None = None,
        pushdown: Pushdown | None = None,
        bounds: Bounds | None = None,
    ) -> Rows:
        """As the engine would stage them, as text and in order."""
        self.needs(Capability.NATIVE_SCAN if self.native else Capability.ARROW_READ)
        contract = tuple(Column(name, parse_type(kind)) for name, kind in (columns or _PAIR).items())
        request = ReadRequest(
            entity, Read(contract, self.read_options(entity)), pushdown or Pushdown(), self.native, bounds=bounds
        )
        with self.context() as context, self.context() as engine:
            data = self.connector.read(request, context)
            query = proved(data, engine.sql) if isinstance(data, Scan) else engine.sql.receive(data)
            staged = landing(query.sql, query.columns, contract, request.pushdown, False, bounds)
            if isinstance(staged, NodeError):
                raise ConnectorError(*staged)
            return engine.sql.rows(f"SELECT COLUMNS(*)::VARCHAR FROM (FROM ({staged.sql}) ORDER BY ALL)")


def _expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"expected {expected!r}, got {actual!r}")


def _expect_error(action: Callable[[], object], *kinds: type[Exception]) -> None:
    try:
        action()
    except NotApplicable:
        raise
    except kinds:
        return
    raise AssertionError(f"expected {' or '.join(kind.__name__ for kind in kinds)}")


def probe_passes(trial: Trial) -> None:
    trial.connector.probe(writes=True)


def values_survive(trial: Trial) -> None:
    for number, (kind, values) in enumerate(_VALUES.items()):
        rows = ", ".join(f"({n}, {value}::{kind})" for n, value in enumerate([*map(literal, values), "NULL"]))
        sql = f"SELECT id::BIGINT AS id, v FROM (VALUES {rows}) t(id, v)"
        trial.write(f"values_{number}", sql)
        with trial.context() as context:
            expected = context.sql.rows(f"SELECT COLUMNS(*)::VARCHAR FROM ({sql} ORDER BY id)")
        _expect(trial.read(f"values_{number}", {"id": "bigint", "v": kind}), expected)


def many_batches_arrive(trial: Trial) -> None:
    _expect(trial.write("big", "SELECT i AS id, md5(i::VARCHAR) AS name FROM range(60000) t(i)"), 60000)
    _expect([int(row[0]) for row in trial.read("big")], list(range(60000)))


def append_adds_rows(trial: Trial) -> None:
    trial.write("t", _OLD)
    _expect(trial.write("t", f"{_OLD} LIMIT 0"), 0)
    trial.write("t", _NEW)
    _expect(trial.read("t"), _OLD_ROWS + _NEW_ROWS)


def replace_leaves_exactly_the_new_rows(trial: Trial) -> None:
    trial.write("t", _OLD)
    trial.write("t", _NEW, "replace")
    _expect(trial.read("t"), _NEW_ROWS)
    trial.write("t", f"{_NEW} LIMIT 0", "replace")
    _expect(trial.read("t"), [])


def replace_leaves_other_entities_alone(trial: Trial) -> None:
    trial.write("sales-eu", _OLD)
    trial.write("sales", _NEW, "replace")
    _expect(trial.read("sales-eu"), _OLD_ROWS)


def nothing_shows_before_commit_or_after_abort(trial: Trial) -> None:
    trial.write("t", _OLD)
    for strategy in ("append", "replace") if trial.spec.can(Capability.REPLACE) else ("append",):
        with trial.context() as source, trial.context() as context:
            session = trial.session("t", strategy, context)
            session.prepare(trial.data(_NEW, source))
            _expect(trial.read("t"), _OLD_ROWS)
            session.abort()
        _expect(trial.read("t"), _OLD_ROWS)


def a_failure_in_the_last_row_changes_nothing(trial: Trial) -> None:
    trial.write("t", _OLD)
    failing = "SELECT i AS id, CASE WHEN i < 299999 THEN 'x' ELSE error('bad row') END AS name FROM range(300000) t(i)"
    with trial.context() as source, trial.context() as context:
        session = trial.session("t", "replace" if trial.spec.can(Capability.REPLACE) else "append", context)
        _expect_error(lambda: session.prepare(trial.data(failing, source)), SqlError, ConnectorError)
        session.abort()
    _expect(trial.read("t"), _OLD_ROWS)


def a_cancelled_stream_is_not_a_finished_one(trial: Trial) -> None:
    if trial.native:
        raise NotApplicable("only a stream can be cut short")
    trial.write("t", _OLD)
    with trial.context() as source, trial.context() as context:
        stream = source.sql.stream(Query(_NEW, source.sql.columns(_NEW)), 2**20)

        def cut_short() -> Iterator[Any]:
            yield from stream.batches
            raise Cancelled

        session = trial.session("t", "append", context)
        _expect_error(lambda: session.prepare(stream._replace(batches=cut_short())), Cancelled)
        session.abort()
    _expect(trial.read("t"), _OLD_ROWS)


def columns_bind_by_name(trial: Trial) -> None:
    trial.write("t", _OLD)
    trial.write("t", f"SELECT name, id FROM ({_NEW})")
    _expect(trial.read("t"), _OLD_ROWS + _NEW_ROWS)
    _expect(trial.read("t", {"NAME": "varchar"}), [("a",), ("b",), ("c",), ("z",)])


def a_missing_column_or_entity_is_an_error(trial: Trial) -> None:
    trial.write("t", _OLD)
    _expect_error(lambda: trial.read("t", {**_PAIR, "absent": "varchar"}), ConnectorError)
    _expect_error(lambda: trial.read("absent"), ConnectorError)


def a_contract_never_changes_a_value(trial: Trial) -> None:
    trial.write("t", "SELECT 2.6::DOUBLE AS id")
    _expect_error(lambda: trial.read("t", {"id": "bigint"}), ConnectorError, SqlError)


def names_stay_text(trial: Trial) -> None:
    odd = "a\"b'; --"
    trial.write(odd, f"SELECT 1::BIGINT AS {identifier(odd)}, 'x' AS \"select\"")
    _expect(trial.read(odd, {odd: "bigint", "select": "varchar"}), [("1", "x")])


def pushdown_keeps_the_rows_asked_for(trial: Trial) -> None:
    trial.write("t", _OLD)
    above_one = Compare("id", ">", (Constant("number", "1"),))
    _expect(trial.read("t", pushdown=Pushdown(("id",), above_one)), [("2",), ("3",)])
    not_upper = Compare("name", "<>", (Constant("text", "A"),))
    _expect(trial.read("t", pushdown=Pushdown(None, not_upper)), _OLD_ROWS)


def bounds_lose_no_row(trial: Trial) -> None:
    trial.write("t", f"{_OLD} UNION ALL SELECT NULL, 'unordered'")
    two = Edge(Mark("number", "2"), inclusive=True)
    _expect(trial.read("t", bounds=Bounds("id", two, two, nulls=True)), [("2", "b"), (None, "unordered")])


def settle_never_contradicts_what_happened(trial: Trial) -> None:
    with trial.context() as source, trial.context() as context:
        request = trial.request("t", "append")
        session = trial.connector.write(request, context)
        session.prepare(trial.data(_NEW, source))
        _expect(trial.connector.settle(request) is True, False)
        session.commit()
    _expect(trial.connector.settle(request) is False, False)
    _expect(trial.read("t"), _NEW_ROWS)


VECTORS: Mapping[str, Callable[[Trial], None]] = {
    vector.__name__: vector
    for vector in (
        probe_passes,
        values_survive,
        many_batches_arrive,
        append_adds_rows,
        replace_leaves_exactly_the_new_rows,
        replace_leaves_other_entities_alone,
        nothing_shows_before_commit_or_after_abort,
        a_failure_in_the_last_row_changes_nothing,
        a_cancelled_stream_is_not_a_finished_one,
        columns_bind_by_name,
        a_missing_column_or_entity_is_an_error,
        a_contract_never_changes_a_value,
        names_stay_text,
        pushdown_keeps_the_rows_asked_for,
        bounds_lose_no_row,
        settle_never_contradicts_what_happened,
    )
}
