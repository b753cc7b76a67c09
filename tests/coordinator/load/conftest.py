import pytest

from tests.coordinator.load.loads import Load
from tests.support.s3 import minio, moto_s3  # noqa: F401


@pytest.fixture(scope="session")
def prepared(tmp_path_factory, mariadb):
    """A passed prepare, with its `receipt`. A test that spoils it puts it right again."""
    load = Load(tmp_path_factory.mktemp("prepared"), mariadb)
    load.receipt = load.passes("prepare")
    return load
