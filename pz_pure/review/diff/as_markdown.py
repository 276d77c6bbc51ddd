"""`pz diff` for a pull request. All that a project or its data supplied is inside code, so it stays text."""

import re
from collections.abc import Iterable

from pz_pure.review.diff.phrases import KINDS, counts, details, option_line, row_lines, summary
from pz_pure.review.diff.report import Report

_OPEN_UP_TO = 12
"""Past this many nodes their details are folded away."""


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = " ".join(text.splitlines())
    fence, pad = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}"


def _block(lines: Iterable[str]) -> list[str]:
    text = "\n".join(lines)
    return [f"{_fence(text, 3)}diff\n{text}\n{_fence(text, 3)}"] if text else []


def _folded(title: str, blocks: list[str]) -> list[str]:
    return [f"<details><summary>{title}</summary>", *blocks, "</details>"]


def diff_markdown(report: Report) -> str:
    blocks = [f"## pz diff: {summary(report)}"]
    if report.hazards:
        blocks.append("### Hazards")
        for hazard in report.hazards:
            blocks += [
                f"**{hazard.code}** {_code(hazard.node)}",
                *_block([f"- {hazard.cause}", f"+ to do: {hazard.remedy}"]),
            ]
    if report.data:
        blocks.append("### Data")
        for rows in report.data:
            blocks += [f"{_code(rows.sink)}: {_code(counts(rows))}", *_block(row_lines(rows))]
    shown: list[list[str]] = []
    quiet = []
    for node in report.nodes:
        title = f"{KINDS.get(node.kind, node.kind)} {_code(node.name)}"
        if (block := _block(details(node))) or node.change != "downstream":
            shown.append([f"**{node.change}** {title}", *block])
        else:
            quiet.append(f"- {title}")
    if report.engine:
        shown.append(["**changed** engine", *_block(map(option_line, report.engine))])
    if shown or quiet:
        listed = [block for each in shown for block in each]
        blocks += ["### Nodes", *(_folded(f"{len(shown)} with differences", listed) if shown[_OPEN_UP_TO:] else listed)]
        blocks += _folded(f"{len(quiet)} only downstream", ["\n".join(quiet)]) if quiet else []
    return "\n\n".join(blocks) + "\n"
