"""Requests of every profile, through the real transactions on a really loaded world."""

from itertools import count

import pytest

from shared.workload.profiles import PROFILES
from shared.workload.statements import STATEMENT_IDS
from shared.workload.transaction_types import DM_ROTATION, TransactionType
from tests.support.drive import Driver
from tests.support.worlds import load_world, small_world
from tests.worker.emulators.lineage.support import consume, lineage_for, of
from worker.transactions.catalog import PROCEDURES
from worker.transactions.requests import Settled, TradeResultRequest
from worker.transactions.statement import ROLLBACK

WORLD = small_world()
# These may find nothing without an error, so a wrong time or symbol would go unnoticed.
SEARCHES = {2: "trade_lookup.f2.trades", 3: "trade_lookup.f3.trades", 4: "trade_lookup.f4.trade"}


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
@pytest.mark.parametrize("name", PROFILES)
def test_no_request_fails_a_row_check(driver, name, tokens):
    lineage = lineage_for(name, WORLD, size=4)
    trade_ids = count(WORLD.last_loaded_trade_id + 1)
    executed = set()
    for token in range(tokens):
        kind, request = lineage.request(token, token / 100)
        if kind == TransactionType.TRADE_ORDER:
            request.trade_id = next(trade_ids)
        driver.perform(PROCEDURES[kind], request)
        executed.update(sent.id for sent in driver.sent)
    if tokens > 2000:
        prefixes = ("broker_volume", "customer_position", "market_watch", "trade_lookup")
        prefixes += ("trade_status", "trade_update")
        assert executed >= {id for id in STATEMENT_IDS if id.startswith(prefixes)}


@pytest.mark.parametrize("name", PROFILES)
def test_every_search_finds_trades(driver, name):
    lookups = of("trade_lookup", consume(lineage_for(name, WORLD, size=4), range(5000)))
    for frame, search in SEARCHES.items():
        rows = []
        for request in [lookup for lookup in lookups if lookup.frame == frame][:10]:
            driver.perform(PROCEDURES[TransactionType.TRADE_LOOKUP], request)
            rows += [sent.rows for sent in driver.sent if sent.id == search]
        assert len(rows) == 10, search
        assert any(rows), search


def test_no_maintenance_step_fails_a_row_check(driver):
    lineage = lineage_for("canonical", WORLD)
    executed = set()
    for step in range(25 * DM_ROTATION):
        driver.perform(PROCEDURES[TransactionType.DATA_MAINTENANCE], lineage.maintenance(step))
        executed.update(sent.id for sent in driver.sent)
    assert executed == {id for id in STATEMENT_IDS if id.startswith("data_maintenance")}


def test_sector_industry_and_broker_names_are_the_databases(driver):
    """A wrong one would only give an empty result."""
    lineage = lineage_for("canonical", WORLD)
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
    lineage = lineage_for(name, WORLD, size=1, share=1)
    trade_ids = count(WORLD.last_loaded_trade_id + 1)
    cancelled = []
    for token in range(20_000):
        kind, request = lineage.request(token, 0)
        if kind != TransactionType.TRADE_ORDER or request.trade_type not in ("TMB", "TMS"):
            continue
        request.trade_id = next(trade_ids)
        if driver.perform(PROCEDURES[kind], request) is not ROLLBACK:
            fill = TradeResultRequest(request.trade_id, 2500)
            settled = driver.perform(PROCEDURES[TransactionType.TRADE_RESULT], fill)
            if request.trade_type == "TMS":
                cancelled.append(settled is Settled.CANCELLED)
    later = cancelled[len(cancelled) // 2 :]
    assert sum(later) / len(later) < 0.2
