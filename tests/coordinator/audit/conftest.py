import pytest

from coordinator.targets.reach import server_version
from coordinator.targets.target import Target
from tests.support.worlds import load_world


@pytest.fixture(scope="module")
def target(sql_server):
    """A small world, loaded for each test module."""
    endpoint = sql_server.new_database()
    load_world(endpoint)
    return Target((endpoint,), server_version([endpoint]))


@pytest.fixture(scope="module")
def connection(target):
    with target.connect() as opened:
        yield opened
