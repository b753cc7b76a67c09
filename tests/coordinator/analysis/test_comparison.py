import random
from math import comb

import pytest
from attrs import evolve

from coordinator.analysis.comparison.outcome import (
    judge_comparison,
    judge_unpaired,
    order_of,
    with_ratios,
)
from coordinator.analysis.comparison.ratios import (
    critical_t,
    median_and_interval,
    sign_test_interval,
    welch_ratio,
)
from coordinator.evidence.experiments import LatencyLimit, SkippedTrial, Trial
from coordinator.evidence.findings import failure
from coordinator.evidence.window import CommandResult
from coordinator.scenario.model import SideNames
from tests.support.receipts import OUTAGE, pairs_of, window


def test_the_interval_is_the_one_worked_out_by_hand():
    # The median of 11 draws is at most the k-th value if 6 or more of the draws are.
    def at_most(k):
        return sum(comb(11, j) * (k / 11) ** j * (1 - k / 11) ** (11 - j) for j in range(6, 12))

    assert [round(at_most(k), 3) for k in (2, 3, 8, 9)] == [0.007, 0.051, 0.949, 0.993]
    # So the 2.5th percentile is the third value, and the 97.5th the ninth.
    ratios = [1.31, 0.97, 1.08, 1.12, 4.0, 1.02, 1.19, 1.15, 0.5, 1.05, 1.24]
    assert median_and_interval(ratios) == (1.12, [1.02, 1.24])


def test_an_even_count_takes_the_mean_of_the_middle_two():
    # Of ten draws, five or more are a 1 in 15% of resamples, and six or more in 4.7%.
    assert median_and_interval([1] * 3 + [2] * 7) == (2, [1, 2])
    # Here those are 3.3% and 0.6%, so the lower end falls on five of each.
    assert median_and_interval([1] * 2 + [2] * 8) == (2, [1.5, 2])


def test_the_same_pairs_always_give_the_same_interval():
    chance = random.Random(1)
    ratios = [chance.uniform(0.8, 1.4) for _ in range(200)]
    assert median_and_interval(ratios) == median_and_interval(ratios)


def test_noise_alone_seldom_earns_a_go():
    chance = random.Random(1)
    runs = [pairs_of([chance.lognormvariate(0, 0.2) for _ in range(10)]) for _ in range(150)]
    assert sum(judge_comparison(pairs, 10, 0).verdict == "GO" for pairs in runs) <= 9


def test_the_orders_are_balanced():
    assert [order_of(number) for number in range(1, 11)] == ["AB", "BA"] * 5


def test_ratios_are_b_over_a():
    pair = with_ratios(pairs_of([2], [0.5])[0])
    assert (pair.ratio, pair.p99_ratio) == (2, 0.5)


@pytest.mark.parametrize(
    ("ratio", "p99_ratio", "min_gain", "reason"),
    [
        (1.5, 1.05, 0.25, None),
        (1.25, 1, 0.25, "No gain is proved"),
        (1, 1, 0, "No gain is proved"),
        (1.5, 1.06, 0, "p99 may be worse"),
    ],
)
def test_go_needs_a_proved_gain_and_no_worse_p99(ratio, p99_ratio, min_gain, reason):
    judged = judge_comparison(pairs_of([ratio] * 10, [p99_ratio] * 10), 10, min_gain)
    assert judged.verdict == ("NO-GO" if reason else "GO")
    assert [reason in each for each in judged.reasons] == [True] * bool(reason)


def test_the_ends_of_the_intervals_decide_and_not_the_medians():
    judged = judge_comparison(pairs_of([0.9] * 3 + [2] * 7, [2] * 3 + [0.5] * 7), 10, 0)
    assert (judged.median_ratio, judged.p99_median_ratio) == (2, 0.5)
    assert len(judged.reasons) == 2


@pytest.mark.parametrize(
    "spoilt",
    [
        window(failed="An audit failed."),
        window(outages=[OUTAGE]),
        SkippedTrial(
            concurrency=8,
            restored=False,
            before=CommandResult(1, 0.1, "It failed."),
            findings=[failure("command_failed", "The before command failed.")],
        ),
    ],
)
def test_one_invalid_trial_forbids_a_go(spoilt):
    pairs = pairs_of([2] * 10)
    pairs[3] = evolve(pairs[3], a=Trial(spoilt))
    judged = judge_comparison(pairs, 10, 0)
    assert (judged.verdict, judged.valid_pairs, judged.median_ratio) == ("NO-GO", 9, 2)
    assert judged.reasons[0].startswith("Trial A of pair 4 is not valid.")


def test_stopping_early_forbids_a_go():
    pairs = pairs_of([2] * 12)
    pairs[-1] = evolve(pairs[-1], a=None)
    assert judge_comparison(pairs, 12, 0).reasons == ["11 of the 12 pairs were run."]
    nothing = judge_comparison([], 10, 0)
    assert (nothing.verdict, nothing.interval) == ("NO-GO", None)


