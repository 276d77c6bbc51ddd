"""`init`."""

import json
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from returns.result import Failure, Result

from pz_pure.codes import Code
from pz_pure.problems import Place, Problem, Problems, suggest

_PACKAGE = Path(__file__).parents[1]
_TEMPLATES = _PACKAGE / "_templates" if (_PACKAGE / "_templates").is_dir() else _PACKAGE.parent / "templates"


class Template(NamedTuple):
    id: str
    summary: str
    next_command: str


def templates() -> list[Template]:
    """A template's README gives its summary in the first paragraph, and the first command to try."""
    found = []
    for readme in sorted(_TEMPLATES.glob("*/README.md")):
        text = readme.read_text(encoding="utf-8")
        command = next(line.strip() for line in text.splitlines() if line.strip().startswith(("pz ", "python3 ")))
        found.append(Template(readme.parent.name, " ".join(text.split("\n\n")[1].split()), command))
    return found


def init(directory: Path, template: str = "minimal") -> Result[Template, Problems]:
    from pz_shell.api import editors
    from pz_shell.api.compiling import Workspace

    known = {each.id: each for each in templates()}
    if template not in known:
        return Failure(
            (Problem(Code.UNKNOWN_TEMPLATE, f"there is no template '{template}'", None, suggest(template, known)),)
        )
    if directory.exists() and (not directory.is_dir() or any(path.name != ".git" for path in directory.iterdir())):
        return Failure(
            (
                Problem(
                    Code.INIT_NOT_EMPTY,
                    "the target is not an empty directory",
                    Place(str(directory)),
                    "choose a new name",
                ),
            )
        )
    source = _TEMPLATES / template
    for file in source.rglob("*"):
        if file.is_file() and not {".pz", "out"}.intersection(file.relative_to(source).parts):
            copy = directory / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    settings, name = directory / "project.yml", directory.resolve().name
    spelled = name if re.fullmatch(r"(?!null$)[a-z][\w-]*", name) else json.dumps(name, ensure_ascii=False)
    text = re.sub(r"(?m)^name: .*", lambda _: f"name: {spelled}", settings.read_text(encoding="utf-8"))
    settings.write_text(text, encoding="utf-8", errors="replace")
    return editors.setup(Workspace(directory)).map(lambda _: known[template])
