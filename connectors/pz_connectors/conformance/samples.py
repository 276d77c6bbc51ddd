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


def a_read_can_be_repeated(trial: Trial) -> None:
    first = trial.staged(request := _sample(trial))
    if not first[1]:
        raise AssertionError(f"expected rows in {request.entity}")
    expect(trial.staged(request), first)


def pruning_keeps_every_row(trial: Trial) -> None:
    columns, rows = trial.staged(request := _sample(trial))
    _, pruned = trial.staged(request._replace(pushdown=Pushdown((fold(columns[-1].name),))))
    expect(Counter(pruned), Counter(row[-1:] for row in rows))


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
