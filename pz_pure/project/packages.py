"""`connectors:` in project.yml."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from pz_pure.codes import Code
from pz_pure.document import Doc
from pz_pure.options import Option, Options, as_map, read_options
from pz_pure.problems import Place, Problem, suggest

Source: TypeAlias = Literal["index", "path", "git"]
PACKAGE = (
    Option("package", "text", "the Python package's name, with any extras in brackets", required=True),
    Option("version", "text", "from an index: a version such as 1.2.0, or a range such as `>=1.2,<2`"),
    Option("path", "text", "from a source folder, a wheel or an sdist, relative to the project"),
    Option("git", "text", "from the git repository at this URL"),
    Option("ref", "text", "with `git`: a branch, tag or commit; unset, the default branch"),
    Option("subdirectory", "text", "with `git`: the package's folder in the repository"),
)
NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,98}[A-Za-z0-9])?"
_NAMED = rf"({NAME})(\[{NAME}(?:, ?{NAME})*\])?"
_CLAUSE = r" *(?:[=!~<>]=|[<>]) *[0-9][0-9A-Za-z.*+!_-]*"
_VERSIONS = rf"{_CLAUSE}(?: *,{_CLAUSE})*"
_CREDENTIAL = r"(?i)https?://[^/]*@|://[^/@\[]*:(?![0-9]*/).*@"
_SOURCES: dict[str, Source] = {"version": "index", "path": "path", "git": "git"}
_BUILT_IN = [
    f"Pz.Connector.{name}"
    for name in (
        *("LocalFiles", "Postgres", "S3", "SqlServer", "AzureBlob", "Gcs", "Http", "MySql"),
        *("Sqlite", "Sftp", "DuckDb", "DuckLake", "Quack", "MotherDuck", "Iceberg"),
    )
]


class Package(NamedTuple):
    name: str
    source: Source
    wanted: str
    """A range of versions, a path or a URL."""
    at: Place
    extras: str = ""
    ref: str = ""
    subdirectory: str = ""


def normal_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def read_packages(items: Iterable[Doc], found: list[Problem]) -> tuple[Package, ...]:
    """The sound entries, by name. Those for PipelineZ's built-in connectors have no effect."""
    what, packages = "an entry of connectors", dict[str, Package]()
    for item in items:
        before = len(found)
        entry = read_options(as_map(item, what, Code.BAD_YAML, found), PACKAGE, what, Code.BAD_YAML, found)
        name = entry.text("package") or ""
        if len(found) > before or name.lower() in map(str.lower, _BUILT_IN):
            continue
        if name.lower().startswith("pz.connector."):  # A slip here must not install a stranger's package.
            hint = suggest(name, _BUILT_IN, f"for a Python package, write {normal_name(name)}")
            found.append(Problem(Code.PACKAGE_UNAVAILABLE, f"package '{name}' is not built in", item.at, hint))
        else:
            found += (Problem(Code.BAD_YAML, message, entry.at(key), hint) for key, message, hint in _mistakes(entry))
        if len(found) == before and packages.setdefault((new := _package(entry)).name, new) is not new:
            found.append(Problem(Code.DUPLICATE_NAME, f"package {new.name} is listed twice", item.at, "keep one"))
    return tuple(packages[name] for name in sorted(packages))


def _versions(entry: Options) -> str:
    text = entry.text("version") or ""
    return f"=={text}" if text[:1].isdigit() else text


def _package(entry: Options) -> Package:
    name, bracket, extras = (entry.text("package") or "").replace(" ", "").partition("[")
    wanted = _versions(entry).replace(" ", "") or entry.text("path") or (entry.text("git") or "").removeprefix("git+")
    source = next(source for key, source in _SOURCES.items() if entry.text(key))
    ref, subdirectory = entry.text("ref") or "", entry.text("subdirectory") or ""
    return Package(normal_name(name), source, wanted, entry.doc.at, bracket + extras, ref, subdirectory)


def _mistakes(entry: Options) -> Iterator[tuple[str, str, str]]:
    """Each with its key and its next step. Values stay out of the messages, since a URL may hold a password."""
    named, url = re.fullmatch(_NAMED, entry.text("package") or ""), entry.text("git")
    if not named:
        yield "package", "'package' is not a package's name", "give only the name here, then `version`, `path` or `git`"
    elif normal_name(named[1]) == "pz":
        yield "package", "pz itself is not a connector package", "remove this entry"
    if sum(bool(entry.text(key)) for key in _SOURCES) != 1:
        yield "package", "a package needs exactly one of version, path and git", "say where it comes from, once"
    if entry.text("version") and not re.fullmatch(_VERSIONS, _versions(entry)):
        yield "version", "'version' is not a version or a range", "write it like 1.2.0 or '>=1.2,<2'"
    if url and re.search(_CREDENTIAL, url):
        yield "git", "the git URL holds a credential", "remove it, and use a git credential helper or an SSH key"
    for key in ("ref", "subdirectory"):
        if entry.text(key) and not url:
            yield key, f"'{key}' needs 'git'", "remove it"
    if (entry.text("ref") or "").startswith("-"):
        yield "ref", "'ref' is not a branch, tag or commit", "correct it"
    folder = entry.text("subdirectory") or ""
    if folder.startswith("/") or ".." in folder.split("/"):
        yield "subdirectory", "'subdirectory' leaves the repository", "give a relative path inside it"
