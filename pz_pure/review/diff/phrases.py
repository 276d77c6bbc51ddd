"""The wording that the text and the Markdown of a diff share."""

import json
from collections import Counter
from collections.abc import Iterator

from pz_pure.document import Value
from pz_pure.review.diff.changes import ColumnChange, Difference, NodeChange
from pz_pure.review.diff.report import Report
from pz_pure.review.diff.rows import Sample, SinkRows

KINDS = {"source_load": "source", "sink_write": "sink"}
SIGNS = {"added": "+", "removed": "-"}


def summary(report: Report) -> str:
    counts = Counter(node.change for node in report.nodes)
    parts = [f"{counts[change]} {change}" for change in ("added", "removed", "changed", "downstream") if counts[change]]
    parts += [f"{len(report.engine)} engine setting(s)"] * bool(report.engine)
    parts += [f"{len(report.hazards)} hazard{'s' * (len(report.hazards) != 1)}"]
    return "no changes" if report.is_empty else ", ".join(parts)


def _value(value: Value) -> str:
    plain = isinstance(value, str) and value and value.isprintable() and value == value.strip()
    return str(value) if plain else json.dumps(value, ensure_ascii=False, sort_keys=True)


def option_line(difference: Difference) -> str:
    name, before, after = difference
    if before is None or after is None:
        return f"+ {name}: {_value(after)}" if before is None else f"- {name}: {_value(before)}"
    return f"~ {name}: {_value(before)} -> {_value(after)}"


def column_line(column: ColumnChange) -> str:
    types = " -> ".join(filter(None, (column.before, column.after)))
    return f"{SIGNS.get(column.change, '~')} column {_value(column.name)} {types}".rstrip()


def details(node: NodeChange) -> Iterator[str]:
    """Each line starts with a sign or a blank. Options that a whole connection shares say nothing of a new node."""
    whole = node.change in SIGNS
    yield from (line if line == "@@" else f"{line[0]} {line[1:]}" for line in node.sql)
    yield from (option_line(each) for each in node.options if not (whole and each.name.startswith("connection.")))
    yield from (option_line(each._replace(name=f"plan {each.name}")) for each in node.plan)
    yield from map(column_line, node.columns if node.change != "removed" else ())


def counts(rows: SinkRows) -> str:
    changed = f", {rows.changed} changed, by {', '.join(rows.keys)}" if rows.keys else " (no key to match rows on)"
    return f"{rows.before} -> {rows.after} rows: {rows.added} added, {rows.removed} removed{changed}"


def _sample_line(sample: Sample) -> str:
    if sample.fate == "changed":
        return f"~ {', '.join(sample.key)}: {', '.join(sample.before)} -> {', '.join(sample.after)}"
    return f"{SIGNS[sample.fate]} {', '.join((*sample.key, *sample.before, *sample.after))}"


def row_lines(rows: SinkRows) -> list[str]:
    return [*map(column_line, rows.columns), *map(_sample_line, rows.samples)]
