"""The options that set bad rows aside, on a read and on a check."""

from pz_pure.codes import Code
from pz_pure.options import Option, Options
from pz_pure.problems import Problem

DEFAULT_MOST = 100
MAX_REJECTS = Option(
    "max_rejects",
    "integer",
    f"with `quarantine`, the most rows that one run may reject; unset, {DEFAULT_MOST}",
    minimum=0,
    code=Code.BAD_QUARANTINE,
)
ON_READ = (
    Option(
        "on_error",
        "text",
        "files and http: `quarantine` [sets bad rows aside](quarantine.md); unset, they fail the read",
        choices=("fail", "quarantine"),
        code=Code.BAD_QUARANTINE,
    ),
    MAX_REJECTS,
)


def most_rejects(options: Options, switch: str, found: list[Problem]) -> int | None:
    """None unless the option `switch` turns quarantine on."""
    most = options.integer("max_rejects")
    if options.text(switch) == "quarantine":
        return DEFAULT_MOST if most is None else most
    if most is not None:
        hint = f"set `{switch}: quarantine`, or remove it"
        found.append(Problem(Code.BAD_QUARANTINE, "max_rejects has no effect here", options.at("max_rejects"), hint))
    return None
