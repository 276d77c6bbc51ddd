"""The verbs about change data capture."""

import json
from typing import TYPE_CHECKING

from pz_pure.codes import Code
from pz_shell.cli.common import UNSET, finish, usage, wants_json, workspace_at
from pz_shell.report.output import say, table

if TYPE_CHECKING:
    from pz_shell.api.cdc import Removed, Status


def _event(name: str, **fields: object) -> None:
    from pz_shell.store.runs import timestamp

    say(json.dumps({"event": name, "at": timestamp(), **fields}, separators=(",", ":")))


def cdc_status(*, project: str = ".", env: str = UNSET, state_url: str = UNSET, log_format: str = "text") -> int:
    """Show where each change-captured read stands, and how much log it holds back.

    The exit code is 1 if any is unhealthy, which includes one that has not run yet.

    Examples:
      pz cdc status
    """
    from pz_shell.api import cdc

    as_json = wants_json(log_format)

    def show(found: "list[Status]") -> int:
        rows, details = [("dataset", "position", "stored token", "retained", "health")], list[str]()
        for dataset, connector, has_token, (name, healthy, retained, detail) in found:
            if as_json:
                position = {"positionName": name, "hasStoredToken": has_token, "retainedBytes": retained}
                _event(
                    "cdc_status",
                    dataset=dataset,
                    connector=connector,
                    adminSupported=True,
                    healthy=healthy,
                    **position,
                    detail=detail,
                )
            held = "-" if retained is None else str(retained)
            rows.append(
                (dataset, name or "-", "yes" if has_token else "no", held, "healthy" if healthy else "unhealthy")
            )
            details += (f"{dataset}: {line}" for line in detail)
        if not as_json:
            say("\n".join([table(rows), *details]) if found else "no read has sync mode cdc")
        return int(not all(each.health.healthy for each in found))

    return finish(cdc.status(workspace_at(project, env, state_url)), show)


def cdc_drop(*keys: str, project: str = ".", env: str = UNSET, state_url: str = UNSET, log_format: str = "text") -> int:
    """Stop capturing a read's changes: drop its slot, and forget its token.

    Takes one KEY, which is CONNECTION.ENTITY. The next run starts with a new snapshot.

    Examples:
      pz cdc drop shop.public.orders
    """
    from pz_shell.api import cdc

    as_json = wants_json(log_format)
    if len(keys) != 1:
        return usage("pz cdc drop takes exactly one key", "write it like shop.public.orders", Code.ONE_CDC_KEY)

    def show(removed: "Removed") -> None:
        dataset, connector, (name, on_server, remediation), remote = removed
        if as_json:
            done = {"serverSideDropped": on_server, "remediation": remediation}
            _event(
                "cdc_dropped",
                dataset=dataset,
                connector=connector,
                positionName=name,
                **done,
                stateCleared="remote" if remote else "local",
            )
        else:
            say("\n".join([f"{dataset}: the token is cleared" + f", and {name} is dropped" * on_server, *remediation]))

    return finish(cdc.drop(workspace_at(project, env, state_url), keys[0]), show)
