"""Signing in, secrets, origins, TLS and proxies."""

import shutil
import ssl
import subprocess
from base64 import b64encode
from urllib.parse import parse_qsl, quote

import pytest

from pz_connectors.abi import ConnectorError
from pz_connectors.http import PLUGIN
from pz_shell.api.conformance import trial
from tests.api_server import Reply, serving, status

SECRET = "p@ss w/rd'9+x"
PAGED = {"columns": {"id": "bigint"}, "pagination": {"strategy": "next_url", "pointer": "/next"}}
IN_QUERY = {"type": "api_key", "param": "key", "key": SECRET}
BASIC = b64encode(f"me:{SECRET}".encode()).decode()


def everything_written(project, *outputs):
    files = b"".join(file.read_bytes() for file in (project / ".pz").rglob("*") if file.is_file())
    return files.decode("latin-1") + "".join(output.stdout + output.stderr for output in outputs)


def leaks(text):
    return [each for each in (SECRET, quote(SECRET, safe=""), SECRET[:7], BASIC[4:-4], "t0ken-") if each in text]


def oauth(api, stranger, life=3600, **options):
    stranger.fallback = lambda _: {"access_token": f"t0ken-{len(stranger.seen)}", "expires_in": life}
    return {
        "type": "oauth2_client_credentials",
        "token_url": stranger.url,
        "client_id": "me",
        "client_secret": SECRET,
        **options,
    }


@pytest.mark.parametrize(
    ("auth", "carried"),
    [
        (IN_QUERY, lambda seen: seen.query["key"] == SECRET and seen.target.count("key=") == 1),
        ({"type": "api_key", "header": "X-Key", "key": SECRET}, lambda seen: seen.headers["X-Key"] == SECRET),
        ({"type": "bearer", "token": SECRET}, lambda seen: seen.headers["Authorization"] == f"Bearer {SECRET}"),
        (
            {"type": "basic", "user": "me", "password": SECRET},
            lambda seen: seen.headers["Authorization"] == f"Basic {BASIC}",
        ),
        (None, lambda seen: seen.headers["Authorization"] == "Bearer t0ken-1"),
    ],
    ids=range(5),
)
def test_credentials_go_with_every_request_and_never_come_out(project, api, stranger, auth, carried):
    def echo(seen):
        return status(400, f"{seen.target} {seen.headers} ".encode().replace(b"Accept", b"x" * 40) * 3)

    api.cues = [None, None, echo]
    output = api.connect(project, PAGED, auth=auth or oauth(api, stranger)).pz(
        "run", "--log-format", "json", code=1, env={"PZ_DEBUG": "1"}
    )
    assert "answered with 400" in output.stdout and not leaks(everything_written(project, output))
    assert len(api.seen) == 3 and all(map(carried, api.seen))


def test_a_secret_at_the_end_of_an_excerpt_is_masked_whole(project, api):
    api.cues = [status(400, b"x" * 292 + SECRET.encode())]
    error = api.connect(project, PAGED, headers={"X-Api-Key": SECRET, "X-Version": "400"}).run().error()
    assert "x***" in error and "with 400" in error


@pytest.mark.parametrize(
    "spelling", [SECRET.replace("/", "\\/"), SECRET.replace("'", "&#39;"), "p%40ss%20w%2Frd'9%2Bx"]
)
def test_a_secret_is_masked_as_other_servers_spell_it(project, api, spelling):
    api.cues = [status(400, f"<{spelling}>".encode())]
    assert "<***>" in api.connect(project, PAGED, auth=IN_QUERY).run().error()


def test_a_stored_delta_link_holds_no_secret_and_takes_the_current_one(project, api):
    api.routes["/e"] = lambda seen: {"data": [], "delta": f"/e?t=1&key={quote(SECRET)}&copy={quote(SECRET)}"}
    api.connect(project, {**PAGED, "delta_pointer": "/delta"}, auth=IN_QUERY).run().ok()
    assert not leaks(everything_written(project))
    api.routes["/e"] = {"data": [], "delta": f"/e?t={b64encode(b'the new key').decode()}"}
    run = api.connect(project, {**PAGED, "delta_pointer": "/delta"}, auth={**IN_QUERY, "key": "the new key"}).run()
    assert api.seen[1].query == {"t": "1", "copy": "the new key", "key": "the new key"} and "PZ0731" in run.error()
    assert "dGhlIG5ldyBrZX" not in everything_written(project)


