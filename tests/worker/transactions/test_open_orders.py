"""Market-Feed, Trade-Cleanup and the sweep: what becomes of orders that are still open."""

from datetime import timedelta
from decimal import Decimal

import pytest

from shared.workload.orders import Order
from tests.support.marks import on_every_server
from worker.transactions.requests import SweepRequest, TradeCleanupRequest, TradeResultRequest
from worker.transactions.trade_cleanup import SWEEP

pytestmark = on_every_server


def waiting(desk):
    return {trade for (trade,) in desk.sql("SELECT tr_t_id FROM trade_request")}


def test_a_feed_keeps_each_symbols_last_price_and_adds_up_its_volume(desk):
    def quotes():
        return {row[0]: row[1:] for row in desk.sql("SELECT * FROM last_trade")}

    expected = quotes()
    for security, price, volume in ((9, "21.00", 750), (3, "24.99", 375)):
        _, _, opening, earlier = expected[desk.symbol_of(security)]
        expected[desk.symbol_of(security)] = (
            desk.clock.now,
            Decimal(price),
            opening,
            earlier + volume,
        )
    with desk.changing_only("last_trade"):
        assert desk.do(desk.feed((9, 2900), (3, 2499), (9, 2100))) == []
    assert quotes() == expected
    assert desk.trips() == [{"price", "triggered"}]


def test_a_feed_submits_exactly_the_orders_that_its_price_triggers_and_each_once(desk):
    orders = {
        (kind, limit): desk.place(kind, 200, limit)
        for kind in ("TLB", "TLS", "TSL")
        for limit in (2499, 2500, 2501)
    }
    elsewhere = desk.place("TLB", 200, 3000, security=9)
    fired = [
        ("TLB", 2500),
        ("TLB", 2501),
        ("TSL", 2500),
        ("TSL", 2501),
        ("TLS", 2499),
        ("TLS", 2500),
    ]
    placed = desk.clock.now
    now = desk.clock.now = placed + timedelta(seconds=1)

    submitted = desk.do(desk.feed((desk.security, 2500), (desk.security, 2500)))

    assert sorted(submitted) == sorted(
        Order(orders[kind, limit], desk.security, kind, 200, limit, False) for kind, limit in fired
    )
    for key, trade in orders.items():
        status, at = ("SBMT", now) if key in fired else ("PNDG", placed)
        assert desk.trade(trade, "t_st_id, t_dts") == (status, at)
        assert desk.history(trade) == {"PNDG": placed, status: at}
    assert waiting(desk) == {elsewhere, *(orders[key] for key in orders if key not in fired)}


def test_cleanup_cancels_the_open_trades_of_its_range_and_no_others(desk):
    below = [desk.place("TLB"), desk.place("TMB")]
    pending, filled, submitted = desk.place("TLB"), desk.place("TMB"), desk.place("TMB")
    above = [desk.place("TLB"), desk.place("TMB")]
    desk.do(TradeResultRequest(filled, 2500))
    placed = desk.clock.now
    now = desk.clock.now = placed + timedelta(seconds=1)
    request = TradeCleanupRequest(pending, submitted + 1)

    with desk.changing_only("trade", "trade_history", "trade_request"):
        assert desk.do(request) == 2

    assert desk.history(pending) == {"PNDG": placed, "SBMT": now, "CNCL": now}
    assert desk.history(submitted) == {"SBMT": placed, "CNCL": now}
    statuses = [desk.trade(t, "t_st_id")[0] for t in (*below, pending, filled, submitted, *above)]
    assert statuses == ["PNDG", "SBMT", "CNCL", "CMPT", "CNCL", "PNDG", "SBMT"]
    assert waiting(desk) == {below[0], above[0]}
    assert desk.do(request) == 0


def test_the_sweep_finds_the_open_trades_of_its_range(desk):
    desk.quote("22.22")
    desk.place("TLB")
    pending, filled, submitted = desk.place("TLS", 100, 2750), desk.place("TMB"), desk.place("TMB")
    stop = desk.place("TMB")
    desk.do(TradeResultRequest(filled, 2500))
    assert desk.perform(SWEEP, SweepRequest(pending, stop)) == [
        (pending, desk.symbol, "TLS", 100, 2750, True),
        (submitted, desk.symbol, "TMB", 400, 2222, False),
    ]


@pytest.mark.parametrize("outcome", ["filled", "uncovered", "cleaned", "cleaned while pending"])
def test_a_clock_that_is_behind_never_stamps_a_status_before_the_last(desk, outcome):
    desk.hold()
    trade, placed = desk.place("TSL" if outcome == "uncovered" else "TLB"), desk.clock.now
    desk.clock.now -= timedelta(milliseconds=7)
    if outcome != "cleaned while pending":
        desk.do(desk.feed((desk.security, 2000)))
    desk.do(desk.cleanup() if "cleaned" in outcome else TradeResultRequest(trade, 2000))
    last = "CMPT" if outcome == "filled" else "CNCL"
    assert desk.history(trade) == {"PNDG": placed, "SBMT": placed, last: placed}
    assert desk.trade(trade, "t_st_id, t_dts") == (last, placed)
