"""Writing and removing a pipeline: which files, and with what text."""

import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from pz_pure.document import Entries
from pz_pure.mcp.connection_edits import bad_target
from pz_pure.mcp.rewriting import BOM, line_ending
from pz_pure.problems import Refusal, suggest
from pz_pure.project.connections import NAME
from pz_pure.project.editors import linked
from pz_pure.project.yaml_text import parse_yaml

_LONGEST_NAME = 200


class PipelineFiles(NamedTuple):
    sql: str
    sidecar: str


def _owner(path: str, text: str) -> str | None:
    doc = parse_yaml(path, text.removeprefix(BOM)).value_or(None)
    entry = doc.find("pipeline") if isinstance(doc, Entries) else None
    return getattr(entry.value, "text", None) if entry else None


def _pipelines(files: Mapping[str, str]) -> dict[str, str]:
    paths = (path for path in sorted(files) if path.startswith("pipelines/") and path.lower().endswith(".sql"))
    return {posixpath.basename(path)[: -len(".sql")]: path for path in paths}


def files_of(name: str, files: Mapping[str, str]) -> PipelineFiles:
    """Where they are, or else where they would go. Raises Refusal."""
    if not NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        hint = "use letters, digits and underscores, with no folder or extension"
        raise bad_target(f"{name!r} is not a pipeline's name", hint)
    known = _pipelines(files)
    if name not in known and (other := next((each for each in known if each.lower() == name.lower()), None)):
        raise bad_target(f"pipeline {other!r} differs only in case", "use that name")
    sidecars = (path for path in sorted(files) if path.startswith("pipelines/") and path.lower().endswith(".yml"))
    own = (path for path in sidecars if name in files[path] and _owner(path, files[path]) == name)
    sidecar = next(own, f"pipelines/configs/{name}.yml")
    return PipelineFiles(known.get(name, f"pipelines/{name}.sql"), sidecar)


def is_own_sidecar(name: str, path: str, files: Mapping[str, str]) -> bool:
    return path in files and _owner(path, files[path]) in (name, None)


def check_sidecar(name: str, path: str, text: str, files: Mapping[str, str]) -> None:
    """Raises Refusal."""
    if path in files and not is_own_sidecar(name, path, files):
        raise bad_target(f"{path} is another pipeline's sidecar", "ask the user to rename it")
    if (problem := parse_yaml(path, text.removeprefix(BOM)).swap().value_or(None)) is not None:
        raise Refusal(problem.code, problem.message, problem.at, problem.hint)
    if _owner(path, text) != name:
        raise bad_target("`checks_yaml` does not name this pipeline", f"start it with `pipeline: {name}`")


def check_exists(name: str, files: Mapping[str, str]) -> None:
    """Raises Refusal."""
    if name not in (known := _pipelines(files)):
        raise bad_target(f"there is no pipeline {name!r}", suggest(name, known, "pz_write_pipeline creates it"))


def as_loaded(text: str) -> str:
    return text.removeprefix(BOM).replace("\r\n", "\n").replace("\r", "\n")


def as_query(sql: str) -> str:
    return (text := as_loaded(sql)) + "\n" * (not text.endswith("\n"))


def keeping_link(path: str, old: str | None, text: str) -> str:
    """A sidecar that is overwritten stays linked to its JSON Schema."""
    return linked(path, text) if old and linked(path, old) == old else text


def saved_like(old: str | None, text: str) -> str:
    """A file that is overwritten keeps its BOM and its line endings."""
    return text if old is None else BOM * old.startswith(BOM) + as_loaded(text).replace("\n", line_ending(old))
