"""Requests of every profile, through the real brokerage on a really loaded world."""

from collections import Counter
from itertools import count

import pytest

from shared.workload.families import DM_ROTATION, Family
from shared.workload.profiles import DIMENSIONS
from shared.workload.statements import STATEMENT_IDS
from tests.support.drive import Driver
from tests.support.worlds import load_world, small_world
from tests.worker.emulators.lineage.support import plan_for
from worker.brokerage.catalog import PROCEDURES
from worker.brokerage.requests import Settled, TradeResultRequest
from worker.brokerage.statement import ROLLBACK
from worker.emulators.lineage import Lineage

WORLD = small_world()


@pytest.fixture(scope="module")
def loaded(mariadb):
    endpoint = mariadb.new_database()
    load_world(endpoint)
    return endpoint


@pytest.fixture
def driver(loaded):
    """It raises if a statement's row count is wrong, and rolls everything back at the end."""
    with Driver(loaded) as driver:
        yield driver


@pytest.mark.parametrize("tokens", [300, pytest.param(2670, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", DIMENSIONS)
def test_no_request_fails_a_row_check(driver, name, tokens):
    lineage = Lineage(WORLD, plan_for(name, WORLD, size=4))
    trade_ids = count(WORLD.last_loaded_trade_id + 1)
    executed, found = Counter(), Counter()
    for token in range(tokens):
        family, request = lineage.request(token, token / 100)
        if family == Family.TRADE_ORDER:
            request.trade_id = next(trade_ids)
        driver.perform(PROCEDURES[family], request)
        executed.update(sent.id for sent in driver.sent)
        found.update(sent.id for sent in driver.sent if sent.rows)
    # These may find nothing without an error, so a wrong time or symbol would go unnoticed.
    for search in ("trade_lookup.f2.trades", "trade_lookup.f3.trades", "trade_lookup.f4.trade"):
        assert found[search] > 0 or executed[search] < 10
    if tokens > 2000:
        families = ("broker_volume", "customer_position", "market_watch", "trade_lookup")
        families += ("trade_status", "trade_update")
        assert executed.keys() >= {id for id in STATEMENT_IDS if id.startswith(families)}


def test_no_maintenance_step_fails_a_row_check(driver):
    lineage = Lineage(WORLD, plan_for("canonical", WORLD))
    executed = set()
    for step in range(25 * DM_ROTATION):
        driver.perform(PROCEDURES[Family.DATA_MAINTENANCE], lineage.maintenance(step))
        executed.update(sent.id for sent in driver.sent)
    assert executed == {id for id in STATEMENT_IDS if id.startswith("data_maintenance")}


def test_sector_industry_and_broker_names_are_the_databases(driver):
    """A wrong one would only give an empty result."""
    lineage = Lineage(WORLD, plan_for("canonical", WORLD))
    requests = [lineage.request(token, 0)[1] for token in range(89_000)]
    for field, sql in [
        ("sector", "SELECT sc_name FROM sector"),
        ("industry", "SELECT in_name FROM industry"),
    ]:
        asked = {getattr(request, field, "") for request in requests} - {""}
        assert asked == {name for (name,) in driver.sql(sql)}
    asked = {name for request in requests for name in getattr(request, "broker_names", ())}
    assert asked == {name for (name,) in driver.sql("SELECT b_name FROM broker")}


@pytest.mark.full
@pytest.mark.parametrize("name", ["hot-symbol", "hot-account"])
def test_hot_pairs_are_not_drained(driver, name):
    """Even in a trial world, where most positions start empty, cancellations fade."""
    lineage = Lineage(WORLD, plan_for(name, WORLD, size=1, share=1))
    trade_ids = count(WORLD.last_loaded_trade_id + 1)
    cancelled = []
    for token in range(20_000):
        family, request = lineage.request(token, 0)
        if family != Family.TRADE_ORDER or request.trade_type not in ("TMB", "TMS"):
            continue
        request.trade_id = next(trade_ids)
        if driver.perform(PROCEDURES[family], request) is not ROLLBACK:
            fill = TradeResultRequest(request.trade_id, 2500)
            settled = driver.perform(PROCEDURES[Family.TRADE_RESULT], fill)
            if request.trade_type == "TMS":
                cancelled.append(settled is Settled.CANCELLED)
    later = cancelled[len(cancelled) // 2 :]
    assert sum(later) / len(later) < 0.2
