"""The `http` connector's spec.

Only `transport`, `auth`, `client`, `workers`, `spool`, `survey`, `crawl`, `reading`, `writing` and `connector` do IO.
"""

from pathlib import Path

from pz_connectors.abi import Connector, Plugin
from pz_connectors.http import options, review
from pz_pure.options import Options
from pz_pure.spec import Capability, ConnectorSpec, Driver


def _connect(connection: Options, project: Path) -> Connector:
    from pz_connectors.http.connector import Http

    return Http(connection, project)


PLUGIN = Plugin(
    ConnectorSpec(
        name="http",
        capabilities=frozenset(
            {
                Capability.NATIVE_SCAN,
                Capability.ARROW_READ,
                Capability.ARROW_WRITE,
                Capability.QUERY_WRITE,
                Capability.COLUMN_PRUNING,
                Capability.COLUMN_POINTERS,
                Capability.MERGE,
                Capability.GATED_OPERATIONS,
                Capability.UNSEARCHABLE,
                Capability.CHECKPOINTABLE_READS,
                Capability.CHECKPOINTABLE_WRITES,
                Capability.QUARANTINE,
            }
        ),
        connection=options.CONNECTION,
        read=options.READ,
        write=options.WRITE,
        refused=options.REFUSED,
        refused_in_connection=options.REFUSED_IN_CONNECTION,
        review=review.of_side,
        review_sync=review.of_sync,
        review_connection=review.of_connection,
        default_contract=review.default_contract,
        volatile_columns=(options.PAGE, options.FETCHED_AT),
        feed_option="delta_pointer",
        locate=review.locate,
        driver=Driver(("msgspec", "urllib3"), "pz[http]"),
        memory=review.memory,
        blocks=options.BLOCKS,
    ),
    _connect,
)
