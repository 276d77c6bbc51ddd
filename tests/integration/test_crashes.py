"""The real process, killed or out of disk at any moment. After recovery nothing is lost, repeated or partial."""

import random
import resource
import shutil
import time

import pytest

from tests.support import Project, query, wait_for

KILLS = 60
OLD, NEW = 100, 30_000
APPEND = "{{ sink('lake', '%s', duplicates: 'accept'%s) }}"


def rows(start, end):
    return "".join(f"{n},{n},{n % 6}\n" for n in range(start, end))


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """A project with one good run behind it and new rows waiting, and how long a run of it stays live."""
    project = Project(tmp_path_factory.mktemp("night") / "before")
    project.write(
        {
            "data/e.csv": "id,t,k\n" + rows(0, OLD),
            "pipelines/new.sql": f"INSERT INTO [{APPEND % ('log', '')}, {APPEND % ('parts', ', partition_by: ' + repr('k'))}]\n"
            "from {{ source('raw', 'e') }} where t > {{ watermark('raw', 'e') }}",
            "pipelines/configs/new.yml": "pipeline: new\nchecks: [{unique: [id]}]\n",
            "pipelines/whole.sql": "INSERT INTO {{ sink('lake', 'whole', strategy: 'replace') }}\n"
            "from {{ source('raw', 'all', path: 'e.csv') }}",
        }
    )
    project.engine("threads: 2").pz("run", "--all")
    project.append("data/e.csv", rows(OLD, NEW))
    trial = copy(project, project.path.with_name("trial"))
    process, began = live(trial, "run", "--all")
    process.communicate()
    return project, time.monotonic() - began


def copy(project, path):
    return Project(shutil.copytree(project.path, path), {})


def live(project, *arguments):
    """Starts pz, and returns once it has made its run directory or ended."""
    runs = project / ".pz/runs"
    before = len(list(runs.iterdir()))
    process = project.start(*arguments)
    wait_for(lambda: len(list(runs.iterdir())) > before or process.poll() is not None)
    return process, time.monotonic()


def assert_nothing_partial(project):
    for file in (project / "out").rglob("*.parquet"):
        assert query(f"SELECT count(id) FROM '{file}'")[0][0] > 0
    assert len(project.written("whole")) in (OLD, NEW)
    if project.watermark() != str(OLD - 1):
        assert set(project.written("log")) == set(project.written("parts")) == set(range(NEW))


def recover(project, by_retry):
    if by_retry:
        project.pz("retry")
        assert all(len(set(ids)) == len(ids) for ids in map(project.written, ("log", "parts")))
    project.pz("run", "--all")
    assert project.written("whole") == list(range(NEW)) and project.watermark() == str(NEW - 1)
    assert set(project.written("log")) == set(project.written("parts")) == set(range(NEW))
    assert not list((project / "out").rglob(".pz-tmp*"))


@pytest.mark.parametrize("seed", range(KILLS))
def test_sigkill(night, tmp_path, seed):
    """The moments are spread over the run's life. Every fourth retry is killed too, and every fifth is left out."""
    before, span = night
    project, chance = copy(before, tmp_path / "p"), random.Random(seed)
    kills = [
        (["run", "--all"], (seed + chance.random()) / KILLS),
        *[(["retry"], chance.random() / 2)] * (seed % 4 == 0),
    ]
    for arguments, share in kills:
        process, _ = live(project, *arguments)
        time.sleep(span * share)
        process.kill()
        process.communicate()
        assert_nothing_partial(project)
    recover(project, by_retry=seed % 5 > 0)


KILLER = """
import itertools, os, signal, sys
count = itertools.count(1)
def hook(event, arguments):
    if event in ("os.rename", "os.remove", "os.rmdir") and next(count) == int(os.environ["KILL_AT"]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
"""


@pytest.mark.parametrize("effect", range(1, 29))
def test_sigkill_just_before_each_rename_or_removal(night, tmp_path, effect):
    """A commit takes a few milliseconds, so a timed kill seldom lands inside one."""
    project = copy(night[0], tmp_path / "p").write({"hook/sitecustomize.py": KILLER})
    process = project.start("run", "--all", env={"PYTHONPATH": "hook", "KILL_AT": str(effect)})
    process.communicate(timeout=60)
    assert process.returncode == -9 or effect > 20
    assert_nothing_partial(project)
    recover(project, by_retry=True)


@pytest.mark.parametrize("limit", [0, 300, 700, 1500, 5000, 20_000, 100_000, 300_000, 1_000_000])
def test_writes_that_fail_past_a_size(night, tmp_path, limit):
    project = copy(night[0], tmp_path / "p")
    process = project.start(
        "run", "--all", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    output = "".join(process.communicate(timeout=60))
    assert "PZ0500" not in output and "Traceback" not in output
    assert_nothing_partial(project)
    assert ("PZ0532" in output and process.returncode) or project.watermark() == str(NEW - 1)
    recover(project, by_retry=True)
