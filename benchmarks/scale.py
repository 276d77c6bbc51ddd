"""Every verb on projects of 10, 1,000 and 10,000 pipelines. Every tenth pipeline has a check and a sink."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import median

from benchmarks.jobs import graph
from benchmarks.measure import Contender, once, race
from benchmarks.projects import LAKE, PZ_LEFTOVERS, pz_project
from benchmarks.review import commit_and_edit

_SIZES = (10, 1000, 10_000)
_MOST_GROWTH = 12
_COLD = ("compile", "plan", "validate", "ls", "diff", "lineage", "docs", "test", "run --all")
_AFTER_A_RUN = ("runs", "state show", "rejects", "preview m9 --run latest", "clean")
_TOOLS = ("pz_project_overview", "pz_validate", "pz_plan", "pz_diff")
_CALL = """
import asyncio, json, pathlib, sys, time
from mcp import Client, StdioServerParameters

async def call():
    server = StdioServerParameters(command=str(pathlib.Path(sys.executable).with_name("pz")), args=["mcp"])
    async with Client(server) as client:
        began = time.perf_counter()
        reply = await client.call_tool(sys.argv[1], {})
        print(time.perf_counter() - began)
    sys.exit(not json.loads(reply.content[0].text)["ok"])

asyncio.run(call())
"""


def _project(job: Path, size: int) -> Path:
    files = graph(job, size)
    # MCP reads nothing outside the project.
    files["connections.yml"] = files["connections.yml"].replace("../data", "data") + LAKE
    files["data/seed.csv"] = (job / "data/seed.csv").read_text()
    for name in (f"m{number}" for number in range(9, size, 10)):
        sink = f"INSERT INTO {{{{ sink('lake', '{name}', strategy: 'replace') }}}}\n"
        files[f"pipelines/{name}.sql"] = sink + files[f"pipelines/{name}.sql"]
        files[f"pipelines/configs/{name}.yml"] = f"pipeline: {name}\nchecks:\n  - not_null: [id]\n"
    commit_and_edit(project := pz_project(job, files), size)
    return project


def _verbs(project: Path) -> list[Contender]:
    """The retry is of a run in which the last pipeline's check failed, as it does again."""
    base = Contender("pz", project, (), (), bool)
    verbs = [base._replace(command=["pz", *verb.split()], label=f"pz {verb}", leftovers=PZ_LEFTOVERS) for verb in _COLD]
    verbs += [base._replace(command=["pz", *verb.split()], label=f"pz {verb}") for verb in _AFTER_A_RUN]
    verbs += [base._replace(command=["python", "-c", _CALL, tool], label=tool) for tool in _TOOLS]
    return [*verbs, base._replace(command=["pz", "retry"], label="pz retry", first=["pz", "run", "--all"], exit_code=1)]


def _seconds(verb: Contender, bins: Mapping[str, Path], runs: int) -> float:
    """An MCP call is timed by its client, without either side's start-up."""
    if _CALL not in verb.command:
        return race([verb], bins, runs)[verb.name].seconds
    logs = ((verb.directory / "output.log").read_text() for _ in range(runs) if once(verb, bins))
    return median(float(log.split()[-1]) for log in logs)


def table(job: Path, bins: Mapping[str, Path], runs: int) -> Iterator[str]:
    seconds: dict[str, list[float]] = {}
    for size in _SIZES:
        for verb in _verbs(_project(job / str(size), size)):
            if verb.exit_code:
                with (verb.directory / f"pipelines/configs/m{size - 1}.yml").open("a") as checks:
                    checks.write("  - row_count: {min: 1000}\n")
            seconds.setdefault(verb.name, []).append(_seconds(verb, bins, runs))
    yield f"| Verb | {' | '.join(f'{size:,}' for size in _SIZES)} | Growth from 1,000 (at most {_MOST_GROWTH}x) |"
    yield "|---|--:|--:|--:|--:|"
    for name, times in seconds.items():
        growth = f"{times[-1] / times[-2]:.1f}x" + ", **missed**" * (times[-1] > _MOST_GROWTH * times[-2])
        yield f"| `{name}` | {' | '.join(f'{each:.2f} s' for each in times)} | {growth} |"
