"""`pz diff` for a terminal."""

from collections.abc import Iterable

from pz_pure.review.diff.phrases import KINDS, counts, details, option_line, row_lines, summary
from pz_pure.review.diff.report import Report


def _under(heading: str, lines: Iterable[str]) -> str:
    return "\n".join([heading, *(f"    {line}" for line in lines)])


def diff_text(report: Report) -> str:
    blocks = [_under(f"hazard {h.code} {h.node}: {h.cause}", [f"to do: {h.remedy}"]) for h in report.hazards]
    quiet = []
    for node in report.nodes:
        heading = f"{node.change} {KINDS.get(node.kind, node.kind)} {node.name}"
        if (lines := list(details(node))) or node.change != "downstream":
            blocks.append(_under(heading + f" ({node.file})" * (node.kind == "pipeline"), lines))
        else:
            quiet.append(heading)
    blocks += ["\n".join(quiet)] * bool(quiet)
    blocks += [_under("changed engine", map(option_line, report.engine))] * bool(report.engine)
    blocks += (_under(f"data {rows.sink}: {counts(rows)}", row_lines(rows)) for rows in report.data or ())
    blocks += ["data: no sink's rows can differ"] * (report.data == () and not report.is_empty)
    return "\n\n".join([*blocks, summary(report)]) + "\n"
