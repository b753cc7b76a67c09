import pytest

from tests.support.targets import target_at
from tests.support.worlds import load_world


@pytest.fixture(scope="module")
def target(any_server):
    """A small world, loaded for each test module."""
    endpoint = any_server.new_database()
    load_world(endpoint)
    return target_at(endpoint)


@pytest.fixture(scope="module")
def connection(target):
    with target.connect() as opened:
        yield opened
