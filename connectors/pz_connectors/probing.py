"""An optional part of a connector, for `pz validate --connect`."""

from typing import Protocol, runtime_checkable

from pz_connectors.abi import WriteRequest


@runtime_checkable
class ProbesTargets(Protocol):
    def probe_target(self, request: WriteRequest) -> None:
        """Raise if the place that this write names cannot be used. Change nothing."""
