"""The first signal asks a run to stop. The second kills the process."""

import signal
from types import FrameType

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class StopRequest:
    def __init__(self) -> None:
        self._made = False

    def listen(self) -> None:
        for number in _STOPPING:
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, self._handle)

    def _handle(self, _number: int, _frame: FrameType | None) -> None:
        self._made = True
        for number in _STOPPING:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)

    def made(self) -> bool:
        return self._made
