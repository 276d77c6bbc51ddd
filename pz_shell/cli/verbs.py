"""The verbs. Each parses its arguments, calls the API and prints. It imports late, so that it pays only for its own."""

import os
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from clize import ArgumentError, Clize
from returns.result import Result, Success

from pz_pure.codes import Code
from pz_pure.problems import Problem, Problems, listed
from pz_shell.report.output import Relay, View, complain, say, table

if TYPE_CHECKING:
    from pz_pure.plan.selection import Selection
    from pz_shell.api.compiling import Compiled, Workspace
    from pz_shell.api.running import Controls, Outcome

T = TypeVar("T")
_UNSET = "\0"
"""The default of an option for which the empty text is a mistake, as when a script's variable is not set."""


def warn(problems: Iterable[Problem]) -> None:
    if text := "\n".join(map(str, problems)):
        complain(text)


def refuse(problems: Iterable[Problem]) -> int:
    warn(problems)
    return 2


def _finish(result: Result[T, Problems], show: Callable[[T], int | None]) -> int:
    return (show(result.unwrap()) or 0) if isinstance(result, Success) else refuse(result.failure())


def _workspace(project: str, variables: str) -> "Result[Workspace, Problems]":
    from pz_pure.project.settings import parse_vars
    from pz_shell.api.compiling import Workspace

    return parse_vars(variables).map(lambda values: Workspace(Path(project), values))


def _selection(select: str, names: tuple[str, ...] = (), everything: bool = False) -> "Selection":
    from pz_pure.plan.selection import Selection

    return Selection(names, None if select == _UNSET else select, everything)


def init(name: str = "", *, template: Annotated[str, Clize["t"]] = "minimal", list_templates: bool = False) -> int:
    """Start a project from a template.

    NAME is a new or empty directory; `.` is the current one.

    Examples:
      pz init demo --template sample
      pz init --list-templates
    """
    from pz_shell.api import scaffold

    if bool(name) == list_templates:
        message = "init takes either a name or --list-templates"
        return refuse([Problem(Code.INIT_ARGUMENTS, message, None, "try `pz init demo --template sample`")])
    if list_templates:
        say(table([(each.id, each.summary) for each in scaffold.templates()]))
        return 0
    enter = "" if Path(name).resolve() == Path.cwd() else f"cd {shlex.quote(name)} && "
    return _finish(
        scaffold.init(Path(name), template),
        lambda used: say(f"created {name} from the {used.id} template\nnext: {enter}{used.next_command}"),
    )


def validate(*, project: str = ".", vars: str = "{}", connect: bool = False, no_lock_check: bool = False) -> int:
    """Check the project without moving any data.

    Checks every option, template and dependency, then binds each query against empty tables.

    Examples:
      pz validate
      pz validate --connect
    """
    from pz_shell.api import validating

    def show(result: validating.Validated) -> None:
        warn(result.warnings)
        if result.unbound:
            say(f"note: only parsed, as a source has no `columns` or a PIVOT needs data: {listed(result.unbound)}")
        say(f"validation passed ({result.pipelines} pipelines, {result.connections} connections checked)")

    return _finish(_workspace(project, vars).bind(lambda workspace: validating.validate(workspace, connect)), show)


def compile(*, project: str = ".", vars: str = "{}", select: str = _UNSET) -> int:
    """Render the SQL and build the graph.

    Writes manifest.json and compiled/ under .pz/target, for the whole project. It needs no credentials.

    Examples:
      pz compile
      pz compile --vars '{"min_amount": 50}'
    """
    from pz_shell.api import compiling

    def show(compiled: "Compiled") -> None:
        warn(compiled.manifest.warnings)
        chosen = "" if select == _UNSET else f", {len(compiled.nodes)} selected"
        say(f"compiled {len(compiled.manifest.nodes)} nodes{chosen} (.pz/target/manifest.json)")

    return _finish(
        _workspace(project, vars).bind(lambda workspace: compiling.compile(workspace, _selection(select))), show
    )


