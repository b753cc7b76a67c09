from functools import cache

import pytest

from tests.support.worlds import load_world, small_world
from tests.worker.transactions.desk import Desk


@cache
def _loaded_on(server):
    endpoint = server.new_database()
    load_world(endpoint)
    return endpoint


@pytest.fixture(scope="session")
def loaded(sql_server):
    """Once for each server, though pytest drops this fixture whenever a file changes servers."""
    return _loaded_on(sql_server)


@pytest.fixture
def desk(loaded):
    """All that a test leaves uncommitted is rolled back."""
    with Desk(loaded, small_world()) as desk:
        yield desk