def test_a_stored_delta_link_holds_no_parameter_from_the_environment(project, api):
    api.routes["/e"] = lambda seen: {"delta": seen.target}
    api.connect(project, base_url="${URL}").write(
        {"pipelines/t.sql": "INSERT INTO {{ sink('lake', 'o', duplicates: 'accept') }}\n"}
    )
    project.append(
        "pipelines/t.sql", "from {{ source('api', 'f', path: '/e', delta_pointer: '/delta', query: {b: env('B')}) }}"
    )
    for suffix in "12":
        project.pz("run", env={"URL": f"{api.url}?a=t0ken-a{suffix}", "B": f"t0ken-b{suffix}"})
    assert api.seen[1].query == {"a": "t0ken-a2", "b": "t0ken-b2"}
    assert not leaks((project / ".pz/state/sync-state.json").read_text())


@pytest.mark.parametrize("way", ["link", "redirect", "delta"])
def test_nothing_goes_to_another_origin(project, api, stranger, way):
    url = f"{stranger.url}/e"
    api.cues = [
        {"link": {"data": [], "next": url}, "redirect": status(302, Location=url), "delta": {"data": [], "delta": url}}[
            way
        ]
    ]
    assert "PZ0731" in api.connect(project, {**PAGED, "delta_pointer": "/delta"}, auth=IN_QUERY).run().error()
    assert not stranger.seen


def test_a_stored_link_is_guarded_too(project, api, stranger):
    stranger.routes["/e"] = {"data": [], "delta": "/e?t=1"}
    stranger.connect(project, {**PAGED, "delta_pointer": "/delta"}).run().ok()
    assert "PZ0731" in api.connect(project, {**PAGED, "delta_pointer": "/delta"}, auth=IN_QUERY).run().error()
    assert len(stranger.seen) == 1


@pytest.mark.parametrize("auth", [IN_QUERY, {"type": "bearer", "token": SECRET}])
def test_an_allowed_host_gets_no_credentials(project, api, stranger, auth):
    stranger.tables["e"], api.cues = [{"id": 7}], [status(307, Location=f"{stranger.url}/e?key={quote(SECRET)}")]
    run = api.connect(project, PAGED, auth=auth, headers={"X-Tenant": "a"}, allow_hosts=["127.0.0.1"]).run()
    (seen,) = stranger.seen
    assert run.rows("t") == [("7",)] and not leaks(f"{seen.target} {seen.headers}") and "X-Tenant" not in seen.headers


def test_redirects(project, api):
    api.cues = [status(307, Location="/a"), status(303, Location="e?limit=9")]
    assert len(api.connect(project, {**PAGED, "method": "post", "body": "x"}).run().rows("t")) == 5
    assert [(seen.method, seen.body) for seen in api.seen] == [("POST", b"x"), ("POST", b"x"), ("GET", b"")]
    api.routes["/e"], api.seen = status(301, Location="/e"), []
    assert "PZ0732" in project.run().error() and len(api.seen) == 6


def test_a_token_is_renewed_when_it_stops_working_or_is_about_to_expire(project, api, stranger):
    api.cues = [None, status(401)]
    api.connect(project, PAGED, auth=oauth(api, stranger, scope="a b", params={"audience": "x"})).run().ok()
    assert [seen.headers["Authorization"][-1] for seen in api.seen] == list("1122")
    form = {
        "grant_type": "client_credentials",
        "audience": "x",
        "scope": "a b",
        "client_id": "me",
        "client_secret": SECRET,
    }
    assert dict(parse_qsl(stranger.seen[0].body.decode())) == form
    api.connect(project, PAGED, auth=oauth(api, stranger, life=1e-9, client_auth="basic")).run().ok()
    assert len(stranger.seen) == 5 and stranger.seen[4].body == b"grant_type=client_credentials"
    assert stranger.seen[4].headers["Authorization"].startswith("Basic ")


