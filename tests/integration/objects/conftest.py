import os

import pytest

from tests import objects, servers


@pytest.fixture(autouse=True)
def no_other_credentials(monkeypatch):
    """Nothing may find this machine's own credentials, or look for a metadata service."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "IDENTITY_", "MSI_", "MSAL_"))]:
        monkeypatch.delenv(name)
    files = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull)
    for name, value in {**servers.NO_METADATA, **files, "no_proxy": "127.0.0.1,localhost"}.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def moto():
    yield from servers.moto()


@pytest.fixture(scope="session")
def azurite():
    yield from servers.azurite()


@pytest.fixture
def s3(moto):
    yield from objects.relayed(objects.S3(moto))


@pytest.fixture
def azure(azurite):
    yield from objects.relayed(objects.Azure(azurite[0]))


@pytest.fixture(params=["s3", "azure"])
def store(request):
    return request.getfixturevalue(request.param)


class Far:
    """A project with the connection `far`, and one pipeline that reads or writes it."""

    def __init__(self, project, store):
        self.project, self._store, self._local = project, store, (project / "connections.yml").read_text()
        self.connect()

    def connect(self, **options):
        self.project.write({"connections.yml": self._local + self._store.yaml(**options)})
        return self

    def call(self, function, entity, options):
        place = [f"{key}: '{value}'" for key, value in self._store.place.items()]
        return f"{{{{ {function}('far', '{entity}', {', '.join([*place, options])} ) }}}}"

    def reading(self, options="", select="select * from {}", entity="e"):
        return self.project.write({"pipelines/t.sql": select.format(self.call("source", entity, options))})

    def writing(self, sql, options="strategy: 'replace'"):
        return self.project.write({"pipelines/t.sql": f"INSERT INTO {self.call('sink', 'sales', options)}\n{sql}"})


@pytest.fixture
def on(project):
    return lambda store: Far(project, store)


@pytest.fixture
def far(on, store):
    return on(store)
