"""Where each client keeps its servers and skills, and its file with pz in it."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.mcp.pipeline_edits import saved_like
from pz_pure.mcp.rewriting import BOM
from pz_pure.problems import Place, Problem, Problems, listed, suggest


class Client(NamedTuple):
    file: str
    """Under the project, unless it starts with `~/`."""
    section: str
    skills: str
    defaults: Mapping[str, Any]


CLIENTS = {
    "vscode": Client(".vscode/mcp.json", "servers", "github", {"type": "stdio"}),
    "claude-code": Client(".mcp.json", "mcpServers", "claudecode", {}),
    "copilot-cli": Client("~/.copilot/mcp-config.json", "mcpServers", "github", {"type": "local", "tools": ["*"]}),
    "opencode": Client("opencode.json", "mcp", "opencode", {"type": "local", "enabled": True}),
}
SKILL = "pz-pipelines"
SKILL_FOLDERS = {
    "standard": ".agents/skills",
    "claudecode": ".claude/skills",
    "github": ".github/skills",
    "opencode": ".opencode/skills",
}
_STRING = r'"(?:[^"\\]|\\.)*+"'


def _bad(message: str, hint: str, file: str | None = None) -> Problem:
    return Problem(Code.BAD_CLIENT_SETUP, message, Place(file) if file else None, hint)


def chosen(names: Sequence[str], every: bool, locations: str | None) -> Result[tuple[list[str], list[str]], Problems]:
    """The clients, and the folders that get the skill."""
    found = [_bad(f"'{name}' is not a client", suggest(name, CLIENTS)) for name in names if name not in CLIENTS]
    if not (names or every):
        found.append(_bad("no client is named", f"give --all, or some of: {listed(CLIENTS)}"))
    clients = [name for name in CLIENTS if every or name in names]
    places = ["standard", *(CLIENTS[name].skills for name in clients)]
    if locations is not None:
        places = {"all": list(SKILL_FOLDERS), "none": []}.get(locations, [n.strip() for n in locations.split(",")])
    hint = f"give all, none, or some of: {listed(SKILL_FOLDERS)}"
    found += (_bad(f"'{place}' is not a skill location", hint) for place in places if place not in SKILL_FOLDERS)
    folders = [folder for place, folder in SKILL_FOLDERS.items() if place in places]
    return Failure(tuple(found)) if found else Success((clients, folders))


def entry_for(name: str, flags: Sequence[str], present: Mapping[str, Any]) -> dict[str, Any]:
    """What else the entry has, such as `env`, stays."""
    arguments = ["mcp", *flags]
    own = {"command": ["pz", *arguments]} if name == "opencode" else {"command": "pz", "args": arguments}
    return {**CLIENTS[name].defaults, **present, **own}


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError):
        return None


def _member(text: str, opening: int, key: str) -> tuple[int, int] | None:
    """Where the key's value starts and ends, in the object that opens there. The last of a repeated key counts."""
    found, at = None, opening + 1
    while name := re.compile(rf"[\s,]*({_STRING})\s*:\s*").match(text, at):
        at = json.JSONDecoder().raw_decode(text, name.end())[1]
        found = (name.end(), at) if json.loads(name[1]) == key else found
    return found


def _put(text: str, opening: int, path: Sequence[str], value: object, step: str, depth: int = 1) -> str:
    member, margin = _member(text, opening, path[0]), "\n" + step * depth
    if member and path[1:]:
        return _put(text, member[0], path[1:], value, step, depth + 1)
    for key in reversed(path[1:]):
        value = {key: value}
    new = json.dumps(value, indent=step, ensure_ascii=False).replace("\n", margin)
    if member:
        return text[: member[0]] + new + text[member[1] :]
    closing = json.JSONDecoder().raw_decode(text, opening)[1] - 1
    last = len(text[:closing].rstrip())
    comma, rest = ("", "\n" + step * (depth - 1) + text[closing:]) if last == opening + 1 else (",", text[last:])
    return f"{text[:last]}{comma}{margin}{json.dumps(path[0])}: {new}{rest}"


def configured(name: str, old: str | None, flags: Sequence[str]) -> Result[str, Problems]:
    """The client's file with the `pz` entry in it, and every other byte as it was."""
    file, section, *_ = CLIENTS[name]
    text = (old or "").removeprefix(BOM)
    if (document := _parsed(text)) is None:
        bare = re.sub(rf"(?s)({_STRING})|//[^\n]*|/\*.*?\*/", r"\1", text)
        if _parsed(re.sub(rf"({_STRING})|,(?=\s*[\]}}])", r"\1", bare)) is not None:
            hint = f'add this under "{section}" yourself: "pz": {json.dumps(entry_for(name, flags, {}))}'
            message = "the file has comments or trailing commas, so it is left as it is"
            return Failure((Problem(Code.COMMENTED_CONFIG, message, Place(file), hint),))
    servers = document.get(section, {}) if isinstance(document, dict) else None
    if not isinstance(servers, dict):
        return Failure((_bad(f'the file is not a JSON object with an object under "{section}"', "correct it", file),))
    present = servers.get("pz")
    entry = entry_for(name, flags, present if isinstance(present, dict) else {})
    if old and entry == present:
        return Success(old)
    text = text if text.strip() else "{}\n"
    step = found[1] if (found := re.search(r'(?m)^([ \t]+)"', text)) else "  "
    return Success(saved_like(old, _put(text, text.index("{"), (section, "pz"), entry, step)))
