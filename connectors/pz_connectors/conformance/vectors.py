"""What writes and reads must do."""

from collections.abc import Iterator
from typing import Any

from pz_connectors.abi import (
    Cancelled,
    ConnectorError,
    Query,
    SqlError,
)
from pz_connectors.conformance.trial import PAIR, NotApplicable, Trial, expect, expect_error
from pz_pure.plan.predicate import Compare, Constant
from pz_pure.plan.pushdown import Pushdown
from pz_pure.spec import Capability
from pz_pure.sqltext import identifier
from pz_pure.state.marks import Mark
from pz_pure.state.slices import Bounds, Edge

_OLD, _NEW = "FROM (VALUES (1::BIGINT, 'a'), (2, 'b'), (3, 'c')) t(id, name)", "SELECT 9::BIGINT AS id, 'z' AS name"
_OLD_ROWS, _NEW_ROWS = [("1", "a"), ("2", "b"), ("3", "c")], [("9", "z")]


def probe_passes(trial: Trial) -> None:
    trial.connector.probe(writes=trial.spec.can(Capability.NATIVE_COPY, Capability.ARROW_WRITE))


def many_batches_arrive(trial: Trial) -> None:
    expect(trial.write("big", "SELECT i AS id, md5(i::VARCHAR) AS name FROM range(60000) t(i)"), 60000)
    expect([int(row[0]) for row in trial.read("big")], list(range(60000)))


def append_adds_rows(trial: Trial) -> None:
    trial.write("t", _OLD)
    expect(trial.write("t", f"{_OLD} LIMIT 0"), 0)
    trial.write("t", _NEW)
    expect(trial.read("t"), _OLD_ROWS + _NEW_ROWS)


def replace_leaves_exactly_the_new_rows(trial: Trial) -> None:
    trial.write("t", _OLD)
    trial.write("t", _NEW, "replace")
    expect(trial.read("t"), _NEW_ROWS)
    trial.write("t", f"{_NEW} LIMIT 0", "replace")
    expect(trial.read("t"), [])


def replace_leaves_other_entities_alone(trial: Trial) -> None:
    trial.write("sales-eu", _OLD)
    trial.write("sales", _NEW, "replace")
    expect(trial.read("sales-eu"), _OLD_ROWS)


def nothing_shows_before_commit_or_after_abort(trial: Trial) -> None:
    trial.write("t", _OLD)
    optional = {"replace": Capability.REPLACE, "merge": Capability.MERGE}
    for strategy in ("append", *(name for name, capability in optional.items() if trial.spec.can(capability))):
        with trial.context() as source, trial.context() as context:
            session = trial.session("t", strategy, context)
            session.prepare(trial.data(_NEW, source))
            expect(trial.read("t"), _OLD_ROWS)
            session.abort()
        expect(trial.read("t"), _OLD_ROWS)


def a_failure_in_the_last_row_changes_nothing(trial: Trial) -> None:
    trial.write("t", _OLD)
    failing = "SELECT i AS id, CASE WHEN i < 299999 THEN 'x' ELSE error('bad row') END AS name FROM range(300000) t(i)"
    with trial.context() as source, trial.context() as context:
        session = trial.session("t", "replace" if trial.spec.can(Capability.REPLACE) else "append", context)
        expect_error(lambda: session.prepare(trial.data(failing, source)), SqlError, ConnectorError)
        session.abort()
    expect(trial.read("t"), _OLD_ROWS)


def a_cancelled_stream_is_not_a_finished_one(trial: Trial) -> None:
    if trial.takes_query:
        raise NotApplicable("only a stream can be cut short")
    trial.write("t", _OLD)
    with trial.context() as source, trial.context() as context:
        stream = source.sql.stream(Query(_NEW, source.sql.columns(_NEW)), 2**20)

        def cut_short() -> Iterator[Any]:
            yield from stream.batches
            raise Cancelled

        session = trial.session("t", "append", context)
        expect_error(lambda: session.prepare(stream._replace(batches=cut_short())), Cancelled)
        session.abort()
    expect(trial.read("t"), _OLD_ROWS)


