"""`pz diff` on a large project, beside `pz compile`."""

import json
import shutil
import subprocess
from pathlib import Path

from benchmarks.jobs import many
from benchmarks.measure import Contender, Job
from benchmarks.projects import PZ_LEFTOVERS


def diff(job: Path) -> list[Contender]:
    """Three pipelines are edited: one that reads the source, one in the middle and the last."""
    shutil.rmtree(job, ignore_errors=True)
    project, _ = many(job)
    who = ("-c", "user.name=bench", "-c", "user.email=bench@example.invalid")
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "base"]):
        subprocess.run(["git", *who, *command], cwd=project, check=True)
    for file in (project / f"pipelines/m{number}.sql" for number in (3, 500, 999)):
        file.write_text(file.read_text() + ("and amount < 250" if "where" in file.read_text() else "where a.id < 90"))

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
