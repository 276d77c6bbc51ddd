"""The `localfiles` connector's spec. Its IO is imported only when a connection is opened."""

from pathlib import Path

from pz_connectors.abi import Connector, Plugin
from pz_connectors.files import options as files
from pz_pure.options import Option, Options
from pz_pure.spec import Capability, ConnectorSpec


def _connect(options: Options, project: Path) -> Connector:
    from pz_connectors.localfiles.connector import LocalFiles

    return LocalFiles(options, project)


PLUGIN = Plugin(
    ConnectorSpec(
        name="localfiles",
        capabilities=files.CAPABILITIES | {Capability.IN_PLACE},
        connection=(Option("root", "text", "the folder that relative paths start from; unset, the project's"),),
        read=files.READ,
        write=files.WRITE,
        refused=files.REFUSED,
        review=files.review,
        review_sync=files.review_sync,
        added_columns=files.added_columns,
        locate=files.locate,
    ),
    _connect,
)
