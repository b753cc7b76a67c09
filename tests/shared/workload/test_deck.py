from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.workload.deck import (
    DECK_TYPES,
    STANDARD_MIX,
    Mix,
    judge_inputs,
    judge_mix,
    judge_share,
    shuffled_pass,
)

DECK = {
    "trade_status": 190,
    "market_watch": 180,
    "security_detail": 140,
    "customer_position": 130,
    "trade_order": 101,
    "trade_lookup": 80,
    "broker_volume": 49,
    "trade_update": 20,
}
seeds = st.integers(-(2**63), 2**63 - 1)


def failed(shares):
    return [share.name for share in shares if not share.passed]


@given(st.integers(0, 2**50), seeds)
def test_every_pass_holds_the_whole_deck(number, seed):
    assert Counter(DECK_TYPES[card] for card in shuffled_pass(STANDARD_MIX, number, seed)) == DECK


@given(st.dictionaries(st.sampled_from(DECK_TYPES), st.integers(0, 50)), seeds)
def test_a_pass_holds_the_cards_of_any_mix(weights, seed):
    cards = shuffled_pass(Mix(weights), 7, seed)
    assert Counter(DECK_TYPES[card] for card in cards) == Counter(weights)


def test_each_pass_and_each_seed_has_its_own_order():
    orders = {
        tuple(shuffled_pass(STANDARD_MIX, number, seed))
        for number in range(20)
        for seed in (-1, 1, 2)
    }
    assert len(orders) == 60


def test_the_mix_rule_objects_to_a_skewed_mix():
    counts = {kind: weight * 100 for kind, weight in DECK.items()}
    assert failed(judge_mix(STANDARD_MIX, counts | {"trade_result": 9000})) == []
    counts["trade_update"] -= 300
    counts["trade_status"] += 300
    assert failed(judge_mix(STANDARD_MIX, counts)) == ["trade_update"]


@pytest.mark.parametrize(
    ("count", "draws", "passed"),
    [
        (69, 100, True),  # Four standard errors reach 70%.
        (71, 100, False),
        (29, 100, False),
        (519_000, 10**6, True),  # Now the range of 48% to 52% is the wider.
        (521_000, 10**6, False),
        (0, 0, True),
        (1, 0, False),
    ],
)
def test_a_share_may_use_the_wider_of_its_range_and_four_standard_errors(count, draws, passed):
    assert judge_share("x", count, draws, 0.5, 0.02).passed is passed


def test_a_rare_input_may_come_twice_in_a_tiny_run_but_not_often():
    assert judge_share("rollback", 2, 10, 0.01, 0).passed
    assert not judge_share("rollback", 4, 10, 0.01, 0).passed


def test_the_input_rule_names_an_input_that_never_came():
    shares = judge_inputs({"security_detail": 10_000}, {})
    [fault] = [str(share) for share in shares if not share.passed]
    assert fault.startswith("security_detail.large_object is 0.00% of 10,000 draws")


@given(
    st.dictionaries(st.sampled_from(DECK_TYPES), st.integers(0, 10_000)).filter(
        lambda weights: any(weights.values())
    )
)
def test_a_scaled_deck_keeps_its_shares_and_is_never_tiny(weights):
    mix = Mix(weights)
    deck = mix.scaled()
    assert (
        STANDARD_MIX.deck_size <= deck.deck_size <= max(mix.deck_size, 2 * STANDARD_MIX.deck_size)
    )
    for kind in DECK_TYPES:
        assert deck.weight(kind) * mix.deck_size == mix.weight(kind) * deck.deck_size


def test_the_standard_deck_is_dealt_as_it_is():
    assert STANDARD_MIX.scaled() == STANDARD_MIX
