"""The `mysql` connector's spec. It serves MariaDB too."""

from pz_connectors.abi import Plugin
from pz_connectors.databases import options as shared
from pz_pure.options import Option
from pz_pure.spec import Capability, ConnectorSpec, Driver

_SSL_MODES = ("disabled", "preferred", "required", "verify-ca", "verify-identity")

PLUGIN = Plugin(
    ConnectorSpec(
        name="mysql",
        capabilities=shared.CAPABILITIES | {Capability.EARLY_WRITE},
        connection=(
            *shared.server(3306),
            Option("ssl_mode", "text", "as the MySQL client's ssl-mode", "preferred", choices=_SSL_MODES, loose=True),
            *shared.TLS_FILES,
        ),
        read=shared.SERVER_READ,
        review=shared.review,
        locate=lambda side: shared.on_server(side, side.connection.text("database") or ""),
        driver=Driver(("asyncmy",), "pz[mysql]"),
    ),
    shared.opener("pz_connectors.mysql.link"),
)
