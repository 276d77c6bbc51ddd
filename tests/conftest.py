import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests import databases, servers
from tests.sparks import spark, spark_url  # noqa: F401
from tests.support import TOY, Project

sys.path.insert(0, str(TOY))

QUICK = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck), print_blob=True)
settings.register_profile("seeded", QUICK, derandomize=True)
settings.register_profile("explore", QUICK, max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture
def project(tmp_path):
    """An empty project with the connections `raw` (data/) and `lake` (out/), in a folder with an awkward name."""
    return Project(tmp_path / "o'neil [2026]")


@pytest.fixture
def sample(tmp_path):
    return Project.from_template(tmp_path / "demo", "sample")


@pytest.fixture(scope="session")
def postgres_server():
    yield from servers.postgres()


@pytest.fixture(scope="session")
def mysql_server():
    yield from servers.mariadb()


@pytest.fixture
def postgres(postgres_server):
    yield from databases.on_server(databases.Postgres, postgres_server)


@pytest.fixture
def mysql(mysql_server):
    yield from databases.on_server(databases.MySql, mysql_server)


@pytest.fixture
def sqlserver():
    yield from databases.on_server(databases.SqlServer, servers.sqlserver())


@pytest.fixture
def sqlite(tmp_path):
    return databases.Sqlite(tmp_path / "o'neil [2026] ?#%.db")


@pytest.fixture
def duckdb(tmp_path):
    return databases.DuckDb(tmp_path / "o'neil [2026] main.duckdb")


@pytest.fixture(params=["postgres", "mysql", "sqlite", "duckdb"])
def db(request):
    """An empty database of each kind that can be had everywhere."""
    return request.getfixturevalue(request.param)
