"""`pz state`, `pz schema accept`, `pz clean` and `pz runs`."""

import json
import os
import pty

import pytest

from tests.support import Project

KEY, FILE = "raw.orders", ".pz/state/watermarks.json"


@pytest.fixture
def loaded(tmp_path):
    project = Project.from_template(tmp_path / "demo", "incremental")
    project.run().ok()
    return project


def test_edits_show_history_and_are_audited(loaded):
    first = loaded.results()["runId"]
    loaded.append("data/orders.csv", "4,1,paid,2026-09-01 00:00:00\n").run().ok()
    second = loaded.results()["runId"]
    loaded.write({"connections.yml": "broken: ["})
    assert "re-reads" in loaded.pz("state", "rollback", KEY, "--to-run", first, "--dry-run").stdout
    assert not (loaded / ".pz/state/audit.jsonl").exists()
    loaded.pz("state", "rollback", KEY, "--to-run", first, "--yes", "--reason", "bad export")
    assert "PZ0515" in loaded.pz("state", "rollback", KEY, "--to-run", second, "--yes", code=2).stderr
    shown = loaded.pz("state", "show", KEY).stdout
    assert shown.startswith(f"{KEY} — cursor updated_at (timestamp)\n  current  2026-08-30T11:04:00Z  run manual\n")
    assert shown.index(second) < shown.index(first) and "bad export" in shown
    loaded.append(".pz/state/audit.jsonl", '{"torn')
    assert "skipped" in loaded.pz("state", "set", KEY, "--value", "2026-12-01", "--yes").stdout
    assert loaded.watermark(KEY) == "2026-12-01T00:00:00.000000"
    loaded.pz("state", "clear", KEY, "--yes")
    assert loaded.pz("state", "show").stdout == "no watermark state\n"
    lines = (loaded / ".pz/state/audit.jsonl").read_text().splitlines()
    assert [json.loads(line)["action"] for line in lines if line.endswith("}")] == ["rollback", "set", "clear"]
    assert json.loads(lines[0])["target"] == f"run:{first}"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["state", "show", "raw.order"], "PZ0513"),
        (["state", "set", "raw.new", "--value", "1", "--yes"], "PZ0513"),
        (["state", "set", KEY, "--value", "2026-02-30", "--yes"], "PZ0515"),
        (["state", "set", KEY, "--value", "2026-01-01T10:00:00+02:00", "--yes"], "PZ0515"),
        (["state", "set", KEY, "--value", "1", "--type", "int", "--yes"], "PZ0516"),
        (["state", "clear", KEY], "PZ0516"),
        (["state", "rollback", KEY, "--to-run", "nonsense", "--yes"], "PZ0514"),
        (["state", "sho"], "did you mean state show"),
        (["schema", "accept", KEY], "PZ0127"),
        (["clean", "--keep-last", "1", "--older-than", "1d"], "PZ0511"),
        (["clean", "--older-than", "0s"], "PZ0512"),
        (["runs", "--limit", "0"], "PZ0534"),
        (["runs", "--project", "data"], "no project.yml"),
        (["run", "--max-runs", "3"], "PZ0702"),
    ],
)
def test_refusals_change_nothing(loaded, arguments, code):
    before = (loaded / FILE).read_bytes()
    assert code in loaded.pz(*arguments, code=2).stderr and (loaded / FILE).read_bytes() == before


@pytest.mark.parametrize(("answer", "kept"), [("y", False), ("", True)])
def test_a_terminal_is_asked(loaded, answer, kept):
    ours, theirs = pty.openpty()
    process = loaded.start("state", "clear", KEY, stdin=theirs)
    os.write(ours, f"{answer}\n".encode())
    assert "apply?" in process.communicate(timeout=60)[0] and process.returncode == 0
    os.close(ours), os.close(theirs)
    assert bool(loaded.watermark(KEY)) == kept


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:40],
        lambda _: "",
        lambda t: t.replace('"version": 1', '"version": 2'),
        lambda t: t.replace("2026-", "x"),
        lambda _: "{}",
    ],
)
def test_corrupt_or_newer_state_stops_the_run_and_is_left_alone(loaded, damage):
    text = damage((loaded / FILE).read_text())
    loaded.write({FILE: text})
    for arguments, code in ((["run"], 2), (["run", "--full-refresh"], 2), (["state", "show"], 1)):
        assert "PZ0709" in loaded.pz(*arguments, code=code).stderr
    assert (loaded / FILE).read_text() == text and len(list((loaded / ".pz/runs").iterdir())) == 1


def test_clean(loaded):
    loaded.run(), loaded.run()

    def left():
        return [len(list(loaded.path.glob(f".pz/runs/*/{name}"))) for name in ("staging.duckdb", "run_results.json")]

    for arguments, expected in (
        (["--dry-run"], [3, 3]),
        (["--older-than", "1h"], [3, 3]),
        ([], [1, 3]),
        (["--older-than", "1ms", "--purge"], [1, 1]),
    ):
        loaded.pz("clean", *arguments)
        assert left() == expected
    assert loaded.watermark(KEY)


@pytest.mark.parametrize(("policy", "code"), [("warn", 0), ("fail", 1)])
def test_drift_is_judged_on_all_columns_until_it_is_accepted(project, policy, code):
    project.append("project.yml", f"on_source_drift: {policy}\n")
    project.write(
        {"data/e.csv": "id,n,gone\n1,1,x\n", "pipelines/p.sql": "select id from {{ source('raw', 'e') }}"}
    ).pz("run")
    assert "drift" not in project.write({"data/e.csv": "id,n,gone\n1,,x\n"}).pz("run").stdout
    project.write({"data/e.csv": "id,n,new\n1,2.5,x\n"})
    for _ in range(2):
        events = map(json.loads, project.pz("run", "--log-format", "json", code=code).stdout.splitlines())
        (event,) = (event for event in events if event["event"] == "source_drift_detected")
        assert [(change["kind"], change["column"]) for change in event["changes"]] == [
            ("retyped", "n"),
            ("removed", "gone"),
            ("added", "new"),
        ]
    assert "accepted 3 schema change(s)" in project.pz("schema", "accept").stdout
    assert "nothing to accept" in project.pz("schema", "accept").stdout
    assert "drift" not in project.pz("retry" if code else "run").stdout


def test_state_behind_a_broken_link_is_not_empty(loaded):
    (loaded / ".pz/state").rename(loaded / "elsewhere")
    (loaded / ".pz/state").symlink_to(loaded / "unmounted")
    assert "PZ0709" in loaded.pz("run", code=2).stderr and len(loaded.files()) == 1
