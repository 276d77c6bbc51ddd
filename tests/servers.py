"""Throwaway databases and object stores on loopback. The benchmarks use them too."""

import getpass
import glob
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "p@ss w/rd'9"
ACCOUNT, ACCOUNT_KEY = "pztest", "c2VjcmV0K2tleS9mb3I/cHo+dGVzdHM="
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true"}
_BIN = str(Path(sys.executable).parent)


def _program(name, install, *folders):
    found = shutil.which(name, path=os.pathsep.join([_BIN, os.environ["PATH"], *folders]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is missing: {install}")
    return Path(found).resolve()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _run(*command, **options):
    subprocess.run(command, check=True, capture_output=True, cwd="/", **options)


@contextmanager
def _home():
    """A folder with a certificate for localhost, and whom to run as: the servers refuse to be root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="pz-server-") as folder:
        shutil.chown(folder, user or getpass.getuser())
        names = ("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost")
        files = ("-keyout", f"{folder}/key.pem", "-out", f"{folder}/certificate.pem")
        _run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, *files, user=user)
        yield Path(folder), user


@contextmanager
def _serving(command, home, user, ready, stop, env=None):
    log = home / "log"
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out, user=user, cwd="/", env=env) as server:
        try:
            deadline = time.monotonic() + 60
            while ready not in log.read_text():
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)
            yield
        finally:
            server.send_signal(stop)


def postgres_programs():
    return _program(
        "initdb", "apt-get install postgresql", *sorted(glob.glob("/usr/lib/postgresql/*/bin"))[::-1]
    ).parent


def postgres(quick=True):
    """Yields a connection's options. `quick` gives up durability, and adds TLS and an awkward time zone."""
    binaries = postgres_programs()
    port = free_port()
    with _home() as (home, user):
        (home / "password").write_text(PASSWORD)
        first = ("-U", "pz", "-A", "scram-sha-256", f"--pwfile={home}/password", "-E", "UTF8", "--no-locale", "-N")
        _run(binaries / "initdb", "-D", home / "data", *first, user=user)
        settings = ["listen_addresses=127.0.0.1", f"port={port}", "unix_socket_directories=", "wal_level=logical"]
        if quick:
            settings += ["fsync=off", "autovacuum=off", "TimeZone=America/New_York", "DateStyle=German", "ssl=on"]
            settings += [
                "extra_float_digits=0",
                f"ssl_cert_file={home}/certificate.pem",
                f"ssl_key_file={home}/key.pem",
            ]
        command = [binaries / "postgres", "-D", home / "data", *(f"--{setting}" for setting in settings)]
        with _serving(command, home, user, "ready to accept connections", signal.SIGQUIT):
            yield {
                "host": "127.0.0.1",
                "port": port,
                "user": "pz",
                "password": PASSWORD,
                "database": "postgres",
                "home": home,
            }


def mariadb(quick=True):
    server, port = _program("mariadbd", "apt-get install mariadb-server", "/usr/sbin"), free_port()
    with _home() as (home, user):
        common = ("--no-defaults", f"--datadir={home}/data", f"--tmpdir={home}")
        _run(_program("mariadb-install-db", "apt-get install mariadb-server"), *common, "--skip-test-db", user=user)
        secret = PASSWORD.replace("'", "''")
        (home / "first.sql").write_text(
            f"GRANT ALL ON *.* TO pz@'127.0.0.1' IDENTIFIED BY '{secret}' WITH GRANT OPTION;\n"
        )
        settings = ["bind-address=127.0.0.1", f"port={port}", f"socket={home}/socket", f"init-file={home}/first.sql"]
        settings += ["skip-name-resolve"]
        if quick:
            settings += ["innodb-flush-log-at-trx-commit=0", "default-time-zone=-05:00", "sql-mode=", "debug-no-sync"]
            settings += [f"ssl-cert={home}/certificate.pem", f"ssl-key={home}/key.pem"]
        command = [server, *common, *(f"--{setting}" for setting in settings)]
        with _serving(command, home, user, "ready for connections", signal.SIGKILL):
            yield {
                "host": "127.0.0.1",
                "port": port,
                "user": "pz",
                "password": PASSWORD,
                "database": "mysql",
                "home": home,
            }


def moto():
    """Yields the port. It takes any keys."""
    program, port = _program("moto_server", "pip install 'moto[server]'"), free_port()
    with tempfile.TemporaryDirectory(prefix="pz-server-") as home:
        command = [program, "--host", "127.0.0.1", "--port", str(port)]
        with _serving(command, Path(home), None, "Running on", signal.SIGKILL, os.environ | NO_METADATA):
            yield port


def azurite(tokens=False):
    """Yields the port and a certificate. With `tokens` it speaks TLS, and takes Entra ID tokens too."""
    program, port = _program("azurite-blob", "make azurite, which needs npm"), free_port()
    with _home() as (home, _):
        command = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--inMemoryPersistence", "--silent"]
        command += ["--disableTelemetry", "--skipApiVersionCheck", "--disableProductStyleUrl"]
        command += ["--oauth", "basic", "--cert", home / "certificate.pem", "--key", home / "key.pem"] * tokens
        accounts = {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}
        with _serving(command, home, None, "successfully listens", signal.SIGKILL, os.environ | accounts):
            yield port, home / "certificate.pem"


def sqlserver():
    if not (options := os.environ.get("PZ_TEST_SQLSERVER")):
        pytest.skip("set PZ_TEST_SQLSERVER to a connection's options as JSON, for a login that may create databases")
    return {"database": "master", **json.loads(options)}
