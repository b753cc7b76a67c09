import statistics

from shared.workload.orders import Order
from shared.world.prices import price_cents
from worker.emulators.exchange import Exchange

FILLER = 99


class Securities:
    def symbol(self, security):
        return f"S{security}"

    def ticker_security(self, draw, elapsed_s):
        return FILLER


def market_order(trade_id, security=1):
    return Order(trade_id, security, "TMB", 200, 2500, waits=False)


def executed(exchange, now_s):
    exchange.advance(now_s)
    return [exchange.execute(now_s)[1] for _ in range(len(exchange.due))]


def next_feed(exchange, now_s):
    for trade_id in range(10):
        exchange.accept(market_order(1000 * int(now_s) + trade_id), now_s - 5)
    executed(exchange, now_s)
    return exchange.feeds.popleft()[1]


def test_delays_are_exponential_with_a_mean_of_a_second_and_a_cap_of_five():
    exchange = Exchange(Securities(), seed=1)
    for trade_id in range(5000):
        exchange.accept(market_order(trade_id), 0)
    exchange.advance(5)
    delays = [due_s for due_s, _ in exchange.due]
    assert len(delays) == 5000
    assert 0.94 < statistics.mean(delays) < 1.05
    assert 0.64 < statistics.median(delays) < 0.75
    assert max(delays) == 5


def test_nothing_is_executed_early_except_at_closeout():
    exchange = Exchange(Securities(), seed=1)
    exchange.accept(market_order(1), 10)
    assert executed(exchange, 10) == []
    exchange.advance(10, closing=True)
    assert len(exchange.due) == 1


def test_a_limit_order_never_fills_worse_than_its_limit_but_a_stop_loss_may():
    exchange, wave = Exchange(Securities(), seed=1), price_cents(1, 6000)
    for trade_id, kind, limit in ((1, "TLB", wave - 9), (2, "TLS", wave + 9), (3, "TSL", wave + 9)):
        exchange.accept(Order(trade_id, 1, kind, 100, limit, waits=False), 0)
    fills = {request.trade_id: request.price_cents for request in executed(exchange, 6)}
    assert fills == {1: wave - 9, 2: wave + 9, 3: wave}


def test_ten_results_make_one_feed_of_their_entries_and_fillers():
    entries = next_feed(Exchange(Securities(), seed=1), 5)
    assert entries[0::2] == [(1, "S1", price_cents(1, 5000), 200)] * 10
    assert {(e.security, e.quantity) for e in entries[1::2]} == {(FILLER, 325), (FILLER, 425)}


def test_a_waiting_order_is_announced_when_the_wave_reaches_its_limit():
    exchange = Exchange(Securities(), seed=1)
    limit = price_cents(0, 0) + 100  # Security 0 starts on the rise: a dollar takes 45 s.
    exchange.accept(Order(1, 0, "TLS", 100, limit, waits=True), 0)
    exchange.accept(Order(2, 0, "TLB", 100, limit, waits=True), 0)
    assert exchange.is_idle
    assert [e for e in next_feed(exchange, 44) if e.quantity == 375] == [
        (0, "S0", limit - 100, 375)
    ]
    assert [e for e in next_feed(exchange, 46) if e.quantity == 375] == [(0, "S0", limit, 375)]


def test_an_order_heard_twice_is_executed_once():
    exchange = Exchange(Securities(), seed=1)
    for _ in range(2):
        exchange.accept(market_order(1), 0)
    assert len(executed(exchange, 5)) == 1


def test_only_overdue_work_is_backlog():
    exchange = Exchange(Securities(), seed=1)
    exchange.accept(Order(1, 0, "TLS", 100, 3000, waits=True), 0)
    exchange.advance(20)
    assert exchange.overdue_s(20) == 0
    exchange.accept(market_order(2), 20)
    exchange.advance(30)
    assert 5 <= exchange.overdue_s(30) <= 10


def test_a_lost_shard_takes_its_orders_along():
    exchange = Exchange(Securities(), seed=1)
    exchange.accept(market_order(1, security=1), 0)
    exchange.accept(market_order(2, security=2), 0)
    exchange.keep_only(lambda security: security == 2)
    assert [request.trade_id for request in executed(exchange, 5)] == [2]
    exchange.executed(market_order(2))
    assert exchange.is_idle
