import pytest

from tests.coordinator.guard.evidence import assert_honest
from tests.support.cli import Tipoc
from tests.support.fleets import FLEET_KEY
from tests.support.servers import url_of

SHORT_RUN = """
size = "10M"
pressure.warmup = 0
pressure.duration = 2
fleet.lease_ttl = 3
"""


def prepared_on(folder, endpoint, more=""):
    scenario = f'{SHORT_RUN}target.url = "{url_of(endpoint)}"\n{more}'
    tipoc = Tipoc(folder, scenario, env={"TIPOC_FLEET_KEY": FLEET_KEY})
    tipoc.passes("init")
    tipoc.passes("prepare")
    tipoc.endpoint = endpoint
    return tipoc


@pytest.fixture(scope="session")
def prepared(mariadb, tmp_path_factory):
    """A prepared trial world that tests run on, one after another. Each leaves it sound."""
    tipoc = prepared_on(tmp_path_factory.mktemp("prepared"), mariadb.unused_database())
    yield tipoc
    assert_honest(tipoc.root)  # Whatever faults and modes the tests have put it through.
