"""What may be shown of a rejected row. The stored one is always whole."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress

from pz_pure.columns.types import header_key
from pz_pure.compile.manifest import Manifest
from pz_pure.plan.selection import with_ancestors
from pz_pure.run.rejects import Reject
from pz_pure.samples.cells import REDACTED
from pz_pure.samples.marks import marks_of


def redacted_at(manifest: Manifest, node: str) -> set[str]:
    """The columns that the node, or one above it, marks as sensitive."""
    marks, above = marks_of(manifest), with_ancestors(manifest, [node] if node in manifest.nodes else [])
    return {column for name in above for column in marks[name].redacted}


def shown(reject: Reject, redacted: Collection[str], mask: Callable[[str], str]) -> Reject:
    """In a bad record of a source, a sensitive value may be anywhere, so all of it is hidden."""
    record, hidden = REDACTED if redacted else reject.record, set(map(header_key, redacted))
    if hidden and not reject.place:
        with suppress(ValueError, AttributeError):
            row = {
                key: REDACTED if header_key(key) in hidden else value
                for key, value in json.loads(reject.record).items()
            }
            record = json.dumps(row, ensure_ascii=False, separators=(",", ":"))
    item = reject.page and reject.file
    file = REDACTED if hidden and item else reject.file and mask(reject.file)
    return reject._replace(file=file, reason=mask(reject.reason), record=mask(record))
