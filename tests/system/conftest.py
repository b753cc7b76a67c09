import pytest

from tests.coordinator.guard.evidence import assert_honest
from tests.support.cli import Tipoc
from tests.support.fleets import FLEET_KEY
from tests.support.servers import url_of

SHORT_RUN = """
size = "10M"
pressure.warmup = 0
pressure.duration = 2
"""
ONE_WORKER = "fleet.local_workers = 1\n"


def prepared_on(folder, endpoint, more=""):
    """Its stages start one worker, unless the test asks for more."""
    workers = "" if "local_workers" in more else ONE_WORKER
    scenario = f'{SHORT_RUN}{workers}target.url = "{url_of(endpoint)}"\n{more}'
    tipoc = Tipoc(folder, scenario, env={"TIPOC_FLEET_KEY": FLEET_KEY})
    tipoc.passes("init")
    tipoc.passes("prepare")
    tipoc.endpoint = endpoint
    return tipoc


def _shared_world(server, tmp_path_factory):
    tipoc = prepared_on(tmp_path_factory.mktemp("prepared"), server.unused_database())
    yield tipoc
    assert_honest(tipoc.root)  # Whatever faults and modes the tests have put it through.


@pytest.fixture(scope="session")
def _on_mariadb(mariadb, tmp_path_factory):
    yield from _shared_world(mariadb, tmp_path_factory)


@pytest.fixture(scope="session")
def _on_postgresql(postgresql, tmp_path_factory):
    yield from _shared_world(postgresql, tmp_path_factory)


@pytest.fixture(scope="session")
def prepared(request):
    """A prepared trial world that tests run on, one after another. Each leaves it sound."""
    return request.getfixturevalue(f"_on_{getattr(request, 'param', 'mariadb')}")


@pytest.fixture
def default_fleet(prepared):
    """For this test, the prepared scenario leaves the number of local workers to tipoc."""
    text = prepared.scenario.read_text()
    prepared.scenario.write_text(text.replace(ONE_WORKER, ""))
    yield
    prepared.scenario.write_text(text)
