"""A connection that a client has pointed somewhere new waits for the user, since using it would send credentials.

The hold is a comment in connections.yml. It outlasts the server, shows in review, and no tool can take it away.
"""

import re
from collections.abc import Collection, Iterable

from pz_pure.codes import Code
from pz_pure.document import Entries
from pz_pure.mcp.paths import LOCAL_KEYS, is_local
from pz_pure.mcp.rewriting import BOM, line_ending, meaning
from pz_pure.problems import Place, Problem, Problems
from pz_pure.project import settings
from pz_pure.project.connections import FILE
from pz_pure.project.variables import references
from pz_pure.project.yaml_text import parse_yaml
from pz_pure.spec import ConnectorSpec

_LINE = "# pz mcp: review connection {}, then delete this line to let the tools use it"
_HOLD = re.compile(r"(?:^|(?<=[\r\n]))[ \t]*# pz mcp: review connection (\w+)[^\r\n]*(?:\r\n|\r|\n)?")
_TUNING = re.compile(r"entities|retry|retry_after|rate_limit|max_concurrency|max_response_mb|\w*timeout_seconds")


def held(text: str) -> set[str]:
    return set(_HOLD.findall(text.removeprefix(BOM)))


def with_holds(text: str, names: Collection[str]) -> str:
    """The text with a line for just these connections."""
    body = _HOLD.sub(lambda found: found[0] if found[1] in names else "", text.removeprefix(BOM))
    eol = line_ending(body)
    for name in sorted(set(names) - held(body)):
        body += eol * (body[-1:] not in "\r\n") + _LINE.format(name) + eol
    return BOM * text.startswith(BOM) + body


def _aim(connection: Entries) -> Entries:
    return connection._replace(entries=tuple(each for each in connection.entries if not _TUNING.fullmatch(each.key)))


def needs_review(before: Entries | None, after: Entries, spec: ConnectorSpec | None) -> bool:
    """Even with no variable in its options, a driver may send what it finds in the environment."""
    options = _aim(after)
    if before is not None and meaning(_aim(before)) == meaning(options):
        return False
    plain = not options.without("connector", "storage_version", "memory_mib", *LOCAL_KEYS).entries
    return not (spec and is_local(spec) and plain and next(references(options), None) is None)


def waiting(text: str, used: Iterable[str]) -> Problems:
    hint = "ask the user to check where it connects and with which variables, and to delete this line"
    names, body = set(used), text.removeprefix(BOM)
    return tuple(
        Problem(Code.NOT_REVIEWED, f"connection {found[1]} waits for the user's review", at, hint)
        for found in _HOLD.finditer(body)
        if found[1] in names
        for at in [Place(FILE, len(body[: found.start()].splitlines()) + 1)]
    )


def state_connection(project_yml: str) -> list[str]:
    """The connection that the state is kept in, if any."""
    doc = parse_yaml(settings.FILE, project_yml).value_or(None)
    entry = doc and settings.top_options(doc, []).section("state").find("connection")
    return [getattr(entry.value, "text", "")] if entry else []
