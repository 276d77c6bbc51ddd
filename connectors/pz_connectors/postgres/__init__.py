"""The `postgres` connector's spec."""

from pz_connectors.abi import Plugin
from pz_connectors.databases import options as shared
from pz_pure.options import Option
from pz_pure.spec import Capability, ConnectorSpec, Driver

PLUGIN = Plugin(
    ConnectorSpec(
        name="postgres",
        capabilities=shared.SERVER_CAPABILITIES | {Capability.EARLY_WRITE},
        connection=(
            *shared.server(5432),
            Option("ssl_mode", "text", "as libpq's sslmode", "prefer", choices=shared.SSL_MODES, loose=True),
            *shared.TLS_FILES,
        ),
        read=(*shared.SERVER_READ, Option("publication", "text", "cdc: the publication; unset, pz_<connection>")),
        write=(shared.TRUNCATE,),
        review=shared.review,
        review_sync=shared.review_sync,
        locate=lambda side: shared.on_server(side, "public"),
        driver=Driver(("adbc_driver_postgresql", "psycopg"), "pz[postgres]"),
    ),
    shared.opener("pz_connectors.postgres.link", "pz_connectors.postgres.log"),
)
