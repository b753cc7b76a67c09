"""Market-Feed: take in the ticker's prices, and submit the limit orders that they trigger."""

from operator import attrgetter

from shared.workload.orders import Order
from worker.transactions.requests import MarketFeedRequest, Stamp
from worker.transactions.statement import (
    ANY_NUMBER,
    INT,
    MONEY,
    TEXT,
    TIME,
    Call,
    Clock,
    Statement,
    Transaction,
    exactly,
    require,
)
from worker.transactions.trade_steps import add_history, set_status

PRICE = Statement(
    "market_feed.f1.price",
    expect=exactly(1),
    sql="""
    UPDATE last_trade
    SET lt_price = {price:money}, lt_vol = lt_vol + {quantity:int}, lt_dts = {now:time}
    WHERE lt_s_symb = {symbol:text}""",
)
TRIGGERED = Statement(
    "market_feed.f1.triggered",
    expect=ANY_NUMBER,
    reads=[INT, TEXT, INT, MONEY, TIME],
    sql="""
    SELECT STRAIGHT_JOIN tr_t_id, tr_tt_id, tr_qty, tr_bid_price, t_dts
    FROM trade_request FORCE INDEX (i_tr_s_symb) JOIN trade ON t_id = tr_t_id
    WHERE tr_s_symb = {symbol:text} AND (
        tr_tt_id IN ('TLB', 'TSL') AND tr_bid_price >= {price:money}
        OR tr_tt_id = 'TLS' AND tr_bid_price <= {price:money})
    FOR UPDATE""",
)
SUBMIT = set_status("market_feed.f1.submit", "SBMT")
REMOVE = Statement(
    "market_feed.f1.remove",
    expect=exactly(1),
    sql="DELETE FROM trade_request WHERE tr_t_id = {trade:int}",
)
HISTORY = add_history("market_feed.f1.history")

_BY_SYMBOL = attrgetter("symbol")


def market_feed(request: MarketFeedRequest, clock: Clock) -> Transaction[list[Order]]:
    request.stamp = None
    # One locking order for all sessions. The sort is stable: a symbol's last price stands.
    entries = sorted(request.entries, key=_BY_SYMBOL)
    now = clock.now_ms()
    results = yield [
        *[PRICE(price, quantity, now, symbol) for _, symbol, price, quantity in entries],
        *[TRIGGERED(symbol, price) for _, symbol, price, _ in entries],
    ]

    # Two entries for one symbol can fire the same order.
    orders: dict[int, Order] = {}
    calls: list[Call] = []
    now = clock.now_ms()
    for entry, hits in zip(entries, results[len(entries) :], strict=True):
        for trade, trade_type, quantity, bid, placed_ms in hits:
            if trade not in orders:
                is_valid = trade_type in ("TLB", "TSL", "TLS") and quantity is not None
                require(is_valid, f"Trade {trade} is no valid order.")
                orders[trade] = Order(trade, entry.security, trade_type, quantity, bid, False)
                at_ms = max(now, placed_ms)
                calls += SUBMIT(at_ms, trade), REMOVE(trade), HISTORY(trade, at_ms, "SBMT")
                if request.stamp is None or placed_ms < request.stamp.previous_ms:
                    request.stamp = Stamp(trade, "SBMT", at_ms, placed_ms)
    if calls:
        yield calls
    return list(orders.values())
