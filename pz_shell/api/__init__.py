"""One typed function per verb. They return values, and neither print, exit nor install signal handlers.

The names here are the public ones. Each verb has its own module, imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pz_pure.artifacts.events import RunEvent as RunEvent
    from pz_pure.artifacts.events import event_json as event_json
    from pz_pure.plan.selection import Selection as Selection
    from pz_pure.problems import Problem as Problem
    from pz_pure.review.diff.report import Report as Report
    from pz_shell.api.compiling import Compiled as Compiled
    from pz_shell.api.compiling import Workspace as Workspace
    from pz_shell.api.compiling import compile as compile
    from pz_shell.api.compiling import open_project as open_project
    from pz_shell.api.diffing import diff as diff
    from pz_shell.api.planning import Planned as Planned
    from pz_shell.api.planning import plan as plan
    from pz_shell.api.rejects import list_rejects as list_rejects
    from pz_shell.api.rejects import show_rejects as show_rejects
    from pz_shell.api.retrying import Retried as Retried
    from pz_shell.api.retrying import retry as retry
    from pz_shell.api.running import Controls as Controls
    from pz_shell.api.running import Outcome as Outcome
    from pz_shell.api.running import run as run
    from pz_shell.api.running import run_until_caught_up as run_until_caught_up
    from pz_shell.api.running import test as test
    from pz_shell.api.validating import validate as validate
    from pz_shell.report.plain import text_of as text_of
else:
    _MODULES = {
        "pz_pure.artifacts.events": ("RunEvent", "event_json"),
        "pz_pure.plan.selection": ("Selection",),
        "pz_pure.problems": ("Problem",),
        "pz_pure.review.diff.report": ("Report",),
        "pz_shell.api.compiling": ("Compiled", "Workspace", "compile", "open_project"),
        "pz_shell.api.diffing": ("diff",),
        "pz_shell.api.planning": ("Planned", "plan"),
        "pz_shell.api.rejects": ("list_rejects", "show_rejects"),
        "pz_shell.api.retrying": ("Retried", "retry"),
        "pz_shell.api.running": ("Controls", "Outcome", "run", "run_until_caught_up", "test"),
        "pz_shell.api.validating": ("validate",),
        "pz_shell.report.plain": ("text_of",),
    }
    __all__ = sorted(name for names in _MODULES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