def columns_bind_by_name(trial: Trial) -> None:
    trial.write("t", _OLD)
    trial.write("t", f"SELECT name, id FROM ({_NEW})")
    expect(trial.read("t"), _OLD_ROWS + _NEW_ROWS)
    expect(trial.read("t", {"NAME": "varchar"}), [("a",), ("b",), ("c",), ("z",)])


def a_missing_column_or_entity_is_an_error(trial: Trial) -> None:
    trial.write("t", _OLD)
    expect_error(lambda: trial.read("t", {**PAIR, "absent": "varchar"}), ConnectorError)
    expect_error(lambda: trial.read("absent"), ConnectorError)


def a_contract_never_changes_a_value(trial: Trial) -> None:
    trial.write("t", "SELECT 2.6::DOUBLE AS id")
    expect_error(lambda: trial.read("t", {"id": "bigint"}), ConnectorError, SqlError)


def names_stay_text(trial: Trial) -> None:
    odd = "a\"b'; --"
    trial.write(odd, f"SELECT 1::BIGINT AS {identifier(odd)}, 'x' AS \"select\"")
    expect(trial.read(odd, {odd: "bigint", "select": "varchar"}), [("1", "x")])


def pushdown_keeps_the_rows_asked_for(trial: Trial) -> None:
    trial.write("t", _OLD)
    above_one = Compare("id", ">", (Constant("number", "1"),))
    expect(trial.read("t", pushdown=Pushdown(("id",), above_one)), [("2",), ("3",)])
    not_upper = Compare("name", "<>", (Constant("text", "A"),))
    expect(trial.read("t", pushdown=Pushdown(None, not_upper)), _OLD_ROWS)


def bounds_lose_no_row(trial: Trial) -> None:
    trial.write("t", f"{_OLD} UNION ALL SELECT NULL, 'unordered'")
    two = Edge(Mark("number", "2"), inclusive=True)
    expect(trial.read("t", bounds=Bounds("id", two, two, nulls=True)), [("2", "b"), (None, "unordered")])


def settle_never_contradicts_what_happened(trial: Trial) -> None:
    with trial.context() as source, trial.context() as context:
        request = trial.request("t", "append")
        session = trial.connector.write(request, context)
        session.prepare(trial.data(_NEW, source))
        request = request._replace(receipt=getattr(context, "token", None))
        expect(trial.connector.settle(request) is True, False)
        session.commit()
    expect(trial.connector.settle(request) is False, False)
    expect(trial.read("t"), _NEW_ROWS)


def merge_updates_inserts_and_keeps(trial: Trial) -> None:
    trial.write("t", _OLD, "merge")
    for _ in range(2):
        trial.write("t", f"SELECT name, id FROM ({_NEW} UNION ALL SELECT 2, NULL)", "merge")
        expect(trial.read("t"), [("1", "a"), ("2", None), ("3", "c"), *_NEW_ROWS])


def an_older_row_never_overwrites(trial: Trial) -> None:
    rows = "SELECT id::BIGINT AS id, name, seen::TIMESTAMP AS seen FROM (VALUES {}) t(id, name, seen)"
    noon, later = "'2026-01-01 12:00:00'", "'2026-01-01 12:00:00.000001'"
    first = f"(1, 'kept', {later}), (2, 'old', {noon}), (3, 'old', {noon}), (4, 'kept', {noon}), (5, 'old', NULL)"
    second = f"(1, 'old', {noon}), (2, 'new', {noon}), (3, 'new', {later}), (4, 'old', NULL), (5, 'new', {noon})"
    for values in (first, second):
        trial.write("t", rows.format(values), "merge", ("seen",))
    expect([name for _, name in trial.read("t")], ["kept", "new", "new", "kept", "new"])
