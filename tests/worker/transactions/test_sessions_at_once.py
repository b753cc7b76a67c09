"""Transactions that really commit, beside another session's: locks and commit probes."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from shared.db.connections import dialect_at
from shared.workload.transaction_types import STANDARD_TYPES, Isolation, at_level
from tests.support.marks import on_every_server
from tests.support.servers import wait_until
from tests.support.worlds import load_world, small_world
from tests.worker.transactions.desk import Desk
from worker.transactions.catalog import procedures_for
from worker.transactions.requests import Settled, TradeResultRequest

pytestmark = on_every_server

SECOND = timedelta(seconds=1)


@pytest.fixture(scope="module")
def loaded(sql_server):
    """A world of its own, since these tests change it for good."""
    endpoint = sql_server.new_database()
    load_world(endpoint)
    return endpoint


@pytest.fixture
def other(desk):
    desk.do_and_commit(desk.cleanup())
    desk.hold()
    desk.sql("COMMIT")
    with Desk(desk.endpoint, small_world()) as other:
        other.clock.now += 2 * SECOND
        yield other


def placed(desk, *order):
    return desk.do_and_commit(desk.order(*order)).trade_id


def race(desk, request, other, rival):
    """The rival starts while the desk's transaction is still open, and has to wait for it."""
    waiting = "SELECT COUNT(*) FROM information_schema.processlist WHERE id = %s"
    waiting += " AND info LIKE '%%UPDATE%%'"
    if desk.on_postgresql:
        waiting = "SELECT cardinality(pg_blocking_pids(%s))"
    session = dialect_at(desk.endpoint).session_id(other.connection)
    other.sql("ROLLBACK")
    first = desk.do(request)
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(other.do_and_commit, rival)
        try:
            wait_until(lambda: desk.value(waiting, session), what="a lock wait")
            assert not second.done()
        finally:
            desk.sql("COMMIT")
        return first, second.result()


def test_two_results_for_one_trade_settle_it_once(desk, other):
    trade = placed(desk)
    outcomes = race(desk, TradeResultRequest(trade, 2100), other, TradeResultRequest(trade, 2900))
    assert outcomes == (Settled.FILLED, Settled.REPEATED)
    assert desk.trade(trade, "t_trade_price") == (21,)


def test_two_buys_open_one_position(desk, other):
    one, two = (TradeResultRequest(placed(desk, "TMB", 100), 2500) for _ in range(2))
    assert race(desk, one, other, two) == (Settled.FILLED, Settled.FILLED)
    pair = f"hs_ca_id = {desk.account} AND hs_s_symb = '{desk.symbol}'"
    assert desk.value(f"SELECT hs_qty FROM holding_summary WHERE {pair}") == 200


def test_two_sales_cannot_both_sell_the_same_shares(desk, other):
    desk.do_and_commit(TradeResultRequest(placed(desk, "TMB", 400), 2500))
    one, two = (TradeResultRequest(placed(desk, "TMS", 400), 2500) for _ in range(2))
    assert race(desk, one, other, two) == (Settled.FILLED, Settled.CANCELLED)


def test_two_feeds_fire_an_order_once(desk, other):
    trade, quote = placed(desk, "TLB"), (desk.security, 2000)
    first, second = race(desk, desk.feed(quote), other, other.feed(quote))
    assert ([order.trade_id for order in first], second) == ([trade], [])


@pytest.mark.parametrize("last_statement", ["COMMIT", "ROLLBACK"])
def test_an_orders_commit_probe_tells_whether_it_landed(desk, other, last_statement):
    request = desk.order()
    outcome = desk.do(request)
    desk.sql(last_statement)
    other.do_and_commit(other.cleanup())
    assert desk.commit_probe(request, outcome) is (last_statement == "COMMIT")


CHANGES = {
    "fill": ("TMB", lambda desk, trade: TradeResultRequest(trade, 2500)),
    "cancellation": ("TMS", lambda desk, trade: TradeResultRequest(trade, 2500)),
    "feed": ("TLB", lambda desk, _: desk.feed((desk.security, 2000))),
    "cleanup": ("TLB", lambda desk, _: desk.cleanup()),
}


@pytest.mark.parametrize("last_statement", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_commit_probe_is_not_misled_by_a_session_that_did_the_same_since(
    desk, other, change, last_statement
):
    trade_type, make = CHANGES[change]
    trade = placed(desk, trade_type)
    desk.clock.now += SECOND
    request = make(desk, trade)
    outcome = desk.do(request)
    desk.sql(last_statement)
    assert desk.commit_probe(request, outcome) is (last_statement == "COMMIT")
    other.do_and_commit(make(other, trade))
    other.do_and_commit(TradeResultRequest(trade, 2500))
    assert desk.commit_probe(request, outcome) is (last_statement == "COMMIT")


def test_a_commit_probe_admits_that_it_cannot_tell_two_slow_clocks_apart(desk, other):
    request = TradeResultRequest(placed(desk), 2500)
    other.clock.now = desk.clock.now = desk.clock.now - SECOND
    outcome = desk.do(request)
    desk.sql("ROLLBACK")
    other.do_and_commit(TradeResultRequest(request.trade_id, 2500))
    assert desk.commit_probe(request, outcome) is None


def test_a_feed_without_hits_has_no_commit_probe_and_a_repeat_needs_none(desk, other):
    feed = desk.feed((desk.security, 2000))
    assert desk.commit_probe(feed, desk.do_and_commit(feed)) is None
    repeat = TradeResultRequest(placed(desk, "TLB"), 2500)
    assert desk.commit_probe(repeat, desk.do_and_commit(repeat)) is True


@pytest.mark.parametrize("level", [Isolation.READ_COMMITTED, Isolation.REPEATABLE_READ])
def test_an_order_is_placed_though_its_position_closes_meanwhile(desk, other, level):
    def close_position(statement, _sql):
        if statement.id == "trade_order.f3.lots":
            other.hold()
            other.sql("COMMIT")

    desk.hold((1, 1, 100, 21))
    desk.sql("COMMIT")
    desk.before_sending = close_position
    procedure = procedures_for(at_level(STANDARD_TYPES, level))["trade_order"]
    order = desk.commit(procedure, desk.order("TMS", 100))
    assert len(desk.rows_of("lots")) == (level is Isolation.REPEATABLE_READ)
    assert desk.trade(order.trade_id, "t_st_id") == ("SBMT",)
