import pytest

from tests.twins import Twins, on_spark


@pytest.fixture
def twins(spark_url):
    return lambda project: Twins(project, spark_url)


@pytest.fixture
def sparking(spark_url, tmp_path):
    return lambda project: on_spark(project, spark_url, tmp_path / "shared")
