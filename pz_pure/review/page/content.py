"""All that the page knows, as one value. Of a connection it has the name and the connector, and no option."""

from collections.abc import Iterator, Mapping
from typing import Any

from pz_pure.compile.manifest import Check, Manifest, Pipeline, SinkWrite, SourceLoad, Work
from pz_pure.hidden import show
from pz_pure.masking import Masker
from pz_pure.problems import listed
from pz_pure.project.model import (
    AcceptedValues,
    Capture,
    CustomSql,
    Feed,
    Freshness,
    Incremental,
    NotNull,
    RowCount,
    Rule,
    Unique,
)
from pz_pure.review.lineage.formats import table_json
from pz_pure.review.lineage.partial import partial_results
from pz_pure.review.lineage.project import cursor_shown, lineage_of
from pz_pure.review.lineage.sensitive import Sensitive, sensitive
from pz_pure.review.page.latest_run import run_json
from pz_pure.review.page.layout import HEIGHT, WIDTH, lay_out


def content(manifest: Manifest, results: Mapping[str, Any] | None) -> dict[str, object]:
    """`results` is a run's run_results.json."""
    lineage, mask = lineage_of(manifest), Masker((), manifest.variables, manifest.nodes)
    layout = lay_out({name: table.parents for name, table in lineage.items()})
    checks: dict[str, list[object]] = {}
    private = sensitive(lineage)
    for name, node in manifest.nodes.items():
        if isinstance(check := node.work, Check):
            checks.setdefault(check.pipeline, []).append(_check(name, check, private[check.pipeline]))
    warnings: dict[str, list[object]] = {}
    for problem in (*manifest.warnings, *partial_results(manifest, lineage)):
        shown = {"code": problem.code, "message": mask(problem.message), "hint": mask(problem.hint)}
        warnings.setdefault(problem.at.file if problem.at else "", []).append(shown)
    nodes = []
    for name, table in lineage.items():
        work = manifest.nodes[name].work if name in manifest.nodes else None
        query = show(work.read.options.values.get("query")) if isinstance(work, SourceLoad) else None
        nodes.append(
            {
                **table_json(table),
                **layout.spots[name]._asdict(),
                "label": work.key if isinstance(work, SourceLoad) else name,
                "facts": {"File": str(table.at), **dict(_facts(work, manifest))},
                "sql": query or table.sql,
                "checks": checks.get(name, ()),
                "warnings": warnings.get(table.at.file, ()) if table.sql else (),
            }
        )
    return {
        "project": manifest.project,
        "version": manifest.version,
        "box": {"width": WIDTH, "height": HEIGHT},
        "nodes": nodes,
        "run": results and run_json(results, manifest, lineage),
    }


def _facts(work: Work | None, manifest: Manifest) -> Iterator[tuple[str, str]]:
    if isinstance(work, SourceLoad | SinkWrite):
        yield "Connector", manifest.connections[work.connection].spec.name
    match work:
        case SourceLoad(read=read):
            modes = {Feed: "new files", Capture: "change capture", type(None): "in full"}
            sync = read.sync
            yield "Read", f"by {cursor_shown(read)}" if isinstance(sync, Incremental) else modes[type(sync)]
        case SinkWrite(write=write):
            yield "Strategy", write.strategy
            for label, key in (("Keys", "keys"), ("Order by", "order_by"), ("Partitions", "partition_by")):
                if names := show(write.options.values.get(key)):
                    yield label, ", ".join(names)
        case Pipeline(origin=origin):
            if origin.sidecar.materialization:
                yield "Stored as", origin.sidecar.materialization
            if origin.sidecar.tags:
                yield "Tags", ", ".join(origin.sidecar.tags)


def _check(name: str, check: Check, private: Sensitive) -> dict[str, object]:
    rule = check.check.rule
    sql = rule.sql if isinstance(rule, CustomSql) else None
    return {
        "name": name,
        "type": check.check.type,
        "of": _subject(rule, private),
        "onFail": check.check.on_fail,
        "sql": sql,
    }


def _subject(rule: Rule, private: Sensitive) -> str:
    match rule:
        case NotNull(columns) | Unique(columns):
            return ", ".join(columns)
        case RowCount(least, most):
            return ", ".join(f"{word} {bound}" for word, bound in (("min", least), ("max", most)) if bound is not None)
        case Freshness(column, _, max_age):
            return f"{column} within {max_age}"
        case AcceptedValues(column, values):
            return f"{column} in {'•••' if private.among([column]) else listed(values)}"
        case CustomSql(name):
            return name
