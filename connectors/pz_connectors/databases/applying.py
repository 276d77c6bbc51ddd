"""The steps of a write, as a value.

Rows go straight into the target, inside the transaction, where the database allows it. Otherwise they go into a
temporary table and are applied from there. Either way nobody sees them before the commit.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple, TypeAlias

from pz_connectors.abi import ConnectorError, WriteRequest
from pz_connectors.databases.dialect import Dialect
from pz_connectors.databases.fields import Target
from pz_connectors.databases.fitting import Fit
from pz_connectors.databases.options import Table
from pz_connectors.databases.staged import Provided, Staged, Veto
from pz_pure.codes import Code
from pz_pure.run.changes import DELETED_AT


class Load(NamedTuple):
    into: Table
    fits: Sequence[Fit]
    removals: bool = False
    """Whether it loads the keys to remove, in place of the rows."""


Step: TypeAlias = str | Load | Veto | Provided


class Script(NamedTuple):
    steps: list[Step]
    commit: list[str]
    leftover: Table | None
    """What a rollback does not remove."""


def check_names(dialect: Dialect, table: Table, fits: Sequence[Fit]) -> None:
    """Postgres would cut a long name short, and then not find it again."""
    for name in (*table, *(fit.field.name for fit in fits)):
        if dialect.name_length(name) > dialect.longest_name:
            message = f"the name '{name}' is longer than the database's limit of {dialect.longest_name}"
            raise ConnectorError(Code.BAD_ENTITY_NAME, message, "shorten it")


def _named(fits: Sequence[Fit], names: Sequence[str]) -> list[Fit]:
    return [next(fit for fit in fits if fit.column.name == name) for name in names]


def _alterations(dialect: Dialect, table: Table, target: Target, fits: Sequence[Fit]) -> list[str]:
    widened = [fit.field for fit in fits if fit.change == "widen"]
    added = [dialect.adding(table, fit.field) for fit in fits if fit.change == "add"]
    return [*(dialect.widening(table, target, widened) if widened else ()), *added]


def script(dialect: Dialect, table: Table, target: Target | None, fits: Sequence[Fit], request: WriteRequest) -> Script:
    write, fields = request.write, [fit.field for fit in fits]
    keys, home, commit, leftover = _named(fits, write.keys), table, [dialect.commit], None
    if target is None and not dialect.transactional_ddl:
        home = leftover = Table(table.schema, f"pz_new_{sha256(table.name.encode()).hexdigest()[:16]}")
        commit.append(dialect.publishing(home, table))
    ddl = [f"DROP TABLE IF EXISTS {dialect.table(leftover)}"] if leftover else []
    ddl += (
        _alterations(dialect, table, target, fits)
        if target
        else [dialect.create(home, fields, [key.field.name for key in keys])]
    )
    clear = []
    if target and write.strategy == "replace":
        truncates = write.options.flag("truncate")
        clear = [f"TRUNCATE TABLE {dialect.table(table)}"] if truncates else dialect.clearing(table, target)
    opening = [*dialect.begin, *ddl] if dialect.transactional_ddl else [*ddl, *dialect.begin]
    direct = dialect.loads_in_transaction and all(map(dialect.loads_directly, fields))
    if direct and not (target and (keys or not target.takes_bulk or (ddl and not dialect.transactional_ddl))):
        return Script([*opening, *clear, Load(home, fits), *dialect.before_commit], commit, leftover)

    rows = Staged(dialect, home, dialect.stage(request.token), fits, keys if target else [])
    staging: list[Step] = [*rows.filled(Load(rows.stage, fits), keys), *rows.vetoes_of_itself(keys)]
    applying: list[Step] = [*clear]
    if target and request.removal:
        marker = _named(fits, [DELETED_AT])[0].field if write.on_delete == "soft" else None
        gone = rows._replace(stage=dialect.stage(f"{request.token}_gone"), fits=keys)
        staging += gone.filled(Load(gone.stage, keys, removals=True), keys) if request.removal.keys else []
        # First, so that a row can take over a unique value from one that has gone.
        applying.append(gone.removing(marker) if request.removal.keys else rows.removing_others(marker))
    applying += rows.vetoes_of_target()
    applying += rows.written(target, [fit.field for fit in _named(fits, write.order_by)], write.options.flag("tablock"))
    steps = [*dialect.begin, *staging, *ddl] if dialect.stages_in_transaction else [*staging, *opening]
    return Script([*steps, *applying, *dialect.before_commit], commit, leftover)