def test_a_token_that_never_worked_and_a_refused_sign_in_are_not_tried_again(project, api, stranger):
    api.cues, stranger.cues = [status(401)], [status(503)]
    assert "401" in api.connect(project, PAGED, auth=oauth(api, stranger)).run().error() and len(api.seen) == 1
    stranger.cues, stranger.seen = [status(400, b"invalid_client")], []
    run = project.write({"pipelines/u.sql": "from {{ source('api', 'f', path: '/f') }}"}).run()
    assert len(stranger.seen) == 1 and ["invalid_client" in error for error in run.errors] == [True, True]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls(project, api):
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=pz -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*make.split(), "-passout", "pass:sesame", "-keyout", "k.pem", "-out", "c.pem"],
        cwd=project.path,
        check=True,
        capture_output=True,
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=project / "c.pem")
    context.load_cert_chain(project / "c.pem", project / "k.pem", "sesame")
    context.verify_mode = ssl.CERT_REQUIRED
    tls = {"ca_file": "c.pem", "client_certificate": {"path": "c.pem", "key_path": "k.pem", "password": "sesame"}}
    with serving(context) as secure:
        secure.tables = api.tables
        run = secure.connect(project, PAGED).run()
        assert "certificate verify failed" in run.error() and not run.nodes["src_api__e"].work.operations.retried
        assert "cannot be loaded" in secure.connect(project, PAGED, tls={"ca_file": "absent.pem"}).run().error()
        assert len(secure.connect(project, PAGED, tls=tls, allow_hosts=["127.0.0.1"]).run().rows("t")) == 5
        secure.cues = [status(302, Location=f"{api.url}/e")]
        assert "not encrypted" in project.run().error() and not api.seen


def test_a_proxy_carries_all_but_this_machine(project, api, stranger):
    """The host has no address, so only the proxy can be asked for it."""
    stranger.fallback, options = (
        Reply({"data": [{"id": 7}]}),
        {"proxy": {"url": stranger.url, "user": "me", "password": SECRET}},
    )
    assert api.connect(project, PAGED, **options, base_url="http://api.invalid").run().rows("t") == [("7",)]
    assert len(api.connect(project, PAGED, **options).run().rows("t")) == 5
    (seen,) = stranger.seen
    assert (seen.target, seen.headers["Proxy-Authorization"]) == ("http://api.invalid/e", f"Basic {BASIC}")


def test_validate_connects(project, api):
    api.connect(project, PAGED, check_path="/health")
    assert "PZ0330" in project.pz("validate", "--connect", code=2).stderr
    api.routes["/health"], api.tables["e"][0]["id"] = Reply(b"fine"), 1.5
    assert "PZ0331" in project.pz("validate", "--connect", code=2).stderr
    assert [seen.path for seen in api.seen] == ["/health", "/health", "/e"]


def test_a_probe_without_a_check_path_minds_only_the_login(tmp_path, api):
    connector = trial(PLUGIN, tmp_path, {"base_url": api.url}, native=False).connector
    connector.probe(writes=True)
    api.cues = [status(401)]
    with pytest.raises(ConnectorError, match="401"):
        connector.probe(writes=True)


def test_a_link_cannot_ask_for_a_secret(project, api):
    api.routes["/token"] = {"access_token": "granted"}
    api.routes["/e"] = {"data": [{"id": 1}], "next": "/end?x={pz:client_secret}"}
    api.routes["/end"] = {"data": []}
    auth = {"token_url": f"{api.url}/token", "client_id": "me", "client_secret": "for-the-sign-in"}
    read = {"pagination": {"strategy": "next_url", "pointer": "/next"}}
    api.connect(project, read, auth={"type": "oauth2_client_credentials", **auth}).run().ok()
    assert api.asked("x")[-1] == "{pz:client_secret}"
