"""File texts become a Project."""

import posixpath
from collections.abc import Mapping

from returns.methods import partition
from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Value
from pz_pure.problems import Place, Problem, Problems, in_order, suggest
from pz_pure.project import connections, settings
from pz_pure.project.model import PipelineFile, Project, Sidecar
from pz_pure.project.packages import Package, read_packages
from pz_pure.project.sidecars import read_sidecar
from pz_pure.project.yaml_text import parse_yaml
from pz_pure.spec import Specs

FOLDERS = ("pipelines", "macros")
RETIRED_FOLDERS = ("sources", "sinks")
TOP_FILES = (settings.FILE, connections.FILE, "project.yaml", "connections.yaml")
SUFFIXES = (".sql", ".yml", ".yaml", ".jinja", ".j2")
NO_PROJECT = Problem(
    Code.BAD_YAML,
    "there is no project.yml here",
    Place(settings.FILE),
    "run pz in a project's directory, pass --project DIR, or start one with `pz init NAME`",
)


def settings_with_packages(files: Mapping[str, str]) -> settings.Settings | None:
    """What it takes to find the specs that `load` needs, if any package is declared. `load` reports the mistakes."""
    text = files.get(settings.FILE, "")
    doc = parse_yaml(settings.FILE, text).value_or(None) if "connectors" in text else None
    top = doc and settings.read_settings(doc, {}, {}, [])
    return top if top and top.packages else None


def declared_packages(files: Mapping[str, str]) -> Result[tuple[Package, ...], Problems]:
    """For a restore, which needs neither the environment's variables nor a sound project."""
    if settings.FILE not in files:
        return Failure((NO_PROJECT,))
    if isinstance(parsed := parse_yaml(settings.FILE, files[settings.FILE]), Failure):
        return Failure((parsed.failure(),))
    found: list[Problem] = []
    packages = read_packages(settings.top_options(parsed.unwrap(), found).elements("connectors"), found)
    return Failure(in_order(found)) if found else Success(packages)


def load(
    files: Mapping[str, str],
    specs: Specs,
    overrides: Mapping[str, Value],
    environ: Mapping[str, str],
    unrestored: Problems = (),
) -> Result[Project, Problems]:
    """`files` maps each project-relative path to its text; a retired folder appears as `name/`.

    The result is a failure only if the project cannot be made out at all. Other errors are in its findings.
    """
    paths = sorted(files)
    found = _misplaced(paths)
    if settings.FILE not in files:
        return Failure((*found, NO_PROJECT))

    sidecar_paths = _under(paths, "pipelines", ".yml")
    yaml_paths = [path for path in (settings.FILE, connections.FILE, *sidecar_paths) if path in files]
    parsed, unreadable = partition(parse_yaml(path, files[path]).map(_by_file) for path in yaml_paths)
    found += unreadable
    docs = dict(parsed)

    top = settings.read_settings(docs[settings.FILE], overrides, environ, found) if settings.FILE in docs else None
    declared = connections.read_connections(docs.get(connections.FILE, Entries(Place(connections.FILE))), specs, found)
    if unrestored:  # A connector that is missing is most likely in one of those packages.
        found = [*unrestored, *(problem for problem in found if problem.code is not Code.CONNECTOR_MISSING)]
    pipelines = _pipelines(files, _under(paths, "pipelines", ".sql"), found)
    for path in sidecar_paths:
        if path in docs:
            _attach(pipelines, *read_sidecar(docs[path], top is None or top.engine.check_samples, found), found)
    if top is None or (connections.FILE in files and connections.FILE not in docs):
        return Failure(in_order(found))
    macros = {path: files[path] for path in _under(paths, "macros", ".sql", ".jinja", ".j2")}
    return Success(
        Project(
            top.name, top.version, top.engine, top.vars, declared, pipelines, macros, top.variables, in_order(found)
        )
    )


def _by_file(doc: Doc) -> tuple[str, Doc]:
    return doc.at.file, doc


def _under(paths: list[str], folder: str, *suffixes: str) -> list[str]:
    return [path for path in paths if path.startswith(f"{folder}/") and path.lower().endswith(suffixes)]


def _misplaced(paths: list[str]) -> list[Problem]:
    found = []
    for path in paths:
        if path.lower().endswith(".yaml"):
            found.append(Problem(Code.IGNORED_YAML, "this file is not read", Place(path), "rename it to end in .yml"))
        elif path.endswith("/"):
            hint = "move its content into connections.yml and delete it"
            found.append(Problem(Code.RETIRED_DIRECTORY, f"the {path} directory is not read", Place(path), hint))
    return found


def _pipelines(files: Mapping[str, str], paths: list[str], found: list[Problem]) -> dict[str, PipelineFile]:
    by_folded: dict[str, PipelineFile] = {}
    for path in paths:
        name = posixpath.basename(path)[: -len(".sql")]
        if not connections.NAME.fullmatch(name):
            hint = "rename the file: use letters, digits and underscores, and do not start with a digit"
            found.append(Problem(Code.BAD_NAME, f"{name!r} is not a valid pipeline name", Place(path, 1), hint))
        first = by_folded.setdefault(name.lower(), PipelineFile(name, path, files[path], Sidecar()))
        if first.file != path:
            message = f"pipeline '{name}' has the same name as {first.file}"
            found.append(Problem(Code.DUPLICATE_NAME, message, Place(path, 1), "rename one of the files"))
    return {pipeline.name: pipeline for pipeline in sorted(by_folded.values())}


def _attach(pipelines: dict[str, PipelineFile], name: str | None, sidecar: Sidecar, found: list[Problem]) -> None:
    if name is None:
        return
    if name not in pipelines:
        hint = suggest(name, pipelines, f"create pipelines/{name}.sql, or delete the sidecar")
        found.append(Problem(Code.SIDECAR_WITHOUT_PIPELINE, f"there is no pipeline '{name}'", sidecar.at, hint))
    elif first := pipelines[name].sidecar.at:
        message = f"pipeline '{name}' already has the sidecar {first.file}"
        found.append(Problem(Code.DUPLICATE_NAME, message, sidecar.at, "merge the two files"))
    else:
        pipelines[name] = pipelines[name]._replace(sidecar=sidecar)
