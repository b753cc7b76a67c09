from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.world import customers, lcg, money, names, prices, securities, trades
from shared.world.customers import FIRST_ID

states = st.integers(-(2**63), 2**63 - 1)


@given(states, st.integers(0, 300))
def test_skipping_ahead_equals_stepping(state, steps):
    stepped = state
    for _ in range(steps):
        stepped = (6364136223846793005 * stepped + 1) % 2**64
    assert lcg.skip(state, steps) % 2**64 == stepped % 2**64


@given(states, st.integers(-(2**40), 2**40), st.integers(1, 2**61))
def test_a_draw_scales_the_high_bits(state, low, span):
    assert lcg.between(state, low, low + span - 1) == low + ((state % 2**64 >> 2) * span >> 62)


@pytest.mark.parametrize("unit", [0, 14_000])
def test_a_load_unit_has_its_tiers_and_accounts(unit):
    ids = [customers.customer_at(unit, rank) for rank in range(1000)]
    assert sorted(ids) == list(range(FIRST_ID + 1000 * unit, FIRST_ID + 1000 * (unit + 1)))
    accounts = Counter(customers.tier_of(c) for c in ids for _ in customers.accounts_of(c))
    assert accounts == {1: 500, 2: 3000, 3: 1500}


def test_picks_favour_the_higher_tiers():
    state, tiers = 1, Counter()
    for _ in range(20_000):
        state, customer = customers.pick_customer(state, 3)
        tiers[customers.tier_of(customer)] += 1 / 20_000
    assert tiers == pytest.approx({1: 0.1, 2: 0.6, 3: 0.3}, abs=0.012)


def test_traders_of_inverts_the_baskets():
    holders = {0: [], 342: [], 684: []}
    for customer in range(FIRST_ID, FIRST_ID + 1000):
        for account in customers.accounts_of(customer):
            size = customers.basket_size(7, account)
            basket = {customers.basket_security(7, account, n, 685) for n in range(size)}
            assert 2 <= len(basket) == size <= 18
            for security in basket & holders.keys():
                holders[security].append(account)
    assert {s: customers.traders_of(7, s, 685, 1000) for s in holders} == holders


@pytest.mark.parametrize("name_of", [names.tax_id, names.broker_name, names.company_name])
def test_lookup_names_are_unique(name_of):
    assert len({name_of(3, FIRST_ID + n) for n in range(20_000)}) == 20_000


@given(st.integers(1, 150_000), st.data())
def test_symbols_are_reversible_and_sorted(load_units, data):
    count = 685 * load_units
    index = data.draw(st.integers(0, count - 2))
    symbol = securities.symbol(index, count)
    assert securities.security_of(symbol, count) == index
    assert symbol < securities.symbol(index + 1, count)


def test_loaded_ids_skip_the_rolled_back_orders():
    ordinals = [trades.loaded_trade_id(n) - trades.TRADE_ID_BASE for n in range(300)]
    assert ordinals == [n for n in range(1, 304) if n % 101 != 51]


@given(st.integers(0, 10**7), st.integers(0, 10**10), st.integers(2000, 3000), st.booleans())
def test_the_wave_meets_a_limit_within_a_period(security, now, limit, rises):
    wait = prices.wait_for_limit_ms(security, now, limit, rises)
    price = prices.price_cents(security, now + wait)
    assert wait < prices.PERIOD_MS
    assert 2000 <= price <= 3000
    assert price >= limit if rises else price <= limit


def test_money_rounds_halves_away_from_zero():
    assert [money.divide_rounded(n, 10) for n in (14, 15, -14, -15)] == [1, 2, -1, -2]
    assert money.commission_cents(100 * 2125, 36) == 765
    assert [money.tax_cents(1010, 15_000, status) for status in range(3)] == [0, 152, 152]
    assert [money.settlement_cents(True, 1000, 5, 7, 30, s) for s in (1, 2)] == [958, 988]
    assert money.settlement_cents(False, 1000, 5, 7, 0, 1) == -1012
