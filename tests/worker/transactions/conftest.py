import pytest

from tests.support.worlds import load_world, small_world
from tests.worker.transactions.desk import Desk


@pytest.fixture(scope="session")
def loaded(sql_server):
    endpoint = sql_server.new_database()
    load_world(endpoint)
    return endpoint


@pytest.fixture
def desk(loaded):
    """All that a test leaves uncommitted is rolled back."""
    with Desk(loaded, small_world()) as desk:
        yield desk
