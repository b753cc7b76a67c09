"""The canonical stream, and what every profile keeps of it."""

import random
from collections import Counter

import pytest

from shared.protocol.wire import from_text, to_text
from shared.workload.deck import (
    DECK_TYPES,
    STANDARD_MIX,
    Mix,
    judge_inputs,
    judge_mix,
    shuffled_pass,
)
from shared.workload.observed import Observed, merge_observed
from shared.workload.profiles import PROFILES, ProfilePlan, Skew
from shared.workload.transaction_types import TransactionType
from shared.world import customers, securities
from shared.world.calendar import FIRST_MARKET_DAY, FIRST_TRADE_DAY, date_of, market_day
from shared.world.names import tax_id
from shared.world.trades import TRADE_ID_BASE
from tests.shared.workload.support import HUGE, LARGE, TRIAL, plan_for
from tests.worker.emulators.lineage.support import consume, lineage_for, of
from worker.emulators.lineage import Lineage
from worker.emulators.lineage.draw_inputs import draw_pass, draw_ticker


def types_of(first, stop, mix=STANDARD_MIX):
    passes = range(stop // mix.deck_size + 1)
    cards = [card for number in passes for card in shuffled_pass(mix, number, 1)]
    return [DECK_TYPES[card] for card in cards[first:stop]]


def stray_shares(observed):
    shares = judge_mix(STANDARD_MIX, observed.by_type)
    shares += judge_inputs(observed.by_type, observed.inputs)
    return {share.name for share in shares if not share.passed}


@pytest.fixture(scope="module")
def canonical():
    lineage = lineage_for("canonical", LARGE)
    return consume(lineage, range(123, 89_000)), lineage.observed()


def shares(values):
    counts = Counter(values)
    return {value: count / counts.total() for value, count in counts.items()}


@pytest.mark.parametrize("name", PROFILES)
def test_a_token_gives_the_same_request_however_ranges_are_cut(name):
    plan = plan_for(name, LARGE, size=150 if name == "hot-trade-status" else 10)
    alone = Lineage(LARGE, plan, STANDARD_MIX)
    expected = consume(alone, range(4000))
    chance = random.Random(1)
    cuts = [0, *sorted(chance.sample(range(1, 4000), 14)), 4000]
    ranges = list(map(range, cuts, cuts[1:]))
    chance.shuffle(ranges)
    workers = [Lineage(LARGE, plan, STANDARD_MIX) for _ in range(3)]
    for number, tokens in enumerate(ranges):
        assert consume(workers[number % 3], tokens) == expected[tokens.start : tokens.stop]
    merged, whole = merge_observed(worker.observed() for worker in workers), alone.observed()
    assert (merged.by_type, merged.inputs) == (whole.by_type, whole.inputs)
    for dimension, picks in whole.dimensions.items():
        parts = merged.dimensions[dimension]
        assert (parts.picks, parts.hot, parts.by_rank) == (picks.picks, picks.hot, picks.by_rank)
    assert [kind for kind, _ in expected[:900]] == types_of(0, 900)


@pytest.mark.parametrize("name", PROFILES)
@pytest.mark.parametrize(
    "weights",
    [
        {"trade_order": 1},
        {"trade_status": 3, "trade_order": 0, "trade_update": 2},
        {"trade_status": 900, "trade_order": 400, "broker_volume": 1},
    ],
    ids=["one card", "no orders", "a large deck"],
)
def test_any_mix_is_drawn_by_its_weights_whichever_token_comes_first(name, weights):
    mix = Mix({TransactionType(kind): weight for kind, weight in weights.items()})
    tokens = range(3 * mix.deck_size)
    lineage = lineage_for(name, TRIAL, mix)
    drawn = consume(lineage, tokens)
    expected = Counter({kind: 3 * weight for kind, weight in weights.items()})
    assert Counter(kind for kind, _ in drawn) == expected == Counter(lineage.observed().by_type)
    assert consume(lineage_for(name, TRIAL, mix), reversed(tokens)) == drawn[::-1]


def test_another_lineage_seed_gives_other_requests():
    first, second = (lineage_for("canonical", TRIAL, seed=seed) for seed in (1, -(2**63)))
    drawn = consume(first, range(890)), consume(second, range(890))
    assert of("trade_order", drawn[0]) != of("trade_order", drawn[1])
    assert first.maintenance(3) != second.maintenance(3)
    assert first.maintenance(3) == first.maintenance(3) != first.maintenance(15)


@pytest.mark.parametrize("name", PROFILES)
def test_mix_and_input_shares_keep_the_rule_under_every_profile(name):
    lineage = lineage_for(name, TRIAL, size=3)
    for token in range(500, 60_000):
        lineage.request(token, token / 1000)
    observed = lineage.observed()
    assert observed.by_type == Counter(types_of(500, 60_000))
    # Only some accounts admit another executor, so that share depends on which ones are hot.
    uses_all_accounts = PROFILES[name].skew in (Skew.NONE, Skew.RECENT)
    excused = set() if uses_all_accounts else {"trade_order.other_executor"}
    assert stray_shares(observed) <= excused


def test_observed_inputs_are_those_of_the_requests_consumed(canonical):
    drawn, observed = canonical
    counted = Counter()
    for kind, request in drawn:
        inputs = {}
        if kind == "customer_position":
            inputs["by_tax_id"] = request.tax_id is not None
            inputs["with_history"] = request.history_index is not None
        elif kind == "market_watch":
            inputs["watch_list"] = request.customer_id is not None
            inputs["holdings"] = request.account_id is not None
            inputs["industry"] = request.industry != ""
        elif kind == "security_detail":
            inputs["large_object"] = request.wants_news_body
        elif kind in ("trade_lookup", "trade_update"):
            inputs[f"frame_{request.frame}"] = True
        elif kind == "trade_order":
            owner = tax_id(LARGE.seed, customers.owner_of(request.account_id))
            kinds = {"TMB": "market_buy", "TMS": "market_sell", "TLB": "limit_buy"}
            kinds |= {"TLS": "limit_sell", "TSL": "stop_loss"}
            inputs = {
                "other_executor": request.executor_tax_id != owner,
                "by_company_name": request.symbol is None,
                "margin": request.is_margin,
                "rollback": request.rolls_back,
                "lifo": request.is_lifo,
                f"quantity_{request.quantity}": True,
                kinds[request.trade_type]: True,
            }
        counted.update(f"{kind}.{name}" for name, present in inputs.items() if present)
    assert observed.inputs == counted
    assert stray_shares(observed) == set()


def test_inputs_without_a_rule_follow_their_distributions_too(canonical):
    drawn, _ = canonical
    owners = [customers.owner_of(status.account_id) for status in of("trade_status", drawn)]
    tiers = shares(map(customers.tier_of, owners))
    assert tiers == pytest.approx({1: 0.1, 2: 0.6, 3: 0.3}, abs=0.015)
    weekdays = shares(date_of(watch.day).weekday() for watch in of("market_watch", drawn))
    assert weekdays == pytest.approx({0: 0.2, 1: 0.07, 2: 0.06, 3: 0.07, 4: 0.6}, abs=0.015)
    assert {detail.days for detail in of("security_detail", drawn)} == set(range(5, 21))
    volumes = of("broker_volume", drawn)
    assert {len(volume.broker_names) for volume in volumes} == set(range(20, 41))
    assert len({volume.sector for volume in volumes}) == 12
    limits = [order.limit_cents for order in of("trade_order", drawn)]
    assert (min(limits), max(limits)) == (2000, 3000)
    assert {o.trade_type for o in of("trade_order", drawn) if o.is_margin} == {"TMB", "TLB"}


@pytest.mark.parametrize("world", [TRIAL, HUGE], ids=["10M", "100T"])
@pytest.mark.parametrize("name", PROFILES)
def test_every_pick_exists_in_the_world(name, world):
    lineage = lineage_for(name, world)
    drawn = consume(lineage, [*range(1000), *range(2**50, 2**50 + 1000)])
    customer_ids = range(customers.FIRST_ID, customers.FIRST_ID + world.customers)
    for _, request in drawn:
        if account := getattr(request, "account_id", None):
            assert customers.owner_of(account) in customer_ids
            assert account in customers.accounts_of(customers.owner_of(account))
        if customer := getattr(request, "customer_id", None):
            assert customer in customer_ids
        if symbol := getattr(request, "symbol", None):
            assert lineage.security_of(symbol) < world.securities
            assert lineage.symbol(lineage.security_of(symbol)) == symbol
    for order in of("trade_order", drawn):
        assert order.security in {
            customers.basket_security(world.seed, order.account_id, position, world.securities)
            for position in range(customers.basket_size(world.seed, order.account_id))
        }
        assert order.symbol in (None, securities.symbol(order.security, world.securities))
    for volume in of("broker_volume", drawn):
        assert len(set(volume.broker_names)) == len(volume.broker_names) >= min(20, world.brokers)
    market_days = [market_day(index) for index in range(world.market_days)]
    for watch in of("market_watch", drawn):
        assert watch.day in market_days[25:]
        if watch.industry:
            assert watch.last_company_id - watch.first_company_id + 1 == min(5000, world.companies)
            assert watch.last_company_id < customers.FIRST_ID + world.companies
    for detail in of("security_detail", drawn):
        assert FIRST_MARKET_DAY <= detail.start_day <= market_days[-detail.days]
    for search in of("trade_lookup", drawn) + of("trade_update", drawn):
        if search.frame == 1:
            assert len(set(search.trade_ids)) == 20
            assert min(search.trade_ids) > TRADE_ID_BASE
            assert max(search.trade_ids) <= world.last_loaded_trade_id
        else:
            assert FIRST_TRADE_DAY * 86_400_000 < search.start_ms < search.end_ms


def test_one_compilation_serves_every_world_and_profile_and_precedes_the_first_token():
    for world, name in [(TRIAL, "canonical"), (HUGE, "market-burst"), (LARGE, "zipf-skew")]:
        lineage = lineage_for(name, world, share=1, theta=1)
        assert len(draw_pass.signatures) == len(draw_ticker.signatures) == 1
        for number, elapsed_s in [(0, 0), (2**40, 10.5), (2**64 - 1, -1.0)]:
            lineage.request(number % 2**50, elapsed_s)
            lineage.ticker_security(number, elapsed_s)
        assert len(draw_pass.signatures) == len(draw_ticker.signatures) == 1


@pytest.mark.parametrize("name", PROFILES)
def test_plan_and_observations_cross_the_wire(name):
    plan = plan_for(name, TRIAL)
    lineage = Lineage(TRIAL, plan, STANDARD_MIX)
    consume(lineage, range(1000))
    for value, kind in [(plan, ProfilePlan), (STANDARD_MIX, Mix), (lineage.observed(), Observed)]:
        assert from_text(to_text(value), kind) == value
