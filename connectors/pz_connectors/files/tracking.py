"""`sync: {mode: files}`: only new or changed files are read.

The token lists every file that was ever read, so their order in time does not matter. A file counts as changed only if
its content has, so a copy or a `touch` delivers nothing twice.
"""

import hashlib
import json
from collections.abc import Sequence

from pz_connectors.abi import ConnectorError, Context, ReadRequest, Scan, Stream
from pz_connectors.files.fetching import fetched, sampled
from pz_connectors.files.reading import in_tier, no_rows, scan_files
from pz_connectors.files.tables import DataFile
from pz_pure.codes import Code
from pz_pure.columns.types import UNKNOWN, VARCHAR, Column


def _digest(file: DataFile, context: Context) -> str:
    digest = hashlib.sha256()
    with file.path.open("rb") as raw:
        while chunk := raw.read(2**20):
            context.checkpoint()
            digest.update(chunk)
    return digest.hexdigest()[:32]


def read_new_files(files: Sequence[DataFile], kind: str, request: ReadRequest, context: Context) -> Scan | Stream:
    try:
        seen = {key: (stamp, digest) for key, (stamp, digest) in json.loads(request.token or "{}").items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        message = "the stored token is not a list of files"
        raise ConnectorError(Code.BAD_STATE, message, "read every file again with `pz run --full-refresh`") from None
    fresh, touched = [], [file for file in files if file.stamp != seen.get(file.key, (None,))[0]]
    for file in fetched(sampled(touched, request), context):
        before = seen.get(file.key, (None, None))
        seen[file.key] = file.stamp, _digest(file, context)
        fresh += [file] if seen[file.key][1] != before[1] else []
    known = [Column(column.name, VARCHAR) if column.type == UNKNOWN else column for column in request.known]
    if not (fresh or request.read.contract or known):
        raise ConnectorError(Code.FILE_MISSING, "there is no new file, so the columns are unknown", "declare `columns`")
    context.offer_token(json.dumps(seen, sort_keys=True, separators=(",", ":")))
    return in_tier(
        scan_files(fresh, kind, request, context) if fresh else no_rows(request.read.contract or known),
        request,
        context,
    )
