"""Each profile's share or skew, measured from the requests and held against the receipt's."""

from collections import Counter

import pytest

from shared.workload.deck import judge_share
from shared.workload.observed import TOP_KEPT
from shared.workload.profiles import profile_block
from shared.world.customers import broker_of, owner_of
from shared.world.names import broker_name
from tests.worker.emulators.lineage.support import HUGE, LARGE, TRIAL, consume, of, plan_for
from worker.emulators.lineage import Lineage

worlds = pytest.mark.parametrize("world", [TRIAL, HUGE], ids=["10M", "100T"])


class Stream:
    def __init__(self, name, world, tokens=15_000, **hotspot):
        self.world, self.plan = world, plan_for(name, world, **hotspot)
        self.lineage = Lineage(world, self.plan)
        self.dealt = consume(self.lineage, range(tokens))
        self.ticker = [self.lineage.ticker_security(draw, 0.0) for draw in range(2000)]

    def values(self, field, leave_out=None):
        requests = (request for family, request in self.dealt if family != leave_out)
        return [value for request in requests if (value := getattr(request, field, None))]

    def looked_up(self):
        return list(map(self.lineage.security_of, self.values("symbol", "trade_order")))

    def shown(self, dimension):
        block = profile_block(self.plan, self.world, self.lineage.observed())
        return block["observed"]["dimensions"][dimension]

    def check(self, dimension, are_hot, share, bar=0):
        assert judge_share(dimension, sum(are_hot), len(are_hot), share, 0).passed
        shown = self.shown(dimension)["hot"][bar]
        assert (shown["picks"], shown["hot_picks"]) == (len(are_hot), sum(are_hot))


def among(values, hot):
    hot = set(hot)
    return [value in hot for value in values]


@pytest.mark.parametrize(
    ("world", "size", "share"),
    [(TRIAL, 10, 0.8), (HUGE, 10, 0.8), (TRIAL, 150, 0.1), (TRIAL, 1, 1), (TRIAL, 5, 0)],
)
def test_hot_symbol_aims_orders_lookups_and_the_ticker(world, size, share):
    stream = Stream("hot-symbol", world, size=size, share=share)
    hot, orders = stream.plan.hot_set, of("trade_order", stream.dealt)
    stream.check("order_security", among([order.security for order in orders], hot), share)
    stream.check("security", among(stream.looked_up(), hot), share)
    stream.check("ticker_security", among(stream.ticker, hot), share)
    if share:  # A hot symbol must not be a hot account in disguise.
        assert len({order.account_id for order in orders if order.security in hot}) > 40


@pytest.mark.parametrize(("world", "size"), [(TRIAL, 10), (HUGE, 10), (TRIAL, 1500)])
def test_hot_account_aims_accounts_and_their_owners(world, size):
    stream = Stream("hot-account", world, size=size, share=0.6)
    hot = stream.plan.hot_set
    stream.check("account", among(stream.values("account_id"), hot), 0.6)
    stream.check("customer", among(stream.values("customer_id"), map(owner_of, hot)), 0.6)


@worlds
def test_hot_broker_aims_at_the_accounts_of_hot_brokers(world):
    stream = Stream("hot-broker", world, size=3)
    accounts = stream.values("account_id")
    stream.check("account_broker", among(map(broker_of, accounts), stream.plan.hot_set), 0.8)
    assert max(Counter(accounts).values()) < len(accounts) / 100


def test_hot_broker_puts_its_brokers_on_the_declared_share_of_lists():
    stream = Stream("hot-broker", HUGE, size=3)
    names = {broker_name(HUGE.seed, broker) for broker in stream.plan.hot_set}
    lists = [names <= set(volume.broker_names) for volume in of("broker_volume", stream.dealt)]
    assert judge_share("lists", sum(lists), len(lists), 0.8, 0).passed


def test_ten_hot_brokers_of_ten_are_reported_as_every_pick():
    [shown] = Stream("hot-broker", TRIAL, tokens=2000).shown("account_broker")["hot"]
    assert (shown["share"], shown["declared"]) == (1.0, 0.8)


