"""A plan for DuckDB becomes one for Spark, and the users' SQL is translated as far as its columns are known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from returns.result import Failure

from pz_pure.codes import Code
from pz_pure.columns.types import Column
from pz_pure.compile.endpoints import location
from pz_pure.compile.manifest import Check, Manifest, Node, Pipeline, SinkWrite, SourceLoad
from pz_pure.hidden import Hidden, show
from pz_pure.masking import Masker
from pz_pure.plan.plan import Plan, Step
from pz_pure.problems import Problem
from pz_pure.project.model import CustomSql
from pz_pure.run import rejects
from pz_pure.run.rehearsal import place_of
from pz_pure.spark.translate import Untranslatable, translate
from pz_pure.spark.types import quoted
from pz_pure.spec import Capability
from pz_pure.sqltext import named_tables, rejects_table

_FORMATS = ("parquet", "csv", "tsv", "json")


def authored_sql(node: Node) -> str | None:
    """What a user wrote. It runs on Spark or not at all, while pz's own SQL may fall back to DuckDB."""
    match node.work:
        case Pipeline(sql):
            return sql
        case Check(_, check) if isinstance(check.rule, CustomSql):
            return check.rule.sql
    return None


def refusal(node: Node, why: Untranslatable) -> Problem:
    message = f"{node.name}: Spark cannot give the same result for {why.construct}"
    return Problem(Code.NOT_ON_SPARK, message, place_of(node, why.line), why.hint)


def translations(
    manifest: Manifest, columns: Mapping[str, Sequence[Column]]
) -> tuple[dict[str, str], dict[str, Problem]]:
    """The text of each file for .pz/target/spark, and by node what cannot be translated."""
    known = {name.lower(): own for name, own in columns.items()}
    known |= {rejects_table(name).lower(): rejects.COLUMNS for name, node in manifest.nodes.items() if node.quarantines}
    files, refused, mask = {}, {}, Masker((), manifest.variables, manifest.nodes)
    for name, node in manifest.nodes.items():
        if (sql := authored_sql(node)) is None:
            continue
        tables = {table: known.get(table) for table in named_tables(sql)}
        if isinstance(result := translate(sql, tables, _in_staging), Failure):
            problem = refusal(node, result.failure())
            refused[name] = replace(problem, message=mask(problem.message), hint=mask(problem.hint))
            continue
        if isinstance(sql, Hidden):
            result = translate(show(sql), tables, _in_staging)
        if (shown := result.value_or(None)) is None:
            files[f"{name}.sql"] = "-- not shown: it depends on a value that is known only when it runs\n"
        else:
            note = "-- provisional: it is translated again once the columns of its inputs are known\n"
            files[f"{name}.sql"] = note * shown.provisional + shown.sql + "\n"
    return files, refused


def _in_staging(name: str) -> str:
    return f"staging.{quoted(name)}"


def on_spark(plan: Plan) -> Plan:
    """Every node's rows are stored, so nothing is fused and no sink starts early."""
    steps = {name: _step(step, plan.manifest)._replace(fuses=False, follows=None) for name, step in plan.steps.items()}
    return replace(plan, steps=steps)


def _step(step: Step, manifest: Manifest) -> Step:
    work, sifted = step.node.work, step.node.quarantines
    if isinstance(work, Pipeline):
        return step._replace(strategy="spark_sql", reason="table" + "; pz reads it to find the rejects" * sifted)
    if isinstance(work, Check):
        return step._replace(strategy="spark_sql")
    connection = manifest.connections[work.connection]
    how, *rest = (part for part in step.reason.split("; ") if not part.startswith("may start"))
    place = location(work, connection) if connection.spec.can(Capability.IN_PLACE) else None
    if not (step.native and place and place.format in _FORMATS) or sifted:
        way = "into" if isinstance(work, SourceLoad) else "from"
        return step._replace(reason="; ".join((f"{how}, through pz {way} shared staging", *rest)))
    if isinstance(work, SinkWrite):
        return step._replace(strategy="spark_copy", reason="; ".join((f"executors write {place.format}", *rest)))
    in_place = step.in_place and place.format == "parquet"
    rest = [part for part in rest if in_place or "in place" not in part]
    # Spark pushes a pipeline's filter into Parquet files by itself. But state depends on which rows land.
    pushdown = step.pushdown if work.read.sync else step.pushdown._replace(predicate=None, whole_filter=False)
    return step._replace(
        strategy="spark_scan",
        reason="; ".join((f"executors read {place.format}", *rest)),
        pushdown=pushdown,
        in_place=in_place,
    )
