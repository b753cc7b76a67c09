"""The search, driven by model databases."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.analysis.search.points import Point
from coordinator.analysis.search.sessions import (
    LONGEST_SEARCH,
    judge_ceiling,
    judge_ramp,
    next_climb,
    next_step,
)
from coordinator.evidence.codec import decode
from coordinator.evidence.experiments import LatencyLimit, SearchLimits
from coordinator.evidence.window import OpenLoop
from tests.support.receipts import OUTAGE, changed, window


def levels_off_at(knee):
    """By Little's law, latency then rises with the sessions."""
    return lambda n: window(n, 100 * min(n, knee), 10 * max(1, n / knee))


def search(model, choose=next_step, judge=judge_ceiling, **limits):
    limits, steps = decode(limits, SearchLimits), []
    while concurrency := choose([Point.of(step) for step in steps], limits):
        assert len(steps) < 100
        steps.append(model(concurrency))
    return [step.concurrency for step in steps], judge([*map(Point.of, steps)], limits)


def ramp(model, **limits):
    return search(model, next_climb, judge_ramp, **limits)


def test_it_doubles_until_growth_stops_and_then_narrows_in():
    tried, ceiling = search(levels_off_at(24))
    assert tried == [1, 2, 4, 8, 16, 32, 64, 128, 24, 20, 24]
    assert (ceiling.observed, ceiling.limited_by) == (True, "database")
    assert (ceiling.statement_qps, ceiling.concurrency) == (2400, 24)
    assert ceiling.summary.startswith("The ceiling is 2,400 statements/s at 24 sessions.")


@given(st.integers(1, 2000))
def test_any_knee_is_found_within_a_quarter(knee):
    _, ceiling = search(levels_off_at(knee))
    assert ceiling.observed
    assert ceiling.statement_qps == 100 * knee
    assert knee / 1.05 <= ceiling.knee_concurrency <= knee * 1.25


def test_one_slow_step_makes_no_ceiling():
    _, ceiling = search(lambda n: window(2, 90) if n == 2 else levels_off_at(16)(n))
    assert ceiling.statement_qps == 1600


def test_a_peak_between_two_doublings_is_found():
    def collapses(n):
        return window(n, 100 * n if n <= 48 else 1000)

    _, ceiling = search(collapses)
    assert (ceiling.observed, ceiling.concurrency) == (True, 48)


def test_max_p99_ends_the_climb_and_bounds_the_ceiling():
    tried, ceiling = search(lambda n: window(n, 100 * n, p99_ms=n), max_p99_ms=50)
    assert tried == [1, 2, 4, 8, 16, 32, 64, 48, 56, 56, 48]
    assert (ceiling.observed, ceiling.limited_by) == (True, "max_p99")
    assert ceiling.concurrency == 48


def test_a_step_past_the_limit_does_not_hide_a_better_one_inside_it():
    table = [window(6, 2270, 30), window(8, 2903, 40), window(7, 2500, 70), window(16, 3000, 90)]
    ceiling = judge_ceiling([*map(Point.of, table)], decode({"max_p99_ms": 50}, SearchLimits))
    assert (ceiling.concurrency, ceiling.statement_qps, ceiling.confirmed) == (8, 2903, False)


@pytest.mark.parametrize("limits", [{}, {"steps": [4, 8, 16, 32, 48, 64]}])
def test_one_spike_of_latency_is_outvoted(limits):
    spikes = {8: 900}
    tried, ceiling = search(lambda n: window(n, 100 * n, spikes.pop(n, n)), max_p99_ms=50, **limits)
    assert (tried.count(8), ceiling.concurrency) == (3, 48)


def test_one_lucky_step_is_set_aside_by_name():
    luck = {16: 2000}
    _, ceiling = search(lambda n: window(n, luck.pop(n, 100 * min(n, 8))))
    assert (ceiling.statement_qps, ceiling.set_aside) == (800, [5])
    assert "Step 5 did better" in ceiling.summary


def test_a_limit_on_one_type_or_on_the_p90_names_itself():
    limits = [LatencyLimit("p99", "all", 1e6), LatencyLimit("p90", "trade_order", 0.001)]
    _, ceiling = search(levels_off_at(8), latency_limits=limits)
    assert ceiling.limited_by == "max_p90"
    assert "the p90 of trade_order was" in ceiling.summary


def test_a_first_step_past_max_p99_shows_no_ceiling():
    tried, ceiling = search(levels_off_at(8), max_p99_ms=1)
    assert tried == [1, 1]
    assert (ceiling.observed, ceiling.limited_by) == (False, "max_p99")
    assert ceiling.statement_qps is ceiling.concurrency is None


@pytest.mark.parametrize("limits", [{}, {"steps": [8, 16, 32]}, {"max_p99_ms": 15}])
@pytest.mark.parametrize("saturated_from", [8, 16])
def test_a_saturated_driver_is_never_the_databases_ceiling(limits, saturated_from):
    def model(n):
        return changed(levels_off_at(8)(n), saturated=n >= saturated_from)

    _, ceiling = search(model, **limits)
    assert (ceiling.observed, ceiling.limited_by) == (False, "driver")
    assert "Add workers" in ceiling.summary


