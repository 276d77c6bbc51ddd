"""The envelope, and the shapes that several tools share."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from returns.result import Result, Success

from pz_pure.compile.manifest import Manifest
from pz_pure.problems import Problem, Problems
from pz_shell.mcp.tools import Json

T = TypeVar("T")


def present(**fields: object) -> Json:
    """Those that are not empty."""
    return {name: value for name, value in fields.items() if value}


def _placed(problem: Problem) -> Json:
    return {"code": problem.code, "message": problem.message, **present(**problem.at._asdict() if problem.at else {})}


def errors(problems: Iterable[Problem]) -> Json:
    return present(errors=[_placed(p) | {"next_step": p.hint or None} for p in problems if not p.code.is_warning])


def warnings(problems: Iterable[Problem]) -> list[Json]:
    return [_placed(problem) | present(hint=problem.hint) for problem in problems]


def refused(problems: Iterable[Problem], edits: bool = False) -> Json:
    return {"ok": False, **({"applied": False} if edits else {}), **errors(problems)}


def reply(result: Result[T, Problems], shape: Callable[[T], Json]) -> Json:
    return {"ok": True, "result": shape(result.unwrap())} if isinstance(result, Success) else refused(result.failure())


def graph(manifest: Manifest) -> list[Json]:
    nodes = manifest.nodes
    return [
        {"id": node.id, "name": name, "kind": node.kind, "dependsOn": [nodes[parent].id for parent in node.parents]}
        for name, node in nodes.items()
    ]
