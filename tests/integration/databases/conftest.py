import pytest


@pytest.fixture
def on(project):
    """Gives the project a connection `db` to a database, and no waits between retries."""

    def connected(database, /, **options):
        quick = {"retry": {"max_attempts": 2, "base_delay": "1ms"}, **options}
        lake = "raw: {connector: localfiles, root: data}\nlake: {connector: localfiles, root: out}\n"
        return project.write({"connections.yml": lake + database.yaml(**quick)})

    return connected
