"""The verbs that move no data."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from clize import Clize

from pz_pure.codes import Code
from pz_pure.problems import Problem, listed
from pz_shell.cli.common import UNSET, finish, refuse, selection_of, warn, workspace_of
from pz_shell.report.output import say, table

if TYPE_CHECKING:
    from pz_shell.api.compiling import Compiled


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
    return finish(
        scaffold.init(Path(name), template),
        lambda used: say(f"created {name} from the {used.id} template\nnext: {enter}{used.next_command}"),
    )


def validate(
    *, project: str = ".", env: str = UNSET, vars: str = "{}", connect: bool = False, no_lock_check: bool = False
) -> int:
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

    return finish(
        workspace_of(project, env, vars).bind(lambda workspace: validating.validate(workspace, connect)), show
    )


def compile(*, project: str = ".", env: str = UNSET, vars: str = "{}", select: str = UNSET) -> int:
    """Render the SQL and build the graph.

    Writes manifest.json and compiled/ under .pz/target, for the whole project. It needs no credentials.

    Examples:
      pz compile
      pz compile --vars '{"min_amount": 50}'
    """
    from pz_shell.api import compiling

    def show(compiled: "Compiled") -> None:
        warn(compiled.manifest.warnings)
        chosen = "" if select == UNSET else f", {len(compiled.nodes)} selected"
        say(f"compiled {len(compiled.manifest.nodes)} nodes{chosen} (.pz/target/manifest.json)")

    return finish(
        workspace_of(project, env, vars).bind(lambda workspace: compiling.compile(workspace, selection_of(select))),
        show,
    )


def plan(
    *names: str,
    project: str = ".",
    env: str = UNSET,
    vars: str = "{}",
    select: str = UNSET,
    all: bool = False,
    backend: str = UNSET,
    no_lock_check: bool = False,
) -> int:
    """Show how each node would run, and the memory budget.

    Writes .pz/target/plan.json for the whole project; a selection only narrows the table. It needs no credentials.

    Examples:
      pz plan
      pz plan orders_enriched
      pz plan --backend spark
    """
    from pz_shell.api import planning
    from pz_shell.cli.tables import plan_text

    def show(planned: planning.Planned) -> None:
        warn(planned.plan.manifest.warnings)
        say(plan_text(planned))

    chosen = selection_of(select, names, all)
    opened = workspace_of(project, env, vars, backend=backend)
    return finish(opened.bind(lambda workspace: planning.plan(workspace, chosen)), show)


def ls(*, project: str = ".", env: str = UNSET, vars: str = "{}", select: str = UNSET) -> int:
    """List the nodes, parents first.

    Examples:
      pz ls
      pz ls --select 'source:raw.orders+'
    """
    from pz_pure.artifacts.outline import snake_kind
    from pz_shell.api import compiling

    def show(compiled: "Compiled") -> None:
        warn(compiled.manifest.warnings)
        say(table([("kind", "name", "tags"), *((snake_kind(n), n.name, ",".join(n.tags)) for n in compiled.nodes)]))

    return finish(
        workspace_of(project, env, vars).bind(lambda workspace: compiling.ls(workspace, selection_of(select))), show
    )