def plan(
    *names: str,
    project: str = ".",
    vars: str = "{}",
    select: str = _UNSET,
    all: bool = False,
    no_lock_check: bool = False,
) -> int:
    """Show how each node would run, and the memory budget.

    Writes .pz/target/plan.json for the whole project; a selection only narrows the table. It needs no credentials.

    Examples:
      pz plan
      pz plan orders_enriched
    """
    from pz_shell.api import planning
    from pz_shell.cli.tables import plan_text

    def show(planned: planning.Planned) -> None:
        warn(planned.plan.manifest.warnings)
        say(plan_text(planned))

    chosen = _selection(select, names, all)
    return _finish(_workspace(project, vars).bind(lambda workspace: planning.plan(workspace, chosen)), show)


def ls(*, project: str = ".", vars: str = "{}", select: str = _UNSET) -> int:
    """List the nodes, parents first.

    Examples:
      pz ls
      pz ls --select 'source:raw.orders+'
    """
    from pz_pure.artifacts.target import snake_kind
    from pz_shell.api import compiling

    def show(compiled: "Compiled") -> None:
        warn(compiled.manifest.warnings)
        say(table([("kind", "name", "tags"), *((snake_kind(n), n.name, ",".join(n.tags)) for n in compiled.nodes)]))

    return _finish(_workspace(project, vars).bind(lambda workspace: compiling.ls(workspace, _selection(select))), show)


def run(
    *names: str,
    project: str = ".",
    vars: str = "{}",
    select: str = _UNSET,
    all: bool = False,
    fail_fast: bool = False,
    log_format: str = "text",
    no_lock_check: bool = False,
) -> int:
    """Load the sources, run the pipelines and checks, and write the sinks.

    NAME runs the whole flow that a node is in. With no selection, the project must be a single flow. Whatever is
    selected runs with everything above it, the checks that gate it included.

    Examples:
      pz run --all
      pz run orders_enriched
      pz run --select '+order_totals+' --log-format json
    """
    from pz_shell.api import running

    chosen = _selection(select, names, all)
    return _execute(
        lambda workspace, controls: running.run(workspace, chosen, controls), project, vars, log_format, fail_fast
    )


def test(
    *, project: str = ".", vars: str = "{}", select: str = _UNSET, log_format: str = "text", no_lock_check: bool = False
) -> int:
    """Run the checks, and what they need, without writing any sink.

    Examples:
      pz test
      pz test --select tag:daily
    """
    from pz_shell.api import running

    return _execute(
        lambda workspace, controls: running.test(workspace, _selection(select), controls), project, vars, log_format
    )


def connectors(*, project: str = ".", vars: str = "{}") -> int:
    """List the installed connectors and what they can do.

    Examples:
      pz connectors
    """
    from pz_shell.api import connectors as api
    from pz_shell.cli.tables import connectors_text

    return _finish(
        _workspace(project, vars), lambda workspace: say(connectors_text(api.connectors(workspace.registry)))
    )


def _view(log_format: str) -> View:
    if log_format == "json":
        from pz_shell.report.ndjson import NdjsonView

        return NdjsonView()
    if sys.stdout and sys.stdout.isatty() and "CI" not in os.environ and os.environ.get("TERM") != "dumb":
        from pz_shell.report.live import LiveView

        return LiveView()
    from pz_shell.report.plain import PlainView

    return PlainView()


def _execute(
    verb: "Callable[[Workspace, Controls], Result[Outcome, Problems]]",
    project: str,
    variables: str,
    log_format: str,
    fail_fast: bool = False,
) -> int:
    from pz_shell.api.running import Controls
    from pz_shell.cli.signals import StopRequest

    if log_format not in ("text", "json"):
        raise ArgumentError("--log-format must be text or json")
    stop, relay = StopRequest(), Relay(_view(log_format))
    try:
        result = _workspace(project, variables).bind(
            lambda w: verb(w, Controls(fail_fast, relay, stop.made, stop.listen))
        )
    finally:
        relay.finish(give_up=stop.made)
    return _finish(result, lambda outcome: outcome.exit_code)


VERBS: dict[str, Callable[..., int]] = {
    verb.__name__: verb for verb in (init, validate, compile, plan, ls, run, test, connectors)
}
