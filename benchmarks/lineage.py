"""How `pz lineage` and `pz docs` grow with the project: python -m benchmarks.lineage [weave] [chain] [fan]"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.measure import Contender, once
from benchmarks.projects import pz_project

_SINK = "INSERT INTO {{{{ sink('lake', 'o{}', strategy: 'append', duplicates: 'accept') }}}}\n"
_SOURCE = "from {{{{ source('raw', 'e{}') }}}}"
PARENTS: dict[str, Callable[[int, int], Sequence[int]]] = {
    "weave": lambda n, size: [n - 10, n - 10 - n % 7 - 1] if n % 100 >= 20 or (n > 100 and n % 100 == 15) else [],
    "chain": lambda n, size: [n - 1] if n else [],
    "fan": lambda n, size: range(n) if n == size - 1 else [0] * bool(n),
}
"""Each pipeline's parents, from its number and the project's size."""


def _sql(number: int, parents: Sequence[int]) -> str:
    reads = [f"select id, v + 1 as v from {{{{ ref('p{parent}') }}}} where id > {number}" for parent in parents]
    return _SINK.format(number) * (number % 10 == 9) + (" union all ".join(reads) or _SOURCE.format(number))


def main(shapes: Sequence[str]) -> None:
    bins = {"pz": Path(sys.executable).parent}
    for shape in shapes or PARENTS:
        for size in (1000, 10_000):
            files = {f"pipelines/p{n}.sql": _sql(n, PARENTS[shape](n, size)) for n in range(size)}
            project = pz_project(Path(__file__).with_name(".work") / "lineage", files)
            commands = (Contender("pz", project, ["pz", verb], (), str) for verb in ("lineage", "docs"))
            print(shape, size, *(f"{each.command[1]} {once(each, bins).seconds:.2f} s" for each in commands), sep="  ")


if __name__ == "__main__":
    main(sys.argv[1:])
