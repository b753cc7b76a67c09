"""Every address must hold this attempt's tables, before a run and before writes move to it."""

import json
from contextlib import contextmanager

import pytest
from attrs import evolve

from coordinator.engines.contact import is_one_database
from tests.support.fleets import OPEN_ENDED, running, settings
from tests.support.proxy import Proxy
from tests.support.replication import as_root, catch_up, replicated
from tests.support.servers import global_settings, url_of, wait_until
from tests.system.conftest import prepared_on
from tests.system.survival import codes, text_of

pytestmark = pytest.mark.full
OTHER = "0123456789abcdef"
TRADES = "SELECT COUNT(*) FROM tpce.trade"
COMMENT = "SELECT table_comment FROM information_schema.tables WHERE table_name = 'trade'"


@pytest.fixture(scope="module")
def shared_pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    with replicated(folder) as (primary, standby, endpoints):
        tipoc = prepared_on(folder, endpoints[0], "pressure.rate = 100\nfleet.local_workers = 1")
        tipoc.both = settings(target__url=json.dumps([url_of(each) for each in endpoints]))
        yield tipoc, primary, standby


@pytest.fixture
def pair(shared_pair):
    """In their first roles, whatever became of the test before. Only the last writes to both."""
    _, primary, standby = shared_pair
    as_root(standby, "SET GLOBAL read_only = 1", "START SLAVE")
    as_root(primary, "SET GLOBAL read_only = 0")
    catch_up(primary, standby)
    return shared_pair


@contextmanager
def marked_as_anothers(standby):
    [(ours,)] = as_root(standby, COMMENT)
    alter = "ALTER TABLE tpce.trade COMMENT = '{}'"
    as_root(standby, "SET sql_log_bin = 0", alter.format(f"tipoc format 1 attempt {OTHER}"))
    try:
        yield
    finally:
        as_root(standby, "SET sql_log_bin = 0", alter.format(ours))


def until_it_says(stage, text):
    while text not in stage.process.stderr.readline():
        assert stage.process.poll() is None


def test_the_primary_under_another_spelling_is_no_replica(pair):
    tipoc, primary, standby = pair
    again = url_of(evolve(tipoc.endpoint, host="localhost"))
    assert "is the primary itself" in tipoc.refuses("run", *settings(target__read_url=again))
    assert not is_one_database(primary.endpoint, standby.endpoint)


def test_a_standby_with_another_attempts_tables_refuses_the_run(pair):
    tipoc, primary, standby = pair
    before = as_root(primary, TRADES)
    with marked_as_anothers(standby):
        said = tipoc.refuses("run", *tipoc.both, *settings(target__replica_timeout=1))
    assert f"{standby.endpoint.address} still holds tables of attempt {OTHER}" in said
    assert as_root(primary, TRADES) == before


def test_one_that_replicates_from_nowhere_is_refused_without_the_long_wait(pair, mariadb):
    tipoc, primary, _ = pair
    urls = [url_of(evolve(each.endpoint, database="tpce")) for each in (primary, mariadb)]
    with global_settings(mariadb, read_only=1):
        said = tipoc.refuses("run", *settings(target__url=json.dumps(urls)))
    assert "still holds only 0 of this attempt's 33 tables" in said


def test_a_standby_that_is_merely_behind_is_waited_for(pair):
    tipoc, _, standby = pair
    as_root(standby, "STOP SLAVE")
    with running(tipoc, "run", *tipoc.both) as stage:
        until_it_says(stage, "It has yet to apply the primary's last changes.")
        as_root(standby, "START SLAVE")
        assert "unfit_standby" not in codes(stage.receipt())


def test_an_address_that_comes_to_lead_to_another_attempts_tables_is_an_outage(pair):
    tipoc, primary, standby = pair
    with Proxy(tipoc.endpoint) as balancer, marked_as_anothers(standby):

        def lead_to(server):
            balancer.stop()
            balancer.upstream = server.endpoint
            balancer.start()

        chosen = settings(target__url=url_of(balancer.endpoint), pressure__duration=OPEN_ENDED)
        before = as_root(standby, "STOP SLAVE", "SET GLOBAL read_only = 0", TRADES)
        with running(tipoc, "run", *chosen) as stage:
            stage.until_second(1)
            lead_to(standby)
            stage.until_outage()
            stage.for_seconds(2)
            assert as_root(standby, TRADES) == before
            lead_to(primary)
            stage.until_working()
            assert stage.finish().receipt()["outages"]


def test_writes_move_only_once_the_promoted_server_holds_this_attempts_tables(pair):
    tipoc, primary, standby = pair
    with running(tipoc, "run", *tipoc.both, *settings(pressure__duration=OPEN_ENDED)) as stage:
        stage.until_second(1)
        as_root(primary, "SET GLOBAL read_only = 1")
        catch_up(primary, standby)
        with marked_as_anothers(standby):
            before = as_root(standby, "STOP SLAVE", "SET GLOBAL read_only = 0", TRADES)
            stage.until(lambda now: "unfit_standby" in codes(now), "the standby to be turned down")
            stage.for_seconds(2)
            assert as_root(standby, TRADES) == before
        wait_until(lambda: as_root(standby, TRADES) > before, what="writes to move")
        stage.until_working()
        receipt = stage.finish().receipt()
    assert f"holds tables of attempt {OTHER}" in text_of(receipt, "unfit_standby")
    assert [each["moved_to"] for each in receipt["outages"]] == [standby.endpoint.address]
