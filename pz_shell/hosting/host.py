"""A restored package's processes. Each serves one node at a time, so that a crash fails no other."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pz_connectors.hosting.peer import ROOT
from pz_pure.hidden import hidden_in
from pz_pure.masking import SHORTEST_VARIABLE, Masker
from pz_pure.options import Options
from pz_pure.project.connections import secrets_in
from pz_pure.spec import ConnectorSpec
from pz_shell.hosting.process import Process


def _stop(processes: set[Process]) -> None:
    for process in list(processes):
        process.stop()


def _masked(secrets: set[str], text: str) -> str:
    return Masker(list(secrets), {})(text)


class Host:
    """No process starts before one is needed, and all end when the host is closed or unreachable."""

    def __init__(self, package: str, environment: Path) -> None:
        self.package, self._environment = package, environment
        self._secrets: set[str] = set()
        self.mask = partial(_masked, self._secrets)
        self._all: set[Process] = set()
        self._idle: list[Process] = []
        self._lock = threading.Lock()
        weakref.finalize(self, _stop, self._all)

    def keep_secret(self, options: Options, spec: ConnectorSpec) -> None:
        """Masks a connection's secrets and variables in whatever the processes print."""
        variables = (str.__str__(str(value)) for value in hidden_in(dict(options.values)))
        self._secrets.update(
            secrets_in(options, spec.connection), (each for each in variables if len(each) >= SHORTEST_VARIABLE)
        )

    def take(self) -> Process:
        with self._lock:
            self._all -= {process for process in self._all if process.peer.closed}
            while self._idle:
                if (process := self._idle.pop()) in self._all:
                    return process
            self._all.add(process := Process(self.package, self._environment, self.mask))
            return process

    def give_back(self, process: Process) -> None:
        self._idle.append(process)

    @contextmanager
    def borrowing(self) -> Iterator[Process]:
        process = self.take()
        try:
            yield process
        finally:
            self.give_back(process)

    def call(self, verb: str, *args: Any) -> Any:
        with self.borrowing() as process:
            return process.call(verb, *args)

    def warm(self) -> None:
        """Has a process get ready for a node, while pz is busy with something else."""
        with self.borrowing() as process:
            process.peer.tell(ROOT, "warm")

    def close(self) -> None:
        with self._lock:
            _stop(self._all)
