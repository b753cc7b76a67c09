import pytest

from shared.base.errors import Refusal
from shared.workload.observed import TOP_KEPT, Observed, Picks, merge_observed
from shared.workload.profiles import profile_notes
from shared.workload.zipf import bucket_ends, bucket_shares, seeded_ranking
from tests.shared.workload.support import HUGE, TRIAL, plan_for


@pytest.mark.parametrize(
    ("name", "world", "size", "message"),
    [
        ("hot-broker", TRIAL, 20, "20 hot brokers, but this world has 10"),
        ("hot-symbol", TRIAL, 686, "686 hot securities, but this world has 685"),
        ("market-burst", TRIAL, 686, "686 hot securities, but this world has 685"),
        ("hot-account", TRIAL, 5001, "5,001 hot accounts, but this world has 5,000"),
        ("hot-symbol", HUGE, 1001, "1,001 hot securities, but the limit is 1,000"),
        ("hot-trade-status", HUGE, 10**6, "1,000,000 hot accounts, but the limit is 10,000"),
    ],
)
def test_a_hot_set_that_cannot_fit_is_refused_with_both_numbers(name, world, size, message):
    with pytest.raises(Refusal, match=message):
        plan_for(name, world, size=size)


def test_the_hot_set_follows_the_lineage_seed():
    hot_set = plan_for("hot-account", TRIAL, seed=1).hot_set
    assert hot_set != plan_for("hot-account", TRIAL, seed=0).hot_set
    assert set(hot_set) < set(plan_for("hot-account", TRIAL, seed=1, size=11).hot_set)


def test_a_hot_set_of_everything_is_said_to_be_no_hotspot():
    [note] = profile_notes(plan_for("hot-broker", TRIAL), TRIAL)
    assert "All 10 brokers" in note
    assert profile_notes(plan_for("hot-broker", TRIAL, size=9), TRIAL) == []


def test_merging_adds_counts_and_owns_up_to_what_it_leaves_out():
    def part(first):
        top = tuple((entity, 5) for entity in range(first, first + TOP_KEPT))
        return Observed({"trade_order": 3}, {"x": 1}, {"d": Picks(400, 7, 4, 2, (1, 2), top, 1)})

    merged = merge_observed([part(0), Observed(), part(TOP_KEPT - 1)])
    top = ((TOP_KEPT - 1, 10), *((entity, 5) for entity in range(TOP_KEPT - 1)))
    picks = Picks(800, 14, 8, 4, (2, 4), top, undercount=1 + 1 + 5)
    assert merged == Observed({"trade_order": 6}, {"x": 2}, {"d": picks})


@pytest.mark.parametrize("theta", [0, 0.5, 0.99, 1, 2.5])
def test_zipf_theory_equals_the_plain_sum(theta):
    weights = [rank**-theta for rank in range(1, 34_251)]
    assert bucket_ends(34_250) == [1, 10, 100, 1000, 10_000, 34_250]
    spans = [(0, 1), (1, 10), (10, 100), (100, 1000), (1000, 10_000), (10_000, None)]
    expected = [sum(weights[low:high]) / sum(weights) for low, high in spans]
    assert bucket_shares(34_250, theta) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("entities", [685, 1000, 7000])
def test_a_ranking_gives_every_entity_one_rank(entities):
    _, stride, first, inverse = seeded_ranking(entities, 3)
    ranked = [(rank * stride + first) % entities for rank in range(entities)]
    assert [(entity - first) * inverse % entities for entity in ranked] == list(range(entities))
