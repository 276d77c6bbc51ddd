"""What a read must do, shown on any entity that holds rows. A connector that only reads can pass these."""

from collections import Counter

from pz_connectors.abi import ReadRequest, Stream
from pz_connectors.conformance.trial import NotApplicable, Trial, expect
from pz_pure.plan.pushdown import Pushdown
from pz_pure.spec import Capability
from pz_pure.sqltext import fold


def _sample(trial: Trial) -> ReadRequest:
    if trial.sample:
        return trial.reading(trial.sample)
    if not trial.spec.can(Capability.NATIVE_COPY, Capability.ARROW_WRITE):
        raise NotApplicable("needs a `sample` entity to read")
    trial.write("t", "SELECT i AS id, 'n' || i % 2 AS name FROM range(5) t(i)")
    return trial.reading(f"{trial.prefix}t")


def _steady(trial: Trial, request: ReadRequest) -> list[tuple[str, Counter[object]]]:
    """The columns that two reads agree on, with their values. The others may tell when a row was fetched."""
    (columns, rows), (columns_again, again) = trial.staged(request), trial.staged(request)
    expect((columns_again, len(again)), (columns, len(rows)))
    first, second = ([Counter(values) for values in zip(*each, strict=True)] for each in (rows, again))
    steady = [(columns[at].name, values) for at, values in enumerate(first) if values == second[at]]
    if not steady:
        raise AssertionError(f"expected {request.entity} to hold rows, and the same ones each time")
    return steady


def a_read_can_be_repeated(trial: Trial) -> None:
    _steady(trial, _sample(trial))


def pruning_keeps_every_row(trial: Trial) -> None:
    name, values = _steady(trial, request := _sample(trial))[-1]
    _, pruned = trial.staged(request._replace(pushdown=Pushdown((fold(name),))))
    expect(Counter(value for (value,) in pruned), values)


def the_columns_alone_agree_with_a_read(trial: Trial) -> None:
    columns, _ = trial.staged(request := _sample(trial))
    with trial.context() as context:
        data = trial.connector.read(request._replace(only_columns=True), context)
        names = (
            data.schema.names if isinstance(data, Stream) and not data.columns else [c.name for c in data.columns or ()]
        )
    if not names:
        raise NotApplicable("the connector learns its columns only by reading")
    expect(names, [column.name for column in columns])
