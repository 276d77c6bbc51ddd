"""Two servers, each with one project directory that every test fills anew."""

import pytest

from tests.agent import SHOP, serving
from tests.support import Project


@pytest.fixture(scope="session")
def plain_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("mcp") / "o'neil [2026]", REAL="from-the-real-environment") as agent:
        yield agent


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    path = Project(tmp_path_factory.mktemp("mcp") / "shop", {".env.test": ""}).path
    with serving(path, "--allow-run", "--env", "test", mode="legacy") as agent:
        yield agent


@pytest.fixture
def agent(plain_server):
    return plain_server.anew(SHOP)


@pytest.fixture
def runner(running_server):
    """With `--allow-run --env test`."""
    return running_server.anew({**SHOP, ".env.test": ""})
