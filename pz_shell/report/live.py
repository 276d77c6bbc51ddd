"""Events on a terminal: ended nodes scroll up as lines, above a live tree of what is running."""

import os
import time

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from pz_pure.artifacts.events import NodeCompleted, NodeProgress, NodeStarted, RunCompleted, RunEvent, RunStarted
from pz_shell.report.output import complain, printable
from pz_shell.report.plain import is_aside, text_of

_STYLES = {"ok": "green", "FAIL": "bold red", "skip": "yellow", "warning:": "yellow", "note:": "cyan"}
_KINDS = {"SourceLoad": "sources", "Pipeline": "pipelines", "Check": "checks", "SinkWrite": "sinks"}


class LiveView:
    def __init__(self) -> None:
        self._project = ""
        self._totals = dict.fromkeys(_KINDS, 0)
        self._ended = dict.fromkeys(_KINDS, 0)
        self._running: dict[str, tuple[str, float, Spinner]] = {}
        self._moved: dict[str, str] = {}
        self._console = Console(highlight=False, color_system=None if os.environ.get("NO_COLOR") else "auto")
        self._live = Live(console=self._console, get_renderable=self._tree, transient=True, redirect_stderr=False)

    def _tree(self) -> RenderableType:
        total, ended = sum(self._totals.values()), sum(self._ended.values())
        head = Table.grid(padding=(0, 1))
        head.add_row(Text(self._project, "bold"), ProgressBar(total, ended, width=30), f"{ended}/{total}")
        tree = Tree(head)
        for kind, label in _KINDS.items():
            if self._totals[kind]:
                branch = tree.add(f"{label} {self._ended[kind]}/{self._totals[kind]}")
                for name, (own, began, spinner) in list(self._running.items()):
                    if own == kind:
                        spinner.update(
                            text=Text(f"{printable(name)} {time.monotonic() - began:.1f}s{self._moved.get(name, '')}")
                        )
                        branch.add(spinner)
        return tree

    def show(self, event: RunEvent) -> None:
        match event.what:
            case RunStarted(project, nodes):
                self._totals, self._ended = dict.fromkeys(_KINDS, 0), dict.fromkeys(_KINDS, 0)
                self._project = printable(project)
                for node in nodes:
                    self._totals[node.kind] += 1
                self._live.start(refresh=True)
            case NodeStarted(node):
                self._running[node.name] = node.kind, time.monotonic(), Spinner("dots")
            case NodeProgress(node, rows, size):
                self._moved[node.name] = f", {rows:,} rows, {size / 2**20:,.0f} MiB"
            case NodeCompleted(result):
                self._running.pop(result.node.name, None)
                self._ended[result.node.kind] += result.work.provenance != "carried_forward"
            case RunCompleted():
                self._live.stop()
        if (text := text_of(event)) and is_aside(event.what):
            complain(text)
        elif text:
            word, _, rest = printable(text).partition(" ")
            self._console.print(Text.assemble((word, _STYLES.get(word, "bold")), " ", rest), soft_wrap=True)

    def close(self) -> None:
        self._live.stop()