@pytest.mark.parametrize(
    ("ratios", "outcome", "said"),
    [
        ([0.73] * 3 + [0.8] * 4 + [0.998] * 3, "a_faster", "NO-GO. old is 25.0% faster than new."),
        ([1.25] * 10, "b_faster", "GO. new is 25.0% faster than old."),
        ([0.9, 1.1] * 5, "no_difference", "NO-GO. No difference is proved between old and new."),
        ([1] * 10, "no_difference", "NO-GO. No difference"),
    ],
)
def test_the_outcome_names_the_faster_side_whichever_it_is(ratios, outcome, said):
    judged = judge_comparison(pairs_of(ratios), 10, 0, SideNames("old", "new"))
    assert judged.outcome == outcome
    assert judged.summary.startswith(said)
    assert ("new is slower" in " ".join(judged.reasons)) == (outcome == "a_faster")


@pytest.mark.parametrize("count", [1, 9])
def test_under_ten_valid_pairs_there_is_a_ratio_and_no_interval(count):
    judged = judge_comparison(pairs_of([1.197] * count), 10, 0)
    assert (judged.outcome, judged.verdict) == ("too_few", "NO-GO")
    assert (judged.median_ratio, judged.interval, judged.p99_interval) == (1.197, None, None)
    assert "interval" not in judged.summary


def test_the_sign_test_interval_lies_between_two_ranks():
    # Of ten values, the 2nd to 9th cover the median in 97.85% of cases, the 3rd to 8th in 89.06%.
    assert sign_test_interval(range(1, 11)) == pytest.approx((2.658, 8.342), abs=1e-3)


@pytest.mark.parametrize(
    ("freedom", "tabled"), [(2, 4.3027), (2.5, 3.5747), (4, 2.7764), (30, 2.0423), (1000, 1.9623)]
)
def test_critical_values_are_those_of_the_tables(freedom, tabled):
    assert critical_t(freedom) == pytest.approx(tabled, abs=2e-4)


def test_welchs_interval_allows_each_side_its_own_spread():
    found = welch_ratio([100, 104, 97], [130, 150, 110, 170])
    assert found.interval == pytest.approx([1.0298, 1.8436], abs=1e-4)
    assert welch_ratio([100] * 3, [200] * 3).interval == pytest.approx([2, 2])
    assert welch_ratio([100, 400], [400] * 5) == (pytest.approx(2), None)


def paired(a, b):
    ratios = [of_b / of_a for of_a, of_b in zip(a, b, strict=True)]
    return judge_comparison(pairs_of(ratios), len(ratios), 0)


def unpaired(a, b):
    return judge_unpaired([window(qps=x) for x in a], [window(qps=x) for x in b])


def outcomes(judge, count, gain, cases):
    chance = random.Random(1)

    def side(mean):
        return [mean * chance.lognormvariate(0, 0.2) for _ in range(count)]

    return [judge(side(1000), side(1000 * gain)).outcome for _ in range(cases)]


@pytest.mark.parametrize(("judge", "count"), [(paired, 10), (unpaired, 3), (unpaired, 5)])
def test_noise_is_seldom_a_difference_and_twofold_mostly_is(judge, count):
    assert outcomes(judge, count, 1, 200).count("no_difference") >= 186
    assert outcomes(judge, count, 2, 30).count("b_faster") >= 20
    assert outcomes(judge, count, 0.5, 30).count("a_faster") >= 20


@pytest.mark.parametrize("count", [10, 13, 15])
def test_the_sign_test_interval_misses_the_true_ratio_one_time_in_twenty(count):
    chance = random.Random(1)
    cases = ([chance.lognormvariate(0, 0.28) for _ in range(count)] for _ in range(4000))
    misses = sum(not low < 1 < high for low, high in map(sign_test_interval, cases))
    assert 0.04 < misses / 4000 < 0.06


def test_ten_wins_in_thirteen_prove_nothing_though_the_bootstrap_says_so():
    ratios = [0.5] * 3 + [1.1] * 10
    assert median_and_interval(ratios)[1][0] > 1
    assert judge_comparison(pairs_of(ratios), 13, 0).outcome == "no_difference"


def test_a_b_beyond_a_latency_limit_is_never_a_go():
    def judged(limit, p99_ratios):
        return judge_comparison(pairs_of([2] * 10, p99_ratios), 10, 0.0, limits=[limit])

    limit = LatencyLimit("p99", "all", 8)
    assert judged(limit, [0.5] * 10).verdict == "GO"  # Only A is beyond it.
    past = judged(limit, [0.5] * 9 + [0.9])
    assert (past.verdict, past.outcome, past.reasons) == ("NO-GO", "b_faster", past.past_limits)
    assert "in 1 of 10 trials. There, the p99 was 9.00 ms, past the 8 ms" in past.reasons[0]
    unmeasured = judged(LatencyLimit("p99", "a_query", 8), [0.5] * 10)
    assert "not shown to be met" in unmeasured.reasons[0]
