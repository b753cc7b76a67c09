"""Each profile's share or skew, measured from the requests and held against the worker's counts."""

from collections import Counter
from itertools import product

import pytest

from shared.workload.deck import STANDARD_MIX, judge_share
from shared.workload.observed import TOP_KEPT
from shared.workload.profiles import ENTITY_OF, PROFILES, Profile, Skew, population
from shared.workload.zipf import bucket_shares
from shared.world.customers import broker_of, owner_of
from shared.world.names import broker_name
from tests.shared.workload.support import HUGE, LARGE, TRIAL, plan_for
from tests.worker.emulators.lineage.support import consume, lineage_for, of
from worker.emulators.lineage import Lineage

worlds = pytest.mark.parametrize("world", [TRIAL, HUGE], ids=["10M", "100T"])


class Stream:
    def __init__(self, name, world, tokens=15_000, **hotspot):
        self.world, self.plan = world, plan_for(name, world, **hotspot)
        self.lineage = Lineage(world, self.plan, STANDARD_MIX)
        self.drawn = consume(self.lineage, range(tokens))
        self.ticker = [self.lineage.ticker_security(draw, 0.0) for draw in range(2000)]

    def values(self, field, leave_out=None):
        requests = (request for kind, request in self.drawn if kind != leave_out)
        return [value for request in requests if (value := getattr(request, field, None))]

    def looked_up(self):
        return list(map(self.lineage.security_of, self.values("symbol", "trade_order")))

    def counted(self, dimension):
        return self.lineage.observed().dimensions[dimension]

    def check(self, dimension, are_hot, share, in_bursts=False):
        assert judge_share(dimension, sum(are_hot), len(are_hot), share, 0).passed
        counted = self.counted(dimension)
        bursts = counted.burst_picks, counted.burst_hot
        calm = counted.picks - counted.burst_picks, counted.hot - counted.burst_hot
        assert (bursts if in_bursts else calm) == (len(are_hot), sum(are_hot))


def follows_zipf(ranks, world, dimension, theta):
    shares = bucket_shares(population(world, ENTITY_OF[dimension]), theta)
    return all(
        judge_share("", picks, sum(ranks), share, 0.001).passed
        for picks, share in zip(ranks, shares, strict=True)
    )


def assert_skewed_as_declared(name):
    stream = Stream(name, LARGE, tokens=5000)
    skew = stream.plan.skew
    for dimension in stream.plan.dimensions:
        counted = stream.counted(dimension)
        assert counted.picks > 400, dimension
        if skew is Skew.ZIPF:
            assert follows_zipf(counted.by_rank, LARGE, dimension, 0.99), dimension
        else:
            assert judge_share("", counted.hot, counted.picks, 0.8, 0).passed, dimension
    if skew is Skew.BURSTS:
        calm = consume(stream.lineage, range(2000), elapsed_s=10)
        assert calm == consume(lineage_for("canonical", LARGE), range(2000))


@pytest.mark.parametrize("name", PROFILES)
def test_every_profile_skews_each_of_its_dimensions(name):
    assert_skewed_as_declared(name)


@pytest.mark.parametrize(
    ("skew", "dimensions"),
    [
        *product(
            [Skew.HOT_SET, Skew.BURSTS],
            [
                ("security",),
                ("order_security",),
                ("ticker_security",),
                ("account",),
                ("account", "customer"),
                ("account_broker",),
            ],
        ),
        *product([Skew.ZIPF], [("security",), ("customer",), ("account_owner",)]),
    ],
)
def test_a_new_profile_needs_only_its_declaration(monkeypatch, skew, dimensions):
    monkeypatch.setitem(PROFILES, "new", Profile(skew, dimensions))
    assert_skewed_as_declared("new")


@pytest.mark.parametrize(
    ("skew", "dimension", "untouched"),
    [
        (Skew.HOT_SET, "ticker_security", "security_detail"),
        (Skew.HOT_SET, "account", "customer_position"),
        (Skew.ZIPF, "ticker_security", "security_detail"),
        (Skew.ZIPF, "account_owner", "customer_position"),
    ],
)
def test_a_profile_leaves_other_dimensions_alone(monkeypatch, skew, dimension, untouched):
    monkeypatch.setitem(PROFILES, "new", Profile(skew, (dimension,)))
    skewed, canonical = (Stream(name, TRIAL, tokens=2000) for name in ("new", "canonical"))
    assert of(untouched, skewed.drawn) == of(untouched, canonical.drawn)


