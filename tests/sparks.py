"""One Spark Connect server on loopback, with two executor processes, for all the tests. The benchmark uses it too.

`python -m tests.sparks` keeps one running. The tests take it from PZ_TEST_SPARK.
"""

import os
import signal
import tempfile
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

from pz_pure.spark.session import SETTINGS
from tests.servers import _program, _serving, free_port

MASTER = "local-cluster[2,1,1024]"
_QUICK = {
    "spark.sql.shuffle.partitions": "2",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


def environment(home, quick=True):
    """Variables under which Spark binds only to loopback, and writes only under `home`."""
    if (found := find_spec("pyspark")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pyspark is missing: pip install -e '.[spark]'")
    _program("java", "apt-get install default-jre-headless")
    (home / "conf").mkdir(parents=True)
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(found.origin).with_name(name))
    (home / "RELEASE").touch()
    settings = {"spark.ui.enabled": "false", "spark.sql.warehouse.dir": home / "warehouse", **(_QUICK if quick else {})}
    (home / "conf/spark-defaults.conf").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    return {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_DIRS": str(home / "local"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
    }


@contextmanager
def connect_server(quick=True):
    """Yields its URL."""
    with tempfile.TemporaryDirectory(prefix="pz-spark-", ignore_cleanup_errors=True) as folder:
        home, port = Path(folder), free_port()
        variables = os.environ | environment(home, quick)
        command = [home / "bin/spark-submit", "--master", MASTER]
        command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
        for setting in ("address=127.0.0.1", f"port={port}"):
            command += ["--conf", f"spark.connect.grpc.binding.{setting}"]
        with _serving([*command, "spark-internal"], home, None, "Connect server started", signal.SIGTERM, variables):
            yield f"sc://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def spark_url():
    if running := os.environ.get("PZ_TEST_SPARK"):
        yield running
    else:
        with connect_server() as url:
            yield url


@pytest.fixture(scope="session")
def spark(spark_url):
    """A SparkSession with the settings that translated SQL relies on."""
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession(spark_url)
    for key, value in SETTINGS.items():
        session.conf.set(key, value)
    yield session
    session.stop()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with connect_server() as address, suppress(KeyboardInterrupt):
        print(f"export PZ_TEST_SPARK={address}", flush=True)
        signal.pause()
