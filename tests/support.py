"""Projects on disk, and ways to run them."""

import glob
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import duckdb

from pz_connectors.localfiles import PLUGIN
from pz_pure.artifacts.events import AmbiguousDates, Notice
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.project import compile_project
from pz_pure.plan.selection import Selection
from pz_pure.project.load import load
from pz_pure.sqltext import literal
from pz_shell.api import retrying, running, scaffold
from pz_shell.api.compiling import Workspace

CHECKOUT = Path(__file__).parents[1]
TOY = CHECKOUT / "tests/toy_connector"
PZ = str(Path(sys.executable).with_name("pz"))
BASE = {
    "project.yml": "name: test\nversion: 1\n",
    "connections.yml": "raw:\n  connector: localfiles\n  root: data\nlake:\n  connector: localfiles\n  root: out\n",
}


def run_everything(workspace, controls):
    return running.run(workspace, Selection(everything=True), controls)


def compiled(files, variables=None, environ=None, spec=PLUGIN.spec):
    """The Result of compiling texts, with no disk involved."""
    environ = environ or {}
    loaded = load({**BASE, **files}, {"localfiles": spec}, variables or {}, environ)
    return loaded.bind(lambda project: compile_project(project, environ, RunConstants()))


def query(sql, database=None):
    with duckdb.connect(database or ":memory:", read_only=database is not None) as connection:
        return connection.execute(f"SET TimeZone = 'UTC'; {sql}").fetchall()


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Run:
    def __init__(self, outcome, events):
        self.outcome, self.events = outcome, events
        self.nodes = {result.node.name: result for result in outcome.results}
        self.statuses = {name: result.status for name, result in self.nodes.items()}
        self.errors = [f"{r.error.code}: {r.error.text}" for r in outcome.results if r.error]
        self.notes = [what.message for what in events if isinstance(what, Notice)]
        self.ambiguous_dates = [name for what in events if isinstance(what, AmbiguousDates) for name in what.columns]
        self.staging = outcome.results_file.with_name("staging.duckdb")

    def ok(self):
        assert self.outcome.exit_code == 0, self.errors
        return self

    def error(self):
        assert self.outcome.exit_code == 1, self.statuses
        (only,) = self.errors
        return only

    def rows(self, table):
        return query(f"SELECT COLUMNS(*)::VARCHAR FROM staging.{table}", self.ok().staging)

    def types(self, table):
        return {row[0]: row[1] for row in query(f"DESCRIBE staging.{table}", self.ok().staging)}


class Project:
    def __init__(self, path, files=BASE):
        self.path = path
        self.write(files)

    @classmethod
    def from_template(cls, path, template):
        scaffold.init(path, template).unwrap()
        return cls(path, {})

    def __truediv__(self, name):
        return self.path / name

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def append(self, name, text):
        return self.write({name: (self / name).read_text() + text})

    def engine(self, settings):
        return self.append("project.yml", f"engine: {{{settings}}}\n")

    def retry(self, **options):
        return self.run(verb=lambda w, c: retrying.retry(w, c, **options).map(lambda retried: retried.outcome))

    def written(self, entity, columns="id"):
        """The rows of a sink's Parquet files, in order."""
        files = [
            glob.escape(str(self / f"out/{entity}/{name}"))
            for name in self.files(f"out/{entity}")
            if name.endswith(".parquet")
        ]
        source = f"read_parquet([{', '.join(map(literal, files))}])"
        rows = query(f"SELECT {columns} FROM {source} ORDER BY ALL") if files else []
        return [row if len(row) > 1 else row[0] for row in rows]

    def watermark(self, key="raw.e"):
        file = self / ".pz/state/watermarks.json"
        return json.loads(file.read_text())["watermarks"].get(key, {}).get("value") if file.exists() else None

    def files(self, folder="out"):
        root = self / folder
        return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())

    def run(self, on_event=lambda what: None, verb=run_everything, **controls):
        """Everything, through the API."""
        events = []

        def heard(event):
            events.append(event.what)
            on_event(event.what)

        result = verb(Workspace(self.path), running.Controls(on_event=heard, **controls))
        assert result.value_or(None), "\n".join(map(str, result.failure()))
        return Run(result.unwrap(), events)

    def read(self, name, content, options=""):
        """Run one file through `select *`, into the table `t`."""
        sql = f"select * from {{{{ source('raw', 'e', path: '{name}', {options} ) }}}}"
        return self.write({"pipelines/t.sql": sql, **({f"data/{name}": content} if content is not None else {})}).run()

    def sql(self, sql, name="t"):
        """Run one pipeline, in which `<` and `>` around a call stand for Jinja's braces."""
        return self.write(
            {f"pipelines/{name}.sql": re.sub(r"<((?:source|sink|watermark)\(.*?\))>", r"{{ \1 }}", sql, flags=re.S)}
        ).run()

    def start(self, *arguments, env=None, **streams):
        environ = {key: value for key, value in os.environ.items() if key not in ("CI", "PYTHONUNBUFFERED")}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        return subprocess.Popen(
            [PZ, *arguments],
            cwd=self.path,
            env={**environ, "PYTHONPATH": str(TOY), **(env or {})},
            text=True,
            **streams,
        )

    def pz(self, *arguments, code=0, env=None):
        """The installed command."""
        process = self.start(*arguments, env=env)
        out, err = process.communicate(timeout=120)
        assert process.returncode == code, out + err
        return subprocess.CompletedProcess(arguments, code, out, err)

    def results(self):
        """The newest run's run_results.json, or None before there is one."""
        files = sorted(self.path.glob(".pz/runs/*/run_results.json"))
        return json.loads(files[-1].read_text()) if files else None
