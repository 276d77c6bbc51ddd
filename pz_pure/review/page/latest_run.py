"""What the page shows of a run. The page gets passed around, so it holds no row, sample or watermark."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pz_pure.compile.manifest import Manifest, Pipeline
from pz_pure.masking import Masker
from pz_pure.plan.selection import flows_of
from pz_pure.review.lineage.model import Lineage

T = TypeVar("T")


def _field(stored: object, key: str, kind: type[T]) -> T | None:
    found = stored.get(key) if isinstance(stored, dict) else None
    return found if isinstance(found, kind) else None


def _sensitive(manifest: Manifest, lineage: Lineage) -> set[str]:
    """An error can quote a value above or below the node that redacts it, so the whole flow counts."""

    def redacts(name: str) -> bool:
        if isinstance(work := manifest.nodes[name].work, Pipeline):
            return any(origin.sidecar.redacted for origin in (work.origin, *work.inlined))
        return name in lineage and any(column.redacted for column in lineage[name].columns.values())

    return {name for flow in flows_of(manifest) if any(map(redacts, flow)) for name in flow}


def run_json(results: Mapping[str, Any], manifest: Manifest, lineage: Lineage) -> dict[str, object]:
    """From run_results.json. A node that the project no longer has is left out."""
    sensitive, mask = _sensitive(manifest, lineage), Masker((), manifest.variables, manifest.nodes)
    nodes = []
    for stored in _field(results, "nodes", list) or ():
        if (name := _field(stored, "name", str)) is None or name not in manifest.nodes:
            continue
        error = _field(stored, "error", dict)
        # A check's samples, and the SQL that DuckDB quotes, follow the first line.
        message = mask((_field(error, "message", str) or "").partition("\n")[0])
        nodes.append(
            {
                "name": name,
                **{key: _field(stored, key, str) for key in ("status", "provenance")},
                **{key: _field(stored, key, int) for key in ("rows", "startMs", "durationMs", "attempts")},
                "changed": stored.get("id") != manifest.nodes[name].id,
                "error": error
                and {"code": _field(error, "code", str), "message": None if name in sensitive else message},
            }
        )
    return {
        **{key: _field(results, key, str) for key in ("runId", "status", "startedAt", "finishedAt")},
        "nodes": nodes,
    }
