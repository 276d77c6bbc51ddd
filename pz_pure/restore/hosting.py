"""Which restored connectors a project may use, and what their processes cost."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from pz_pure.codes import Code
from pz_pure.problems import Problem
from pz_pure.project.model import Engine
from pz_pure.project.packages import Package

PROCESS_BYTES = 96 * 2**20


def hosted_bytes(engine: Engine, own: int) -> int:
    """Each running node has a process, which holds a batch and its copy for the wire. `own` is the spec's figure."""
    return engine.threads * (PROCESS_BYTES + 2 * engine.batch_bytes + own)


def clashes(offered: Mapping[Package, Sequence[str]], built_in: Collection[str]) -> Iterator[Problem]:
    """A restored connector may stand in for a third party's that is installed beside pz, but for no other."""
    owners = dict.fromkeys(built_in, "pz")
    for package, names in offered.items():
        for name in names:
            if (owner := owners.setdefault(name, package.name)) != package.name:
                message = f"package {package.name} has a connector '{name}', and so has {owner}"
                yield Problem(Code.DUPLICATE_NAME, message, package.at, "remove this entry")
