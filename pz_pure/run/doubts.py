"""What became of the appends that were cut off in their commits. Any other write is resumed or done again."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.problems import Problem, Problems
from pz_pure.run.journal import Intent, Record


def _in_doubt(earlier: Record, told: Mapping[str, bool]) -> dict[str, Intent]:
    """One that can be resumed is so only if the user has spoken of it."""
    intents = sorted(earlier.intents.items())
    return {
        name: each for name, each in intents if each.appends and each.rows and (each.confirmed is None or name in told)
    }


def to_ask(earlier: Record, selected: Collection[str], told: Mapping[str, bool]) -> dict[str, Intent]:
    """Also those said not to have committed: one that looks absent may only be waiting for the next write."""
    return {name: each for name, each in _in_doubt(earlier, told).items() if name in selected and not told.get(name)}


def settled(
    earlier: Record, told: Mapping[str, bool], answers: Mapping[str, bool | str | None]
) -> Result[Record, Problems]:
    """`answers` has what each connector that was asked knows, or why it could not say."""
    done, intents, found = dict(earlier.done), dict(earlier.intents), []
    for name, intent in _in_doubt(earlier, told).items():
        if intent.confirmed is not None:
            del intents[name]
        outcome = answer if isinstance(answer := answers.get(name), bool) else told.get(name)
        if outcome is None and name in answers:
            message = f"it is not known if run {earlier.run_id} appended its {intent.rows} row(s) to {name}"
            hint = f"look at the target, then add --assume-committed {name} or --assume-not-committed {name}"
            found.append(Problem(Code.COMMIT_IN_DOUBT, f"{message}: {answer}" if answer else message, None, hint))
        done |= {name: intent.rows} if outcome else {}
    for name in sorted(told.keys() - earlier.intents.keys()):
        found.append(Problem(Code.USAGE, f"no commit of {name} is in doubt", None, "leave the flag out"))
    return Failure(tuple(found)) if found else Success(replace(earlier, done=done, intents=intents))
