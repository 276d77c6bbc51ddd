"""A lineage as text, JSON or a Mermaid flowchart. The same lineage gives the same bytes."""

import json
import re
from collections.abc import Iterable, Iterator

from pz_pure.review.lineage.model import OTHERS, Column, Input, Lineage, Table
from pz_pure.sqltext import fold

_SHAPES = {"source": '[("{}")]', "pipeline": '["{}"]', "ephemeral": '("{}")', "sink": '[["{}"]]'}


def _word(name: str) -> str:
    return "*" if name == OTHERS else name if name.isidentifier() else json.dumps(name, ensure_ascii=False)


def _node(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) else _word(name)


def _listed(inputs: Iterable[Input]) -> str:
    groups: dict[str, list[str]] = {}
    for node, column, doubt in inputs:
        whole = f"any column of {node}" if node else "from outside the project"
        groups.setdefault(doubt, []).append(whole if column is None else f"{node}.{_word(column)}")
    lists = ((doubt.replace("\n", "\\n"), ", ".join(names)) for doubt, names in groups.items())
    return "; ".join(f"maybe {names} ({doubt})" if doubt else names for doubt, names in lists)


def _lines(table: Table) -> Iterator[str]:
    yield f"{table.kind} {_node(table.name)}" + (f" <- {', '.join(table.parents)}" if table.parents else "")
    rows = [
        (_word(column.name), column.origin, _listed(column.inputs) or _loaded(column))
        for column in table.columns.values()
    ]
    rows += [("(rows)", "chosen by", _listed(table.rows))] if table.rows else []
    width = max((len(row[0]) for row in rows), default=0)
    yield from (f"  {name:{width}}  {origin:10}  {inputs}".rstrip() for name, origin, inputs in rows)


def _loaded(column: Column) -> str:
    return column.type or ("the source has no contract" if column.name == OTHERS else "")


def as_text(lineage: Lineage) -> str:
    return "\n\n".join("\n".join(_lines(table)) for table in lineage.values())


def _inputs(inputs: Iterable[Input]) -> list[dict[str, str | None]]:
    return [
        {"node": node or None, "column": "*" if column == OTHERS else column, **({"unknown": doubt} if doubt else {})}
        for node, column, doubt in inputs
    ]


def table_json(table: Table) -> dict[str, object]:
    columns = [
        {"name": c.name or "*", "origin": c.origin, "type": c.type, "redacted": c.redacted, "inputs": _inputs(c.inputs)}
        for c in table.columns.values()
    ]
    return {
        "name": table.name,
        "kind": table.kind,
        "file": table.at.file,
        "parents": table.parents,
        "columns": columns,
        "rows": _inputs(table.rows),
    }


def as_json(lineage: Lineage) -> str:
    """In ASCII, so that no terminal or encoding can spoil it."""
    return json.dumps({"version": 1, "nodes": [table_json(table) for table in lineage.values()]}, indent=2)


def _label(text: str) -> str:
    """Mermaid reads a label as Markdown and HTML, so all that could be syntax becomes an entity."""
    return re.sub(r"(?P<inner>(?<=[^\W_])(?:_+|[. ])(?=[^\W_]))|[\W_]", lambda m: m["inner"] or f"#{ord(m[0])};", text)


def as_mermaid(lineage: Lineage, columns: bool) -> str:
    """Of the nodes, or with `columns` of their columns."""
    ids = {name: f"n{number}" for number, name in enumerate(lineage)}
    if columns:
        return "\n".join(["flowchart LR", *_column_chart(lineage, ids)])
    boxes = (f"  {ids[name]}{_SHAPES[table.kind].format(_label(name))}" for name, table in lineage.items())
    edges = (f"  {ids[p]} --> {ids[name]}" for name, table in lineage.items() for p in table.parents if p in ids)
    return "\n".join(["flowchart LR", *boxes, *edges])


def _column_chart(lineage: Lineage, ids: dict[str, str]) -> Iterator[str]:
    boxes: dict[tuple[str, str], str] = {}
    for name, table in lineage.items():
        lines, edges = [], []
        for number, (key, column) in enumerate(table.columns.items()):
            box = boxes[name, key] = f"{ids[name]}c{number}"
            lines.append(f'    {box}["{_label(column.name or "*")}"]')
            edges += [f"  {start} {arrow} {box}" for start, arrow in _arrows(column.inputs, boxes)]
            if any(each.doubt for each in column.inputs):
                edges.append(f'  {box}u{{{{"unknown"}}}} -.-> {box}')
        if choosing := [f"  {start} -.-> {ids[name]}r" for start, _ in _arrows(table.rows, boxes)]:
            lines.append(f'    {ids[name]}r(["which rows"])')
        subgraph = [f'  subgraph {ids[name]}["{_label(name)}"]', *lines, "  end"] if lines else []
        yield from (*subgraph, *edges, *choosing)


def _arrows(inputs: Iterable[Input], boxes: dict[tuple[str, str], str]) -> Iterator[tuple[str, str]]:
    for node, column, doubt in inputs:
        if column is not None and (node, fold(column)) in boxes:
            yield boxes[node, fold(column)], "-.->" if doubt else "-->"
