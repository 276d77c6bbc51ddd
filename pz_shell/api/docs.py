"""`docs`."""

from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from returns.result import Failure, Result, Success

from pz_connectors.durable import replace_text
from pz_pure.codes import Code
from pz_pure.compile.manifest import Manifest
from pz_pure.problems import Place, Problem, Problems
from pz_pure.review.page.content import content
from pz_pure.review.page.markup import page_html
from pz_shell.api.compiling import Workspace, manifest_of
from pz_shell.api.stores import using_store
from pz_shell.store.history import results
from pz_shell.store.local import LocalStore

DEFAULT = Path(".pz/docs/index.html")
_SCRIPTS = ("model.js", "graph.js", "details.js", "timeline.js", "main.js")


class Page(NamedTuple):
    file: Path
    run_id: str | None
    warnings: Problems


def docs(workspace: Workspace, output: Path | None = None, with_run: bool = True) -> Result[Page, Problems]:
    file = output.resolve() if output else workspace.directory / DEFAULT
    return manifest_of(workspace).bind(lambda manifest: _write(workspace, manifest, file, with_run))


def _latest_run(workspace: Workspace) -> tuple[dict[str, Any] | None, Problems]:
    stored = using_store(workspace, lambda store: Success(next(results(store), None)))
    if isinstance(stored, Success):
        return stored.unwrap(), ()
    cause = stored.failure()[0]
    message = f"the page shows only a run from this machine, since {cause.message}"
    warning = Problem(Code.RUN_NOT_SHOWN, message, cause.at, f"{cause.hint}, or pass --no-run")
    return next(results(LocalStore(workspace.home)), None), (warning,)


def _asset(name: str) -> str:
    return files("pz_shell").joinpath("page").joinpath(name).read_text(encoding="utf-8")


def _write(workspace: Workspace, manifest: Manifest, file: Path, with_run: bool) -> Result[Page, Problems]:
    run, warnings = _latest_run(workspace) if with_run else (None, ())
    html = page_html(content(manifest, run), _asset("page.html"), _asset("page.css"), "\n".join(map(_asset, _SCRIPTS)))
    try:
        if file.exists() and not file.is_file():  # Renaming onto a device would replace it.
            raise OSError(0, "it is not a regular file")
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_text(file, html)
    except OSError as error:
        hint = "give --output a file in a folder that you can write"
        return Failure(
            (Problem(Code.PAGE_NOT_WRITTEN, f"cannot write the page: {error.strerror}", Place(str(file)), hint),)
        )
    return Success(Page(file, run["runId"] if run else None, (*manifest.warnings, *warnings)))
