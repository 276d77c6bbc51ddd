"""Events as NDJSON. stdout carries nothing else."""

import json
import sys

import structlog

from pz_pure.artifacts.events import RunEvent, event_json
from pz_shell.report.output import complain
from pz_shell.report.plain import text_of


class NdjsonView:
    def __init__(self) -> None:
        self._render = structlog.processors.JSONRenderer(json.dumps, separators=(",", ":"))
        self._logger = structlog.WriteLogger(sys.stdout) if sys.stdout else None

    def show(self, event: RunEvent) -> None:
        if fields := event_json(event):
            line = self._render(None, "info", fields)
            if self._logger:
                self._logger.info(str(line))
        elif text := text_of(event):
            complain(text)

    def close(self) -> None:
        pass
