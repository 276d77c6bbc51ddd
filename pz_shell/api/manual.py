"""The manual that ships with pz."""

from pathlib import Path

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.mcp.manual import Page, page_of
from pz_pure.problems import Problem, Problems

_PACKAGE = Path(__file__).parents[1]
_DOCS = _PACKAGE / "_docs" if (_PACKAGE / "_docs").is_dir() else _PACKAGE.parent / "docs"


def pages() -> Result[dict[str, Page], Problems]:
    """By slug."""
    files = sorted(_DOCS.glob("*.md"), key=lambda file: file.stem)
    if found := {file.stem: page_of(file.stem, file.read_text("utf-8")) for file in files}:
        return Success(found)
    return Failure((Problem(Code.NO_MANUAL, "this installation has no manual", None, "install pz again"),))
