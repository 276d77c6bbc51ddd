"""`pz diff` on a large project, beside `pz compile`."""

import json
import shutil
import subprocess
from pathlib import Path

from benchmarks.jobs import many
from benchmarks.measure import Contender, Job
from benchmarks.projects import PZ_LEFTOVERS


def commit_and_edit(project: Path, size: int) -> None:
    """Three pipelines are edited: one that reads the source, one in the middle and the last."""
    who = ("-c", "user.name=bench", "-c", "user.email=bench@example.invalid")
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "base"]):
        subprocess.run(["git", *who, *command], cwd=project, check=True)
    for file in (project / f"pipelines/m{number}.sql" for number in (3, size // 2, size - 1)):
        file.write_text(file.read_text() + ("and amount < 250" if "where" in file.read_text() else "where a.id < 90"))


def diff(job: Path) -> list[Contender]:
    shutil.rmtree(job, ignore_errors=True)
    project, _ = many(job)
    commit_and_edit(project, 1000)

    def found_the_edits(directory: Path) -> object:
        nodes = json.loads((directory / "output.log").read_text())["nodes"]
        return [node["name"] for node in nodes if node["change"] == "changed"] == ["m3", "m500", "m999"]

    plain = shutil.copytree(project, job / "plain")
    return [
        Contender("pz", project, ["pz", "diff", "--format", "json"], PZ_LEFTOVERS, found_the_edits),
        Contender(
            "pz",
            plain,
            ["pz", "compile"],
            PZ_LEFTOVERS,
            lambda at: (at / ".pz/target/manifest.json").exists(),
            label="pz compile",
        ),
    ]


JOBS = {"diff": Job("Diff 1,000 pipelines", 0.5, diff)}
