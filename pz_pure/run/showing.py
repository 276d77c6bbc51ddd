"""What may be shown of a rejected row. The stored one is always whole."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress

from pz_pure.columns.types import header_key
from pz_pure.run.rejects import Reject
from pz_pure.samples.cells import REDACTED
from pz_pure.samples.marks import Marked


def shown(reject: Reject, marks: Sequence[Marked], mask: Callable[[str], str]) -> Reject:
    """In a bad record of a source, a sensitive value may be anywhere, so all of it is hidden."""
    sensitive = any(marked.is_sensitive for marked in marks)
    record = REDACTED if sensitive else reject.record
    if sensitive and not reject.place:
        with suppress(ValueError, AttributeError):
            row = json.loads(reject.record)
            hidden = {header_key(name) for marked in marks for name in marked.hidden([*row.keys()])}
            row = {key: REDACTED if header_key(key) in hidden else value for key, value in row.items()}
            record = json.dumps(row, ensure_ascii=False, separators=(",", ":"))
    item = reject.page and reject.file
    file = REDACTED if sensitive and item else reject.file and mask(reject.file)
    return reject._replace(file=file, reason=mask(reject.reason), record=mask(record))
