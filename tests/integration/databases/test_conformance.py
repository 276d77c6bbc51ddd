import pytest

from pz_connectors.conformance import VECTORS, NotApplicable


@pytest.mark.parametrize("vector", VECTORS)
@pytest.mark.parametrize("db", ["postgres", "mysql", "sqlite", "duckdb", "sqlserver"], indirect=True)
def test_conformance(db, tmp_path, vector):
    try:
        VECTORS[vector](db.trial(tmp_path))
    except NotApplicable as reason:
        pytest.skip(str(reason))