def test_saturation_far_from_the_ceiling_does_not_hide_it():
    def model(n):
        return changed(levels_off_at(8)(n), saturated=n in (1, 512))

    assert search(model, steps=[1, 8, 16, 512])[1].limited_by == "database"


@pytest.mark.parametrize(
    ("limits", "last", "limited_by", "cure"),
    [
        ({"max_concurrency": 20, "most_sessions": 20}, 20, "max_concurrency", "Raise pressure."),
        ({"most_sessions": 17, "sessions_problem": "Raise it."}, 17, "connections", "Raise it."),
        ({"steps": [4, 8, 9]}, 9, "steps", "Add higher steps"),
        ({"steps": [4, 8, 99], "most_sessions": 50}, 8, "max_concurrency", "Raise pressure."),
    ],
)
def test_a_climb_that_runs_out_of_room_says_so(limits, last, limited_by, cure):
    tried, ceiling = search(levels_off_at(1000), **limits)
    assert tried[-1] == max(tried) == last
    assert (ceiling.observed, ceiling.limited_by) == (False, limited_by)
    assert cure in ceiling.summary


def test_steps_too_close_to_show_growth_show_no_ceiling():
    assert not search(levels_off_at(1000), steps=[100, 101, 102])[1].observed


def test_a_rate_that_is_met_is_no_ceiling():
    def model(n):
        done = min(100 * n, 800)
        return window(n, done, open_loop=OpenLoop(rate=800, offered=800, completed=done, dropped=0))

    _, ceiling = search(model)
    assert (ceiling.observed, ceiling.limited_by) == (False, "rate")


@pytest.mark.parametrize(
    "flaw",
    [
        {"failed": "An audit failed."},
        {"outages": [OUTAGE]},
        {"lost": ["w2"]},
    ],
)
def test_a_flawed_step_ends_the_search_and_is_no_plateau(flaw):
    tried, ceiling = search(lambda n: changed(levels_off_at(4)(n), **flaw if n == 8 else {}))
    assert tried == [1, 2, 4, 8]
    assert (ceiling.observed, ceiling.limited_by) == (False, "failure")


@pytest.mark.parametrize("done", [[], [1, 2], [1, 2, 4, 8, 16]])
def test_a_search_cut_short_is_unfinished(done):
    steps = [Point.of(levels_off_at(8)(n)) for n in done]
    assert judge_ceiling(steps, SearchLimits()).limited_by == "unfinished"
    assert judge_ramp(steps, SearchLimits()).stopped_by == "unfinished"


@given(st.integers(0, 10**6), st.integers(1, 5000), st.sampled_from([None, 12, 40]))
def test_under_noise_it_ends_within_its_limits_and_never_contradicts_its_table(
    seed, most, max_p99_ms
):
    noise, steps = random.Random(seed), []

    def model(n):
        qps, p99_ms = 100 * min(n, 60), 10 * max(1, n / 60)
        steps.append(window(n, qps * noise.uniform(0.6, 1.4), p99_ms * noise.uniform(0.6, 1.4)))
        return steps[-1]

    tried, ceiling = search(model, most_sessions=most, max_p99_ms=max_p99_ms)
    assert len(set(tried)) <= LONGEST_SEARCH
    assert max(map(tried.count, tried)) <= 3
    inside = {n: x.qps for n, x in enumerate(steps, 1) if x.p99_ms <= (max_p99_ms or 1e9)}
    assert [n for n in inside if inside[n] > (ceiling.statement_qps or 0)] == ceiling.set_aside
    assert all(tried.count(tried[n - 1]) == 3 for n in ceiling.set_aside)
    assert ceiling.confirmed == ceiling.observed
    assert max(tried) <= most
    assert ceiling.limited_by != "unfinished"
    if max_p99_ms and ceiling.observed:
        assert ceiling.p99_ms <= max_p99_ms


@pytest.mark.parametrize(
    ("limits", "expected", "stopped_by"),
    [
        ({}, [1, 2, 4, 8, 16, 32], "plateau"),
        ({"steps": [4, 64, 4]}, [4, 64, 4], "steps"),
        ({"steps": [8, 16, 32, 64], "max_p99_ms": 30}, [8, 16, 32], "max_p99"),
        ({"most_sessions": 3}, [1, 2, 3], "max_concurrency"),
    ],
)
def test_a_ramp_never_narrows_and_claims_no_ceiling(limits, expected, stopped_by):
    tried, judged = ramp(levels_off_at(8), **limits)
    assert (tried, judged.stopped_by) == (expected, stopped_by)
    assert "not a ceiling" in judged.summary


@pytest.mark.parametrize("others", [[(1000, 99)], [(1000, 10), (1000, 10)]])
def test_no_plateau_is_claimed_over_a_repeat_that_gave_more_past_the_limit(others):
    limits = SearchLimits((8, 16, 32), latency_limits=(LatencyLimit("p99", "all", 50),))
    steps = [window(8, 1000), window(8, 1000), window(16, 1000)]
    steps += [window(32, qps, p99_ms) for qps, p99_ms in (*others, (1200, 99))]
    ceiling = judge_ceiling([*map(Point.of, steps)], limits)
    assert (ceiling.observed, ceiling.statement_qps) == (True, 1000)
    assert "gave over 5% more." not in ceiling.summary
    assert ceiling.limited_by == ("database" if others[1:] else "max_p99")
