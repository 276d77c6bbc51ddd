"""The `sqlite` connector's spec."""

from pz_connectors.abi import Plugin
from pz_connectors.databases import options as shared
from pz_pure.options import Option
from pz_pure.spec import ConnectorSpec

_BUSY = Option("busy_timeout_seconds", "integer", "the longest wait for another program's lock", 15, minimum=0)

PLUGIN = Plugin(
    ConnectorSpec(
        name="sqlite",
        capabilities=shared.CAPABILITIES,
        connection=(shared.PATH, _BUSY),
        read=(shared.QUERY,),
        review=shared.review,
        locate=shared.in_file,
    ),
    shared.opener("pz_connectors.sqlite.link"),
)