@pytest.mark.parametrize(
    ("skew", "dimensions"),
    [
        (Skew.NONE, ("security",)),
        (Skew.HOT_SET, ("status_account",)),
        (Skew.HOT_SET, ("account", "security")),
        (Skew.RECENT, ("account",)),
        (Skew.ZIPF, ("order_security",)),
    ],
)
def test_a_profile_that_the_selector_cannot_serve_is_an_error(monkeypatch, skew, dimensions):
    monkeypatch.setitem(PROFILES, "new", Profile(skew, dimensions))
    with pytest.raises(ValueError, match=f"can't skew {dimensions[-1]} as new asks"):
        lineage_for("new", TRIAL)


def among(values, hot):
    hot = set(hot)
    return [value in hot for value in values]


@pytest.mark.parametrize(
    ("world", "size", "share"),
    [(TRIAL, 10, 0.8), (HUGE, 10, 0.8), (TRIAL, 150, 0.1), (TRIAL, 1, 1), (TRIAL, 5, 0)],
)
def test_hot_symbol_aims_orders_lookups_and_the_ticker(world, size, share):
    stream = Stream("hot-symbol", world, size=size, share=share)
    hot, orders = stream.plan.hot_set, of("trade_order", stream.drawn)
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
    lists = [names <= set(volume.broker_names) for volume in of("broker_volume", stream.drawn)]
    assert judge_share("lists", sum(lists), len(lists), 0.8, 0).passed


def test_with_ten_hot_brokers_of_ten_every_pick_is_hot():
    counted = Stream("hot-broker", TRIAL, tokens=2000).counted("account_broker")
    assert counted.hot == counted.picks > 0


@pytest.mark.parametrize(("world", "size"), [(TRIAL, 10), (HUGE, 1), (TRIAL, 250)])
def test_hot_trade_status_aims_at_the_accounts_of_the_latest_orders(world, size):
    stream = Stream("hot-trade-status", world, size=size)
    ordered, are_hot = [], []
    for kind, request in stream.drawn:
        if kind == "trade_order":
            ordered.append(request.account_id)
        elif kind == "trade_status":
            are_hot.append(request.account_id in ordered[-size:])
    stream.check("status_account", are_hot, 0.8)


@worlds
def test_market_burst_aims_during_bursts_and_is_canonical_between_them(world):
    stream = Stream("market-burst", world, tokens=0, burst_every=10, burst_for=2)
    canonical = lineage_for("canonical", world)
    bursts, calm = [], []
    for token in range(30_000):
        elapsed_s = token / 1000
        drawn = stream.lineage.request(token, elapsed_s)
        in_burst = token % 10_000 < 2000
        (bursts if in_burst else calm).append(drawn)
        if not (in_burst and drawn[0] == "trade_order"):
            assert drawn == canonical.request(token, elapsed_s)
    hot = stream.plan.hot_set
    usual = len(hot) / world.securities
    for in_bursts, drawn, share in [(True, bursts, 0.8), (False, calm, usual)]:
        securities = [order.security for order in of("trade_order", drawn)]
        stream.check("order_security", among(securities, hot), share, in_bursts)
    stream.check("ticker_security", among(stream.ticker, hot), 0.8, in_bursts=True)
    quiet = [stream.lineage.ticker_security(draw, 12.0) for draw in range(2000)]
    stream.check("ticker_security", among(quiet, hot), usual)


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
        ranks = stream.counted(dimension).by_rank
        assert sum(ranks) == len(values)
        assert follows_zipf(ranks, world, dimension, theta)
        if theta:
            (_, first), *_ = Counter(values).most_common()
            assert first == ranks[0]
    if 0 < theta < 2:
        (_, first), (_, second) = Counter(picked["account_owner"]).most_common(2)
        assert first / second == pytest.approx(2**theta, rel=0.2)


@pytest.mark.parametrize("name", ["hot-symbol", "hot-account", "market-burst", "zipf-skew"])
def test_buys_and_sells_go_to_the_same_pairs(name):
    orders = of("trade_order", Stream(name, TRIAL, tokens=30_000, size=2).drawn)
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
