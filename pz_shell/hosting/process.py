"""One child process in a package's environment: its start, what it prints, and its end."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pz_connectors.hosting
from pz_connectors.abi import Cancelled, ConnectorError
from pz_connectors.hosting.peer import ROOT, Peer
from pz_pure.codes import Code
from pz_pure.restore.messages import crash_message

_BOOT = Path(pz_connectors.hosting.__file__).with_name("boot.py")
_KEPT_BYTES = 2**18
_PATIENCE = 1.0
"""Seconds for a process that has closed its socket to end by itself, and so to say how."""


def _folders(*packages: str) -> dict[str, str]:
    return {name: str(Path(spec.origin).parents[1]) for name in packages if (spec := find_spec(name)) and spec.origin}


def in_thread(task: Callable[[], object]) -> threading.Thread:
    (thread := threading.Thread(target=task, name="pz-host", daemon=True)).start()
    return thread


class Process:
    """It leads a process group of its own, so a terminal's Ctrl-C reaches only pz, and its children end with it."""

    def __init__(self, package: str, environment: Path, mask: Callable[[str], str]) -> None:
        self._package, self._mask = package, mask
        self._printed = b""
        self._stopped = self._hung_up = False
        ours, theirs = socket.socketpair()
        with theirs:
            setup = {
                "descriptor": theirs.fileno(),
                "environment": str(environment),
                "abi": _folders("pz_pure", "pz_connectors"),
                "spare": _folders("pyarrow"),
                "path": list(map(str, sys.path)),
            }
            self._child = subprocess.Popen(
                [sys.executable, "-I", "-S", "-u", "-X", "faulthandler", _BOOT, json.dumps(setup)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.peer = Peer(ours, "pz", self._failure)
        self._drainer, self._reaper = in_thread(self._drain), in_thread(self._reap)
        in_thread(self._listen)

    def call(self, verb: str, *args: Any) -> Any:
        """Calls that method of the Guest."""
        return self.peer.call(ROOT, verb, *args)

    def take_output(self) -> str:
        """The end of what it has printed, masked before anything else cuts a secret in two."""
        printed, self._printed = self._printed, b""
        return self._mask(printed.decode(errors="replace"))

    def stop(self) -> None:
        """Calls that are under way are cancelled."""
        self._stopped = True
        self._kill()
        self._reaper.join(_PATIENCE)

    def _kill(self) -> None:
        if self._child.returncode is None:
            with suppress(OSError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def _drain(self) -> None:
        assert self._child.stdout
        with self._child.stdout as output:
            while chunk := os.read(output.fileno(), _KEPT_BYTES):
                self._printed = (self._printed + chunk)[-_KEPT_BYTES:]

    def _reap(self) -> None:
        assert self._child.stdin
        self._child.wait()
        self._child.stdin.close()  # Which ends the rest of its group.
        self.peer.close()

    def _listen(self) -> None:
        self.peer.listen()
        self._reaper.join(0 if self.peer.garbled else _PATIENCE)
        self._hung_up = self._child.returncode is None
        self._kill()

    def _failure(self) -> Exception:
        if self._stopped:
            return Cancelled()
        self._reaper.join(3 * _PATIENCE)
        self._drainer.join(_PATIENCE)
        code, ending = self._child.returncode, "broke the protocol"
        if not (self.peer.garbled or self._hung_up or code is None):
            ending = f"exited with code {code}" if code >= 0 else f"ended on signal {-code} ({signal.strsignal(-code)})"
        message = crash_message(self._package, ending, self._mask(self._printed.decode(errors="replace")))
        return ConnectorError(
            Code.CONNECTOR_CRASHED, message, "run `pz retry`; if it recurs, tell the package's author"
        )
