import pytest

from tests.api_server import serving


@pytest.fixture
def api():
    """Its table `e` has the ids 1 to 5, two to a page."""
    with serving() as served:
        served.tables["e"] = [{"id": n} for n in range(1, 6)]
        yield served


@pytest.fixture
def stranger():
    with serving() as served:
        yield served
