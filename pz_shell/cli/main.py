"""The `pz` command."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

_HELP = ("-h", "--help", "-?")


def main() -> NoReturn:
    # Start-up makes many objects and frees few, so collecting during it only costs time.
    gc.set_threshold(200_000, 20, 100)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = 3
    with suppress(KeyboardInterrupt):
        code = dispatch(sys.argv[1:])
    # Everything is flushed and closed. An orderly exit would only wait for a blocked pipe, and free memory.
    os._exit(code)


def dispatch(arguments: Sequence[str]) -> int:
    from clize import ArgumentError, Clize

    from pz_pure.codes import Code
    from pz_pure.problems import Problem, suggest
    from pz_shell.cli import manual
    from pz_shell.cli.common import Refused, refuse
    from pz_shell.cli.verbs import VERBS
    from pz_shell.report.output import complain, say

    verb, *rest = arguments or ["--help"]
    family = [name for name in VERBS if name.startswith(f"{verb} ")]
    if family and rest and rest[0] not in _HELP and not (verb in VERBS and rest[0].startswith("-")):
        verb = f"{verb} {rest.pop(0)}"
    if family and " " not in verb and verb not in VERBS:
        say("\n\n".join(map(manual.verb_help, family)))
        return 0 if rest else 2
    if verb == "__complete":
        from pz_shell.cli.completion import answer

        say(answer(" ".join(rest)))
    elif verb == "--version":
        from importlib.metadata import version

        say(f"pz {version('pz')}")
    elif verb in (*_HELP, "help"):
        say(manual.verb_help(" ".join(rest)) if " ".join(rest) in VERBS else manual.overview())
    elif verb not in VERBS:
        return refuse([Problem(Code.USAGE, f"'{verb}' is not a pz command", None, suggest(verb, VERBS))])
    elif any(argument in _HELP for argument in rest):
        say(manual.verb_help(verb))
    else:
        try:
            return int(Clize(VERBS[verb], help_names=())(f"pz {verb}", *rest))
        except ArgumentError as error:
            return refuse([Problem(Code.USAGE, error.message, None, f"see `pz {verb} --help`")])
        except Refused as refused:
            return refuse(refused.args)
        except Exception as error:
            from pz_shell.execute.failures import failure_of

            failure = failure_of(error)
            complain(str(Problem(failure.code, failure.message, None, failure.hint or "")))
            return 3 if failure.code is Code.INTERNAL else 2
    return 0
