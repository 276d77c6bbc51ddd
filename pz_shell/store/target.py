""".pz/target."""

from collections.abc import Mapping
from pathlib import Path

from pz_connectors.durable import refresh_text
from pz_pure.artifacts.target import compiled_sql, manifest_json
from pz_pure.compile.manifest import Manifest

TARGET = Path(".pz/target")


def write_artifact(project: Path, name: str, text: str) -> None:
    (project / TARGET).mkdir(parents=True, exist_ok=True)
    refresh_text(project / TARGET / name, text)


def write_manifest(project: Path, manifest: Manifest) -> None:
    write_artifact(project, "manifest.json", manifest_json(manifest))
    write_queries(project, "compiled", compiled_sql(manifest))


def write_queries(project: Path, kind: str, queries: Mapping[str, str]) -> None:
    folder = project / TARGET / kind
    folder.mkdir(parents=True, exist_ok=True)
    for file in folder.glob("*.sql"):
        if file.name not in queries:
            file.unlink(missing_ok=True)
    for name, sql in queries.items():
        refresh_text(folder / name, sql)
