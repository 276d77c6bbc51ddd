"""Options, the ways to sign in, and `pz validate --connect`."""

import base64
import json
import ssl
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from pz_shell.api.compiling import Workspace, manifest_of
from tests import objects, servers
from tests.objects import SECRET_KEY, refuse
from tests.servers import ACCOUNT, ACCOUNT_KEY

NO_KEYS = {"access_key": None, "secret_key": None}
KEY = "connector: azureblob, auth: account_key, account_name: a, account_key: k"


@pytest.mark.parametrize(
    ("connection", "options", "problem"),
    [
        ("connector: s3", "", "PZ0301: e is in no bucket"),
        ("connector: s3, root: b, access_key: a", "", "PZ0301: 'access_key' needs 'secret_key'"),
        ("connector: s3, root: 'b/../c'", "", "PZ0301: 'root' is not valid"),
        ("connector: s3, root: b, endpoint: 'a b'", "", "PZ0301: 'endpoint' is not valid"),
        ("connector: s3, root: b/p", "path: 'x/../y'", "PZ0365"),
        ("connector: s3, root: b", "path: 's3://c/x'", "PZ0301: 'path' is a URL"),
        ("connector: s3, root: b", "bucket: 'c/x'", "PZ0301: 'bucket' is not"),
        ("connector: s3, root: b", "delimiter: ';'", "PZ0362: 'delimiter' is not an option of parquet"),
        ("connector: s3, root: b", "path: '{yyyy}/*'", "PZ0217"),
        (KEY, "", "needs 'container'"),
        (KEY, "container: 'C/x'", "PZ0301: 'container' is not"),
        (f"{KEY}, chain: cli", "container: 'c'", "PZ0301: 'chain' does not go with auth account_key"),
        ("connector: azureblob, auth: service_principal, account_name: a", "container: 'c'", "needs 'tenant_id'"),
        (
            "connector: azureblob, auth: credential_chain, account_name: a, chain: cly",
            "container: 'c'",
            "'chain' is not",
        ),
        (
            "connector: azureblob, auth: managed_identity, account_name: a, endpoint: 'http://127.0.0.1'",
            "container: 'c'",
            "in clear",
        ),
        ("connector: gcs", "", "PZ0305: connector 'gcs' is not available"),
        ("connector: sftp", "", "PZ0305: connector 'sftp' is not available"),
    ],
)
def test_a_bad_option_is_refused_before_any_request(project, connection, options, problem):
    project.append("connections.yml", f"far: {{{connection}}}\n")
    project.write({"pipelines/p.sql": f"from {{{{ source('far', 'e', {options}) }}}}"})
    assert problem in "\n".join(map(str, manifest_of(Workspace(project.path)).failure()))


def test_two_connections_cannot_write_one_object(project, s3):
    project.append("connections.yml", s3.yaml("a", root=f"{s3.name}/x") + s3.yaml("b", root="${ROOT}"))
    project.write({"pipelines/p.sql": "INSERT INTO [{{ sink('a', 't') }}, {{ sink('b', 't', path: 'x') }}] select 1"})
    assert "PZ0206" in project.pz("run", code=2, env={"ROOT": s3.name}).stderr


def test_validate_contacts_the_store_and_changes_nothing(far, store):
    store.write({"e.csv": "id\n2.6\n"})
    far.reading("path: 'e.csv'").pz("validate", "--connect")
    assert "DOUBLE" in (far.project / ".pz/target/schemas.json").read_text()
    far.writing("select 1").pz("validate", "--connect")
    assert store.relay.count("^(GET|HEAD)") == len(store.relay.seen) > 0
    store.name, store.place = "absent", dict.fromkeys(store.place, "absent")
    far.connect(root=None) if store.connector == "s3" else None
    where = "bucket: 'absent'" if store.connector == "s3" else ""
    error = far.writing("select 1", where).pz("validate", "--connect", code=2).stderr
    assert f"PZ0330: far.sales: {store.scheme}://absent/" in error


def everything(project, output):
    files = b"".join((project / ".pz" / name).read_bytes() for name in project.files(".pz"))
    return output.stdout + output.stderr + files.decode(errors="ignore")


def test_a_closed_port_is_no_connection(far, store):
    store.port = servers.free_port()
    assert far.connect().reading().run().error().startswith(f"PZ0713: {store.scheme}://{store.name}/e.parquet")


def test_keys_go_only_to_the_connections_endpoint_and_are_masked(on, s3):
    s3.relay.cue("", refuse(*s3.STRANGER, f"not {SECRET_KEY} or {quote(SECRET_KEY, safe='')} or t0ken-t0ken"), times=9)
    project = on(s3).connect(session_token="t0ken-t0ken").reading("path: '*'")
    elsewhere = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{servers.free_port()}", "PZ_DEBUG": "1"}
    text = everything(project, project.pz("run", code=1, env=elsewhere))
    assert "not *** or *** or ***" in text and "s3cr3t" not in text


@pytest.mark.parametrize("way", ["environment", "profile"])
def test_the_aws_default_chain(on, s3, monkeypatch, tmp_path, way):
    far = on(s3).connect(**NO_KEYS, region=None)
    assert "PZ0713" in (error := far.writing("select 1").run().error()) and "default chain" in error
    (tmp_path / "config").write_text(
        f"[profile etl]\nregion = eu-west-2\naws_access_key_id = FOUND\naws_secret_access_key = {SECRET_KEY}\n"
    )
    environment = {"AWS_ACCESS_KEY_ID": "FOUND", "AWS_SECRET_ACCESS_KEY": SECRET_KEY, "AWS_REGION": "eu-west-2"}
    for name, value in (environment if way == "environment" else {"AWS_CONFIG_FILE": f"{tmp_path}/config"}).items():
        monkeypatch.setenv(name, value)
    far.connect(**NO_KEYS, region=None, profile="etl" if way == "profile" else None).project.run().ok()
    assert all(
        "=FOUND/" in (signed := each.headers["Authorization"]) and "/eu-west-2/" in signed for each in s3.relay.seen
    )
    assert s3.names() == ["sales.parquet"]
    s3.relay.cue("", refuse(*s3.STRANGER, f"not {SECRET_KEY}"))
    assert "not ***" in far.project.run().error()


