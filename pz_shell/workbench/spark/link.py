"""One run's Spark session, through Spark Connect or a driver on this machine. It starts while the sources land."""

import re
import threading
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from pz_connectors.abi import Cancelled, ConnectorError, SqlError
from pz_pure.codes import Code
from pz_pure.spark.address import Address
from pz_pure.spark.session import SETTINGS

T = TypeVar("T")
NOT_SHARED = "mount `engine.spark.staging` at the same path on this machine, the driver and every executor"
_POLL = 0.05
_FILES = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.inferTimestampNTZ.enabled": "true",
    "spark.sql.parquet.writeLegacyFormat": "false",
    "spark.sql.parquet.compression.codec": "snappy",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.maxRecordsPerFile": "0",
}
_DRIVER = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
_LOST = re.compile(r"RETRIES_EXCEEDED|StatusCode\.UNAVAILABLE|INVALID_HANDLE\.SESSION|SparkContext was shut down")


class Spark(NamedTuple):
    """pyspark has each class twice, and picks one by a variable of the whole process. A run names its own."""

    session: Any
    expr: Callable[[str], Any]
    observation: Callable[[], Any]

    def counting(self, frame: Any, *tests: str) -> tuple[Any, Callable[[], list[int]]]:
        """The frame, and once it has been written, how many of its rows passed each test."""
        seen = self.observation()
        counts = (self.expr(f"count_if({test}) AS n{at}") for at, test in enumerate(tests))
        return frame.observe(seen, *counts), lambda: [seen.get.get(f"n{at}") or 0 for at in range(len(tests))]


def failure_note(error: SqlError) -> str:
    """Only the error's class. Its text may quote a value, and notes are not redacted."""
    return " ".join(["a Spark job failed", *re.findall(r"^Spark Error: [\w.: ]*(\[[A-Z_.]+\])", str(error))])


def for_writing(path: Path) -> str:
    return f"file:{path}"


def for_reading(paths: Iterable[Path]) -> list[str]:
    """Spark takes every path that it reads for a glob."""
    return [re.sub(r"[\\[\]{}*?]", r"\\\g<0>", for_writing(path)) for path in paths]


def _started(task: Callable[[], T]) -> Future[T]:
    """On a daemon thread, where pyspark also leaves the handling of Ctrl-C alone."""
    future: Future[T] = Future()

    def attempt() -> None:
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=attempt, name="pz-spark", daemon=True).start()
    return future


def _hush() -> None:
    """These loggers would print a failed query, past the masking."""
    warnings.filterwarnings("ignore", module=r"pyspark\b")
    from pyspark.logger import PySparkLogger

    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True


def _retrying(session: Any, times: int) -> None:
    """Left alone, the client tries a dead server for ten minutes."""
    from pyspark.sql.connect.client.retries import DefaultPolicy

    session.client.set_retry_policies([DefaultPolicy(max_retries=times)])


class Link:
    def __init__(self, address: Address, folder: Path) -> None:
        self._address, self._folder = address, folder
        self._stop: Callable[[], None] = lambda: None
        self._spark = _started(self._start)

    def _remote(self, url: str) -> Spark:
        from pyspark.sql.connect import functions
        from pyspark.sql.connect.observation import Observation
        from pyspark.sql.connect.session import SparkSession

        session = SparkSession(url)

        def stop() -> None:
            _retrying(session, 0)
            session.stop()

        self._stop = stop
        _retrying(session, 3)
        session.conf._set_all(configs={**SETTINGS, **_FILES}, silent=False)
        _retrying(session, 7)
        return Spark(session, functions.expr, Observation)

    def _driver(self) -> Spark:
        """A program that has a SparkContext keeps it, and lends it to the run."""
        from pyspark import SparkContext
        from pyspark.sql import Observation, SparkSession, functions

        builder = SparkSession.builder
        if not (lent := SparkContext._active_spark_context):
            settings = _DRIVER | (_LOOPBACK if self._address.is_local else {})
            builder = builder.master(self._address.master).appName(self._folder.name).config(map=settings)
        first = builder.getOrCreate()
        if not lent:
            self._stop = first.stop
        session = first.newSession()
        for key, value in {**SETTINGS, **_FILES}.items():
            session.conf.set(key, value)
        return Spark(session, functions.expr, Observation)

    def _start(self) -> Spark:
        try:
            _hush()
            spark = self._remote(self._address.remote) if self._address.remote else self._driver()
        except Exception as error:
            raise self._unreachable(error) from None
        try:
            spark.session.read.text(for_reading([self._folder])).inputFiles()
        except Exception as error:
            message = f"Spark cannot see the staging folder: {self._said(error)}"
            raise ConnectorError(Code.STAGING_NOT_SHARED, message, NOT_SHARED) from None
        return spark

    def _said(self, error: BaseException) -> str:
        """Spark's own words, without the stack and the translated SQL."""
        text = str(getattr(error, "java_exception", None) or error)
        text = re.split(r"\n\tat |JVM stacktrace|== SQL|SQLSTATE", text)[0]
        return self._address.mask(" ".join(text.split()))[:1000]

    def _unreachable(self, error: BaseException) -> ConnectorError:
        message = f"Spark at {self._address.shown} is not available: {self._said(error)}"
        hint = "check the server" if self._address.remote else "check that Java 17 or later is installed"
        return ConnectorError(Code.SPARK_UNREACHABLE, message, f"{hint}, and `engine.spark`; then run `pz retry`")

    def run(self, action: Callable[[Spark], T], interrupted: Callable[[], bool]) -> T:
        """Cancels the action's Spark jobs once `interrupted` says so, and waits for them to end."""
        while not wait([self._spark], _POLL).done:
            if interrupted():
                raise Cancelled
        spark, tag = self._spark.result(), f"pz-{uuid4().hex}"

        def tagged() -> T:
            spark.session.addTag(tag)
            return action(spark)

        if interrupted():
            raise Cancelled
        future = _started(tagged)
        while not wait([future], _POLL).done:
            if interrupted():
                with suppress(Exception):  # Again and again, since the action may go on to another job.
                    spark.session.interruptTag(tag)
        if interrupted():
            raise Cancelled
        if (error := future.exception()) is None:
            return future.result()
        if not type(error).__module__.startswith(("pyspark", "py4j", "grpc")) and not isinstance(
            error, ConnectionError
        ):
            raise error
        if isinstance(error, ConnectionError) or "Network" in type(error).__name__ or _LOST.search(str(error)):
            raise self._unreachable(error)
        raise SqlError(f"Spark Error: {self._said(error)}", "other")

    def close(self) -> None:
        """A driver that is still starting is stopped once it has, or ends with the process."""
        self._spark.add_done_callback(lambda _: self._stop())
