"""Every verb on projects of 10, 1,000 and 10,000 pipelines. Every tenth pipeline has a check and a sink."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.jobs import graph
from benchmarks.measure import Contender, race
from benchmarks.projects import LAKE, PZ_LEFTOVERS, pz_project
from benchmarks.review import commit_and_edit

_SIZES = (10, 1000, 10_000)
_MOST_GROWTH = 12
_COLD = ("compile", "plan", "validate", "ls", "diff", "lineage", "docs", "test", "run --all")
_AFTER_A_RUN = ("runs", "state show", "preview m9 --run latest")
_TOOLS = ("pz_project_overview", "pz_validate", "pz_plan")
_CALL = """
import asyncio, json, pathlib, sys
from mcp import Client, StdioServerParameters

async def call():
    server = StdioServerParameters(command=str(pathlib.Path(sys.executable).with_name("pz")), args=["mcp"])
    async with Client(server) as client:
        reply = await client.call_tool(sys.argv[1], {})
    sys.exit(not json.loads(reply.content[0].text)["ok"])

asyncio.run(call())
"""


def _project(job: Path, size: int) -> Path:
    files = graph(job, size)
    files["connections.yml"] += LAKE
    for name in (f"m{number}" for number in range(9, size, 10)):
        sink = f"INSERT INTO {{{{ sink('lake', '{name}', strategy: 'replace') }}}}\n"
        files[f"pipelines/{name}.sql"] = sink + files[f"pipelines/{name}.sql"]
        files[f"pipelines/configs/{name}.yml"] = f"pipeline: {name}\nchecks:\n  - not_null: [id]\n"
    commit_and_edit(project := pz_project(job, files), size)
    return project


def _verbs(project: Path) -> list[Contender]:
    """The retry is of a run in which the last pipeline's check failed, as it does again."""
    base = Contender("pz", project, (), (), bool)
    verbs = [base._replace(command=["pz", *verb.split()], label=verb, leftovers=PZ_LEFTOVERS) for verb in _COLD]
    verbs += [base._replace(command=["pz", *verb.split()], label=verb) for verb in _AFTER_A_RUN]
    verbs += [base._replace(command=["python", "-c", _CALL, tool], label=f"mcp, then {tool}") for tool in _TOOLS]
    return [*verbs, base._replace(command=["pz", "retry"], label="retry", first=["pz", "run", "--all"], exit_code=1)]


def table(job: Path, bins: Mapping[str, Path], runs: int) -> Iterator[str]:
    seconds: dict[str, list[float]] = {}
    for size in _SIZES:
        for verb in _verbs(_project(job / str(size), size)):
            if verb.exit_code:
                with (verb.directory / f"pipelines/configs/m{size - 1}.yml").open("a") as checks:
                    checks.write("  - row_count: {min: 1000}\n")
            seconds.setdefault(verb.name, []).append(race([verb], bins, runs)[verb.name].seconds)
    yield f"| Verb | {' | '.join(f'{size:,}' for size in _SIZES)} | Growth from 1,000 (at most {_MOST_GROWTH}x) |"
    yield "|---|--:|--:|--:|--:|"
    for name, times in seconds.items():
        growth = f"{times[-1] / times[-2]:.1f}x" + ", **missed**" * (times[-1] > _MOST_GROWTH * times[-2])
        yield f"| `pz {name}` | {' | '.join(f'{each:.2f} s' for each in times)} | {growth} |"
