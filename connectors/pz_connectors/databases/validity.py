"""For drivers that hand over bytes unchecked. DuckDB would take any of them for UTF-8."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from pz_connectors.abi import ConnectorError
from pz_connectors.databases.fields import Carrier
from pz_pure.codes import Code
from pz_pure.columns.types import VARCHAR


def as_texts(batch: Any, carriers: Sequence[Carrier]) -> Any:
    columns = batch.columns
    for at, carrier in enumerate(carriers):
        if carrier.wire == VARCHAR:
            columns[at] = columns[at].view(pa.string())
            try:
                columns[at].validate(full=True)
            except pa.ArrowInvalid:
                message = f"column '{carrier.name}' holds text that is not UTF-8"
                raise ConnectorError(Code.INEXACT_VALUE, message, "cast it to a binary type in a `query`") from None
    return pa.RecordBatch.from_arrays(columns, [f"c{at}" for at in range(len(columns))])
