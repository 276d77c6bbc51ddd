"""`pz diff --format json`. Apart from `nodes` and `hazards`, what is empty is left out."""

from collections.abc import Iterable
from typing import NamedTuple

from pz_pure.artifacts.target import pretty
from pz_pure.review.diff.changes import NodeChange
from pz_pure.review.diff.report import Report
from pz_pure.review.diff.rows import SinkRows


def _each(values: Iterable[NamedTuple]) -> list[object]:
    return [value._asdict() for value in values]


def _node(node: NodeChange) -> object:
    details = {
        "sql": node.sql,
        "options": _each(node.options),
        "plan": _each(node.plan),
        "columns": _each(node.columns),
    }
    known = {"name": node.name, "kind": node.kind, "change": node.change, "file": node.file}
    return known | {key: value for key, value in details.items() if value}


def _rows(rows: SinkRows) -> object:
    return rows._asdict() | {"columns": _each(rows.columns), "samples": _each(rows.samples)}


def diff_json(report: Report) -> str:
    hazards = [{"code": each.code, "node": each.node, "message": each.message} for each in report.hazards]
    document: dict[str, object] = {"nodes": [*map(_node, report.nodes)], "hazards": hazards}
    document |= {"engine": _each(report.engine)} if report.engine else {}
    document |= {} if report.data is None else {"data": [*map(_rows, report.data)]}
    return pretty(document)