@pytest.mark.parametrize("secret", ["key", "signature"])
def test_an_azure_connection_string(on, azure, secret):
    from azure.storage.blob import generate_container_sas

    expiry = datetime.now(UTC) + timedelta(days=1)
    signature = generate_container_sas(ACCOUNT, azure.name, ACCOUNT_KEY, permission="rwdl", expiry=expiry)
    login = (
        f"AccountName={ACCOUNT};AccountKey={ACCOUNT_KEY}" if secret == "key" else f"SharedAccessSignature={signature}"
    )
    text = f"BlobEndpoint={azure.options['endpoint']};{login}"
    far = on(azure).connect(**dict.fromkeys(azure.options) | {"auth": "connection_string", "connection_string": text})
    far.writing("select 1").pz("validate", "--connect")
    far.project.run().ok()
    assert azure.names() == ["sales.parquet"]
    hidden = ACCOUNT_KEY if secret == "key" else signature.partition("sig=")[2]
    azure.relay.cue("", refuse(*azure.STRANGER, f"not sig={hidden}"))
    assert "not sig=***" in (error := far.project.run().error()) and hidden[:12] not in error


def test_a_wrong_account_key_is_refused(on, azure):
    project = on(azure).connect(account_key="d3Jvbmcga2V5").writing("select 1")
    assert "PZ0330: connection far" in project.pz("validate", "--connect", code=2).stderr


@pytest.fixture(scope="module")
def tls_azurite():
    yield from servers.azurite(tokens=True)


def access_token():
    """Azurite checks the claims but not the signature."""
    now = int(time.time())
    claims = {"aud": "https://storage.azure.com", "iss": "https://sts.windows.net/t/", "nbf": now - 60, "iat": now - 60}
    parts = ({"alg": "HS256"}, {**claims, "exp": now + 3600}, "signature")
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


@pytest.fixture
def entra(tls_azurite, monkeypatch):
    """Stands in for the authority and for a managed identity's endpoint. Yields what it was asked."""
    asked, certificate = [], tls_azurite[1]

    def answer(request):
        asked.append(f"{request.path} {request.body.decode()}")
        body = {"access_token": access_token(), "token_type": "Bearer", "expires_in": 3600, "resource": "storage"}
        if "openid-configuration" in request.path:
            body = {name: f"{url}/t/{name}" for name in ("authorization_endpoint", "token_endpoint")}
            body["issuer"] = f"{url}/t/v2.0"
        elif "client_secret=wrong" in asked[-1]:
            body = {"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret"}
        body["expires_on"] = str(int(time.time()) + 3600)
        request.reply(401 if "error" in body else 200, {"content-type": "application/json"}, json.dumps(body).encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_name("key.pem"))
    with objects.serving(answer, tls) as port:
        url = f"https://localhost:{port}"
        own = {"AZURE_AUTHORITY_HOST": url, "IDENTITY_ENDPOINT": f"{url}/identity", "IDENTITY_HEADER": "h"}
        for name, value in {**own, "REQUESTS_CA_BUNDLE": str(certificate)}.items():
            monkeypatch.setenv(name, value)
        yield asked


def test_azure_tokens(on, tls_azurite, entra, monkeypatch):
    azure = objects.Azure(*tls_azurite).create()
    principal = {"auth": "service_principal", "tenant_id": "t", "client_id": "app", "client_secret": "open-sesame"}
    for name, value in {"TENANT_ID": "t", "CLIENT_ID": "app", "CLIENT_SECRET": "from-env"}.items():
        monkeypatch.setenv(f"AZURE_{name}", value)
    far = on(azure)
    for options, sign in (
        (principal, "client_secret=open-sesame"),
        ({"auth": "credential_chain", "chain": "env"}, "client_secret=from-env"),
        ({"auth": "managed_identity", "client_id": "mine"}, "client_id=mine"),
    ):
        far.connect(account_key=None, **options).writing("select 1", "").run().ok()
        assert sign in entra[-1]
    assert len(azure.names()) == 3
    error = far.connect(account_key=None, **principal | {"client_secret": "wrong"}).project.run().error()
    assert error.startswith("PZ0713") and "AADSTS7000215" in error
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert "REQUESTS_CA_BUNDLE" in far.connect().project.run().error()


def test_a_signature_in_the_endpoint_of_a_connection_string_stays_secret(on, azure):
    text = f"BlobEndpoint={azure.options['endpoint']}?sv=2020-08-04&sig=never-shown"
    options = dict.fromkeys(azure.options) | {"auth": "connection_string", "connection_string": text}
    project = on(azure).connect(**options).reading()
    for answer in (azure.DENIED, azure.BUSY):
        azure.relay.cue("", refuse(*answer), times=99)
        said = project.pz("validate", "--connect", code=2)
        assert "PZ0330" in said.stderr and "never-shown" not in said.stdout + said.stderr
        azure.relay.calm()


@pytest.mark.parametrize("key", ["access_key", "secret_key"])
def test_a_key_with_a_line_break_is_named(on, s3, monkeypatch, key):
    monkeypatch.setenv("KEY", "pasted\n")
    error = on(s3).connect(**{key: "${KEY}"}).reading().run().error()
    assert error.startswith(f"PZ0301: '{key}' holds a line break") and not s3.relay.seen
