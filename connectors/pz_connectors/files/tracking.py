"""`sync: {mode: files}`: only new or changed files are read.

The token lists every file that was ever read, so their order in time does not matter. A file counts as changed only if
its content has, so a copy or a `touch` delivers nothing twice.
"""

import hashlib
import json
from collections.abc import Sequence

from pz_connectors.abi import ConnectorError, Context, ReadRequest, Scan, Stream
from pz_connectors.files.reading import in_tier, no_rows, scan_files
from pz_connectors.files.tables import DataFile
from pz_pure.codes import Code
from pz_pure.columns.types import Column, reported_type
from pz_pure.plan.pushdown import Pushdown


def _digest(file: DataFile, context: Context) -> str:
    digest = hashlib.sha256()
    with file.path.open("rb") as raw:
        while chunk := raw.read(2**20):
            context.checkpoint()
            digest.update(chunk)
    return digest.hexdigest()[:32]


def read_new_files(files: Sequence[DataFile], kind: str, request: ReadRequest, context: Context) -> Scan | Stream:
    try:
        token = json.loads(request.token or '{"files": {}, "columns": []}')
        seen = {key: (stamp, digest) for key, (stamp, digest) in token["files"].items()}
        columns = [Column(name, reported_type(spelled)) for name, spelled in token["columns"]]
    except (ValueError, KeyError, TypeError, AttributeError):
        message = "the stored token is not a list of files"
        raise ConnectorError(Code.BAD_STATE, message, "read every file again with `pz run --full-refresh`") from None
    fresh = []
    for file in files:
        stamp, before = "/".join(map(str, file.identity[1:])), seen.get(file.key, (None, None))
        if stamp != before[0]:
            seen[file.key] = stamp, _digest(file, context)
            fresh += [file] if seen[file.key][1] != before[1] else []
    if fresh:
        # Without a contract all columns are read, since they must stand in on a day with no new file.
        whole = (
            request
            if request.read.contract
            else request._replace(pushdown=Pushdown(), known=request.known or tuple(columns))
        )
        scan = scan_files(fresh, kind, whole, context)
        columns = [] if request.read.contract else list(scan.columns)
    elif request.read.contract or columns:
        scan = no_rows(request.read.contract or columns)
    else:
        raise ConnectorError(Code.FILE_MISSING, "there is no new file, so the columns are unknown", "declare `columns`")
    state = {"files": dict(sorted(seen.items())), "columns": [[column.name, str(column.type)] for column in columns]}
    context.offer_token(json.dumps(state, separators=(",", ":")))
    return in_tier(scan, request, context)
