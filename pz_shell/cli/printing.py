"""How the verbs that run nodes print, by their flags and the terminal."""

import os
import sys
from typing import NamedTuple

from clize import ArgumentError

from pz_pure.artifacts.events import RunEvent, is_failure
from pz_shell.cli.common import advised, wants_json
from pz_shell.report.output import View, complain, say


class _OnlyFailures(NamedTuple):
    view: View

    def show(self, event: RunEvent) -> None:
        if is_failure(event.what):
            self.view.show(event)

    def close(self) -> None:
        self.view.close()


class Printing(NamedTuple):
    json: bool
    quiet: bool
    log_sql: bool

    def note(self, text: str) -> None:
        if not self.quiet:
            (complain if self.json else say)(advised(text))

    def view(self) -> View:
        return _OnlyFailures(self._whole()) if self.quiet else self._whole()

    def _whole(self) -> View:
        if self.json:
            from pz_shell.report.ndjson import NdjsonView

            return NdjsonView()
        watched = sys.stdout and sys.stdout.isatty() and "CI" not in os.environ and os.environ.get("TERM") != "dumb"
        if watched and not self.quiet:
            from pz_shell.report.live import LiveView

            return LiveView()
        from pz_shell.report.plain import PlainView

        return PlainView()


def printing_of(log_format: str, quiet: bool, log_sql: bool) -> Printing:
    printing = Printing(wants_json(log_format), quiet, log_sql)
    if log_sql and (quiet or not printing.json):
        raise ArgumentError("--log-sql needs --log-format json, and does not go with --quiet")
    return printing
