"""Every address must hold this attempt's tables, before a run and before writes move to it."""

import json
from contextlib import contextmanager

import pytest
from attrs import evolve

from coordinator.engines.contact import is_one_database
from tests.support.fleets import OPEN_ENDED, running, settings
from tests.support.marks import on_each_family
from tests.support.proxy import Proxy
from tests.support.replication import catch_up, in_world, mark_on, replicated
from tests.support.servers import global_settings, url_of, wait_until
from tests.system.conftest import prepared_on
from tests.system.survival import codes, text_of

pytestmark = pytest.mark.full
OTHER = "0123456789abcdef"
TRADES = "SELECT COUNT(*) FROM trade"


def _shared_pair(kind, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    with replicated(folder, kind) as (primary, standby, endpoints):
        tipoc = prepared_on(folder, endpoints[0], "pressure.rate = 100\nfleet.local_workers = 1")
        tipoc.both = settings(target__url=json.dumps([url_of(each) for each in endpoints]))
        yield tipoc, primary, standby


@pytest.fixture(scope="module")
def mariadb_pair(tmp_path_factory):
    yield from _shared_pair("mariadb", tmp_path_factory)


@pytest.fixture(scope="module")
def postgresql_pair(tmp_path_factory):
    yield from _shared_pair("postgresql", tmp_path_factory)


@pytest.fixture
def pair(request):
    """In their first roles, whatever became of the test before. Only the last writes to both."""
    shared_pair = request.getfixturevalue(f"{getattr(request, 'param', 'mariadb')}_pair")
    _, primary, standby = shared_pair
    standby.follow()
    primary.accept_writes()
    catch_up(primary, standby)
    return shared_pair


@contextmanager
def marked_as_anothers(standby):
    ours = mark_on(standby)
    standby.mark_alone(f"tipoc format 1 attempt {OTHER}")
    try:
        yield
    finally:
        standby.mark_alone(ours)


def until_it_says(stage, text):
    while text not in stage.process.stderr.readline():
        assert stage.process.poll() is None


@on_each_family("pair")
def test_the_primary_under_another_spelling_is_no_replica(pair):
    tipoc, primary, standby = pair
    again = url_of(evolve(tipoc.endpoint, host="localhost"))
    assert "is the primary itself" in tipoc.refuses("run", *settings(target__read_url=again))
    assert not is_one_database(primary.endpoint, standby.endpoint)


@on_each_family("pair")
def test_a_standby_with_another_attempts_tables_refuses_the_run(pair):
    tipoc, primary, standby = pair
    before = in_world(primary, TRADES)
    with marked_as_anothers(standby):
        said = tipoc.refuses("run", *tipoc.both, *settings(target__replica_timeout=1))
    assert f"{standby.endpoint.address} still holds tables of attempt {OTHER}" in said
    assert in_world(primary, TRADES) == before


def test_one_that_replicates_from_nowhere_is_refused_without_the_long_wait(pair, mariadb):
    tipoc, primary, _ = pair
    urls = [url_of(evolve(each.endpoint, database="tpce")) for each in (primary, mariadb)]
    with global_settings(mariadb, read_only=1):
        said = tipoc.refuses("run", *settings(target__url=json.dumps(urls)))
    assert "still holds only 0 of this attempt's 33 tables" in said


def test_a_standby_that_is_merely_behind_is_waited_for(pair):
    tipoc, _, standby = pair
    standby.stop_following()
    with running(tipoc, "run", *tipoc.both) as stage:
        until_it_says(stage, "It has yet to apply the primary's last changes.")
        standby.follow()
        assert "unfit_standby" not in codes(stage.receipt())


def test_an_address_that_comes_to_lead_to_another_attempts_tables_is_an_outage(pair):
    tipoc, primary, standby = pair
    with Proxy(tipoc.endpoint) as balancer, marked_as_anothers(standby):

        def lead_to(server):
            balancer.stop()
            balancer.upstream = server.endpoint
            balancer.start()

        chosen = settings(target__url=url_of(balancer.endpoint), pressure__duration=OPEN_ENDED)
        standby.promote()
        before = in_world(standby, TRADES)
        with running(tipoc, "run", *chosen) as stage:
            stage.until_second(1)
            lead_to(standby)
            stage.until_outage()
            stage.for_seconds(2)
            assert in_world(standby, TRADES) == before
            lead_to(primary)
            stage.until_working()
            assert stage.finish().receipt()["outages"]


@on_each_family("pair")
def test_writes_move_only_once_the_promoted_server_holds_this_attempts_tables(pair):
    tipoc, primary, standby = pair
    with running(tipoc, "run", *tipoc.both, *settings(pressure__duration=OPEN_ENDED)) as stage:
        stage.until_second(1)
        primary.refuse_writes()
        catch_up(primary, standby)
        with marked_as_anothers(standby):
            standby.promote()
            before = in_world(standby, TRADES)
            stage.until(lambda now: "unfit_standby" in codes(now), "the standby to be turned down")
            stage.for_seconds(2)
            assert in_world(standby, TRADES) == before
        wait_until(lambda: in_world(standby, TRADES) > before, what="writes to move")
        stage.until_working()
        receipt = stage.finish().receipt()
    assert f"holds tables of attempt {OTHER}" in text_of(receipt, "unfit_standby")
    assert [each["moved_to"] for each in receipt["outages"]] == [standby.endpoint.address]
