"""The `localfiles` connector's spec. Its IO is imported only when a connection is opened."""

import posixpath
from pathlib import Path

from pz_connectors.abi import Connector, Plugin
from pz_connectors.files import options as files
from pz_pure.options import Option, Options
from pz_pure.spec import Capability, ConnectorSpec, Location, Side


def _locate(side: Side) -> Location:
    root = side.connection.text("root") or ""
    if side.direction == "read":
        path, kind, _ = files.source_of(side.entity, side.options)
        return Location(posixpath.normpath(posixpath.join(root, path)), kind)
    target = files.target_of(side.entity, side.options, bool(side.partition_by))
    keyed = [f"{name}=*" for name in side.partition_by if not files.TOKEN.search(target.folder)]
    whole = posixpath.normpath(posixpath.join(root, target.folder, *keyed, target.stem + target.suffix))
    return Location(whole, target.format)


def _connect(options: Options, project: Path) -> Connector:
    from pz_connectors.localfiles.connector import LocalFiles

    return LocalFiles(options, project)


PLUGIN = Plugin(
    ConnectorSpec(
        name="localfiles",
        capabilities=frozenset(
            {
                *(Capability.NATIVE_SCAN, Capability.ARROW_READ, Capability.NATIVE_COPY, Capability.ARROW_WRITE),
                *(Capability.COLUMN_PRUNING, Capability.PREDICATE_PUSHDOWN, Capability.IN_PLACE, Capability.REPLACE),
                *(Capability.PARTITIONED_WRITES, Capability.TRACKS_FILES),
            }
        ),
        connection=(Option("root", "text", "the folder that relative paths start from; unset, the project's"),),
        read=files.READ,
        write=files.WRITE,
        refused=files.REFUSED,
        review=files.review,
        review_sync=files.review_sync,
        added_columns=files.added_columns,
        locate=_locate,
    ),
    _connect,
)
