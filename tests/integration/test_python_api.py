"""The functions behind the verbs, as an orchestrator or a notebook calls them."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pz_shell import api
from tests.integration.test_diff import Repository
from tests.integration.test_process import ENDLESS, QUICK
from tests.support import CHECKOUT

ALL = api.Selection(everything=True)


def test_the_examples_in_the_manual(tmp_path):
    shop = Repository.from_template(tmp_path / "shop", "sample").commit().edit("c.email", "upper(c.email) as email")
    examples = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.S)
    done = subprocess.run([sys.executable, "-c", "\n".join(examples)], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "changed orders_enriched" in done.stdout and "0 failed" in done.stderr and shop.files()


def test_the_public_names_are_those_that_a_type_checker_sees():
    typed = re.findall(r"import \w+ as (\w+)", (CHECKOUT / "pz_shell/api/__init__.py").read_text())
    assert sorted(typed) == api.__all__ and all(callable(getattr(api, name)) for name in typed)


def test_they_leave_the_process_as_it_was(sample, capfd):
    def process():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
        return handlers, dict(os.environ), os.getcwd(), sys.getrecursionlimit()

    workspace = api.open_project(sample.write({".env": "AWS_REGION=x"}).path).unwrap()
    before, events = process(), []
    assert api.compile(workspace).unwrap().nodes and api.plan(workspace).unwrap().steps
    assert api.run(workspace, ALL, api.Controls(on_event=events.append)).unwrap().exit_code == 0
    assert api.retry(workspace).unwrap().outcome is None
    assert [problem.code for problem in api.diff(workspace, "nowhere").failure()] == ["PZ0750"]
    assert process() == before and capfd.readouterr() == ("", "")
    assert api.event_json(events[-1])["event"] == "run_completed"


def test_from_threads_and_from_a_running_event_loop(project, mysql):
    mysql("CREATE TABLE e (id int)", "INSERT INTO e VALUES (1)")
    project.append("connections.yml", mysql.yaml("db"))
    for name in "ab":
        project.write({f"pipelines/{name}.sql": f"INSERT INTO {{{{ sink('db', '{name}') }}}} select 7 as id"})

    def run(name):
        return api.run(api.open_project(project.path).unwrap(), api.Selection(names=(name,))).unwrap().exit_code

    async def cell():
        return run("a")

    with ThreadPoolExecutor() as pool:
        assert [*pool.map(run, "ab"), asyncio.run(cell())] == [0, 0, 0]
    assert mysql("SELECT count(*) FROM a") == [(2,)]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_interrupt_or_a_failing_callback_cancels_the_run_and_is_then_raised(project, error):
    workspace = api.open_project(
        project.write({"pipelines/busy.sql": ENDLESS, "pipelines/quick.sql": QUICK}).path
    ).unwrap()
    waiting = []

    def heard(event):
        if (api.text_of(event) or "").startswith("ok lake.quick"):
            if error is ValueError:
                raise error
            waiting.append(error)

    def polled():
        if waiting:
            raise waiting.pop()
        return False

    with pytest.raises(error):
        api.run(workspace, ALL, api.Controls(on_event=heard, cancelled=polled))
    assert project.results()["status"] == "fatal"
    project.write({"pipelines/busy.sql": "select 1 as n"})
    assert api.retry(workspace).unwrap().outcome.exit_code == 0


def test_printing_a_value_or_an_event_shows_no_secret(project):
    project.append("connections.yml", "db: {connector: postgres, host: h, database: d, user: u, password: hunter2}\n")
    sql = "INSERT INTO {{ sink('lake', 'o') }} select md5({{ env('SALT') | literal }}) as id"
    workspace = api.open_project(project.write({".env": "SALT=hunter3", "pipelines/t.sql": sql}).path).unwrap()
    events = []
    outcome = api.run(workspace, ALL, api.Controls(on_event=events.append, log_sql=True)).unwrap()
    for value in (outcome, events, api.compile(workspace).unwrap(), api.plan(workspace).unwrap()):
        assert "<Pipeline t " in repr(value) and "hunter" not in repr(value)
