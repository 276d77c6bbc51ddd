"""`editor setup`."""

import os
import shutil
from pathlib import Path
from tempfile import NamedTemporaryFile

from returns.result import Failure, Result, Success

from pz_connectors.durable import replace_text
from pz_pure.codes import Code
from pz_pure.problems import Place, Problem, Problems
from pz_pure.project import settings
from pz_pure.project.editors import FOLDER, linked, schema_files
from pz_pure.project.load import NO_PROJECT
from pz_shell.api.compiling import Workspace, available_specs
from pz_shell.store.project_files import read_project


def setup(workspace: Workspace) -> Result[tuple[str, ...], Problems]:
    """Writes the schemas and links each YAML file to its own. Returns the paths that changed.

    The project need not be valid, but its packages must be restored, or their connectors would drop out.
    """
    return read_project(workspace.directory).bind(lambda files: _setup(workspace, files))


def _setup(workspace: Workspace, files: dict[str, str]) -> Result[tuple[str, ...], Problems]:
    if settings.FILE not in files:
        return Failure((NO_PROJECT,))
    specs, unrestored = available_specs(workspace, files)
    if unrestored:
        return Failure(unrestored)
    schemas = schema_files(spec for name in sorted(specs) if (spec := specs.get(name)))
    yaml_paths = [path for path in files if path.lower().endswith(".yml") and not path.startswith("macros/")]
    changed, path = [], FOLDER
    try:
        (workspace.directory / FOLDER).mkdir(exist_ok=True)
        for path in (*schemas, *yaml_paths):
            file = workspace.directory / path
            old = file.read_bytes().decode(errors="replace") if file.exists() else ""
            # git may have checked a schema out with CRLF. A link's target may be shared, and is not ours to edit.
            new = schemas[path] if path in schemas else old if file.is_symlink() else linked(path, old)
            if new not in (old, old.replace("\r\n", "\n")):
                _rewrite(file, new)
                changed.append(path)
    except OSError as error:
        message = f"cannot write this: {error.strerror}"
        return Failure((Problem(Code.EDITOR_FILE, message, Place(path), "make it writable, and run this again"),))
    return Success(tuple(changed))


def _rewrite(file: Path, text: str) -> None:
    """connections.yml may be readable by its owner alone, and must stay so."""
    if not file.exists() or file.is_symlink():
        replace_text(file, text)
        return
    with NamedTemporaryFile(dir=file.parent, prefix=".tmp-", delete=False) as new:
        try:
            new.write(text.encode())
            new.flush()
            shutil.copymode(file, new.name)
            os.replace(new.name, file)
        except BaseException:
            os.unlink(new.name)
            raise