@pytest.mark.parametrize(("world", "size"), [(TRIAL, 10), (HUGE, 1), (TRIAL, 250)])
def test_hot_trade_status_aims_at_the_accounts_of_the_latest_orders(world, size):
    stream = Stream("hot-trade-status", world, size=size)
    ordered, are_hot = [], []
    for family, request in stream.dealt:
        if family == "trade_order":
            ordered.append(request.account_id)
        elif family == "trade_status":
            are_hot.append(request.account_id in ordered[-size:])
    stream.check("status_account", are_hot, 0.8)


@worlds
def test_market_burst_aims_during_bursts_and_is_canonical_between_them(world):
    stream = Stream("market-burst", world, tokens=0, burst_every=10, burst_for=2)
    canonical = Lineage(world, plan_for("canonical", world))
    bursts, calm = [], []
    for token in range(30_000):
        elapsed_s = token / 1000
        dealt = stream.lineage.request(token, elapsed_s)
        in_burst = token % 10_000 < 2000
        (bursts if in_burst else calm).append(dealt)
        if not (in_burst and dealt[0] == "trade_order"):
            assert dealt == canonical.request(token, elapsed_s)
    hot = stream.plan.hot_set
    usual = len(hot) / world.securities
    for bar, dealt, share in [(0, bursts, 0.8), (1, calm, usual)]:
        securities = [order.security for order in of("trade_order", dealt)]
        stream.check("order_security", among(securities, hot), share, bar)
    stream.check("ticker_security", among(stream.ticker, hot), 0.8)
    quiet = [stream.lineage.ticker_security(draw, 12.0) for draw in range(2000)]
    stream.check("ticker_security", among(quiet, hot), usual, bar=1)


@pytest.mark.parametrize(
    ("world", "theta"),
    [(TRIAL, 0.99), (HUGE, 0.99), (LARGE, 1), (TRIAL, 0), (TRIAL, 1.6), (HUGE, 10)],
)
def test_zipf_skew_follows_its_law(world, theta):
    stream = Stream("zipf-skew", world, tokens=30_000, theta=theta)
    picked = {
        "account_owner": list(map(owner_of, stream.values("account_id"))),
        "customer": stream.values("customer_id"),
        "security": stream.looked_up(),
        "ticker_security": stream.ticker,
    }
    for dimension, values in picked.items():
        ranks = stream.shown(dimension)["ranks"]
        assert sum(bucket["picks"] for bucket in ranks) == len(values)
        for bucket in ranks:
            assert judge_share("", bucket["picks"], len(values), bucket["declared"], 0.001).passed
        if theta:
            (_, first), *_ = Counter(values).most_common()
            assert first == ranks[0]["picks"]
    if 0 < theta < 2:
        (_, first), (_, second) = Counter(picked["account_owner"]).most_common(2)
        assert first / second == pytest.approx(2**theta, rel=0.2)


@pytest.mark.parametrize("name", ["hot-symbol", "hot-account", "market-burst", "zipf-skew"])
def test_buys_and_sells_go_to_the_same_pairs(name):
    orders = of("trade_order", Stream(name, TRIAL, tokens=30_000, size=2).dealt)
    pairs = Counter((order.account_id, order.security) for order in orders)
    busy = {pair for pair, _ in pairs.most_common(50)}
    for in_busy in (True, False):
        own = [order for order in orders if ((order.account_id, order.security) in busy) == in_busy]
        buys = sum(order.trade_type in ("TMB", "TLB") for order in own)
        assert judge_share("buys", buys, len(own), 0.5, 0).passed


def test_top_entities_stay_bounded_and_within_their_stated_error():
    stream = Stream("zipf-skew", HUGE, tokens=60_000)
    truth = Counter(map(owner_of, stream.values("account_id")))
    picks = stream.lineage.observed().dimensions["account_owner"]
    assert len(truth) > 10_000
    assert len(picks.top) == TOP_KEPT
    assert picks.top[0][0] == truth.most_common(1)[0][0]
    listed = dict(picks.top)
    assert all(
        0 <= count - listed.get(owner, 0) <= picks.undercount for owner, count in truth.items()
    )
    assert picks.undercount < picks.picks / 300
