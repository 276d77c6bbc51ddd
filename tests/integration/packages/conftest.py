import shutil

import pytest

from tests.packages import Index, processes_in, wheel
from tests.support import CHECKOUT, TOY, Project, wait_for


@pytest.fixture
def index():
    with Index() as server:
        yield server


@pytest.fixture(scope="session")
def restored(tmp_path_factory):
    """A project with the toy and rogue connectors, in a package that needs another `returns` than pz's ABI does."""
    sources = {file.name: file.read_text() for file in (TOY / "toy.py", CHECKOUT / "tests/rogue_connector/rogue.py")}
    entries = ["toy = toy:PLUGIN", *(f"{name} = rogue:{name.upper()}" for name in ("rogue", "flood", "mirror"))]
    name, content = wheel("pz-rogue", "1.0", sources, ["returns<0.2"], entries)
    project = Project(tmp_path_factory.mktemp("restored")).write({name: content})
    project.append("project.yml", f"connectors: [{{package: pz-rogue, path: {name}}}]\n")
    with Index() as server:
        server.add("returns", "0.1", {"returns/__init__.py": "VERSION = 'its own'"})
        project.pz("restore", env=server.environ)
    return project


@pytest.fixture
def hosted(restored, project):
    """A copy of it in another place. No process may outlive the test."""
    shutil.copytree(restored.path, project.path, dirs_exist_ok=True)
    yield project.append("connections.yml", "rogue:\n  connector: rogue\n  password: p@ss w/rd'9\n")
    wait_for(lambda: not processes_in(project))
