"""Artifacts and messages, byte for byte. `make golden` rewrites the expected files."""

import json
import os
from pathlib import Path

import pytest

from pz_shell.mcp.server import tools
from tests.golden.broken import PROJECTS
from tests.golden.reference import PAGES
from tests.support import CHECKOUT, Project

EXPECTED = Path(__file__).with_name("expected")


def expect(path, text):
    if os.environ.get("UPDATE_GOLDEN"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    assert text.encode() == path.read_bytes(), "if the change is intended, run `make golden`"


def test_the_samples_artifacts(sample):
    for verb in ("ls", "plan"):
        expect(EXPECTED / f"sample/{verb}.txt", sample.pz(verb).stdout)
    written = sample.files(".pz/target")
    assert len(written) == 6
    for name in written:
        expect(EXPECTED / "sample" / name, (sample / ".pz/target" / name).read_bytes().decode())


def test_the_samples_plan_for_spark(sample):
    expect(EXPECTED / "spark/plan.txt", sample.pz("plan", "--backend", "spark").stdout)
    expect(EXPECTED / "spark/order_totals.sql", (sample / ".pz/target/spark/order_totals.sql").read_text())


def test_the_incremental_templates_artifacts(tmp_path):
    project = Project.from_template(tmp_path / "demo", "incremental")
    expect(EXPECTED / "incremental/plan.txt", project.pz("plan").stdout)
    expect(EXPECTED / "incremental/order_changes.sql", (project / ".pz/target/compiled/order_changes.sql").read_text())


def test_the_mcp_tools():
    listed = {name: {"description": tool.description, "input": tool.input_schema} for name, tool in tools(True).items()}
    expect(EXPECTED / "mcp_tools.json", json.dumps(listed, indent=1) + "\n")


@pytest.mark.parametrize("name", PROJECTS)
def test_errors(project, name):
    expect(EXPECTED / f"errors/{name}.txt", project.write(PROJECTS[name]).pz("validate", code=2).stderr)


@pytest.mark.parametrize("page", PAGES)
def test_the_reference_pages_are_current(page):
    expect(CHECKOUT / "docs" / page, PAGES[page]())
