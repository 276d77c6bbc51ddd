import os
import sys

import pytest
from hypothesis import HealthCheck, settings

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
