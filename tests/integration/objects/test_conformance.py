import glob

import pytest

from pz_connectors.conformance import VECTORS, NotApplicable
from pz_connectors.registry import Registry
from pz_shell.api.conformance import trial


@pytest.mark.parametrize("vector", VECTORS)
@pytest.mark.parametrize(("kind", "native"), [("parquet", True), ("csv", False)])
def test_conformance(store, tmp_path, kind, native, vector):
    subject = trial(
        Registry().plugin(store.connector),
        tmp_path,
        store.options,
        native=native,
        read=lambda entity: {**store.place, "path": f"o'neil [2026]/{glob.escape(entity)}/*.{kind}"},
        write=lambda entity: {**store.place, "path": f"o'neil [2026]/{entity}", "format": kind},
    )
    try:
        VECTORS[vector](subject)
    except NotApplicable as reason:
        pytest.skip(str(reason))
