"""The search by rate, driven by model databases."""

import random

from hypothesis import given
from hypothesis import strategies as st

from coordinator.analysis.search.plan import next_pressure, planned_limits
from coordinator.analysis.search.points import Point
from coordinator.analysis.search.sessions import judge_ceiling
from coordinator.evidence.window import OpenLoop
from coordinator.scenario.model import MOST_STEPS, PressureSettings
from tests.support.receipts import window


def step(rate, capacity, p99_ms=10, **changes):
    offered, done = round(100 * rate), round(100 * min(rate, capacity))
    loop = OpenLoop(rate=rate, offered=offered, completed=done, dropped=offered - done)
    return window(8, done / 10, p99_ms, open_loop=loop, **changes)


def search(model, **keys):
    pressure, steps = PressureSettings(mode="ceiling", search="rate", **keys), []
    limits = planned_limits(pressure)
    while settings := next_pressure(steps, pressure, limits):
        steps.append(model(settings.rate))
    return steps, judge_ceiling([*map(Point.of, steps)], limits)


@given(st.integers(10, 10**6), st.sampled_from([None, 7, 50_000]))
def test_any_capacity_is_found_within_a_twentieth_and_both_bounds_are_repeated(capacity, first):
    steps, ceiling = search(lambda rate: step(rate, capacity), rate=first)
    assert (ceiling.observed, ceiling.confirmed, ceiling.limited_by) == (True, True, "rate_not_met")
    assert capacity / 1.05 <= ceiling.rate <= capacity * 1.021
    rates = [each.open_loop.rate for each in steps]
    assert rates.count(ceiling.rate) == rates.count(min(x for x in rates if x > ceiling.rate)) == 2


def test_a_latency_limit_bounds_the_rate():
    _, ceiling = search(lambda rate: step(rate, 5000, p99_ms=rate / 20), max_p99=0.05)
    assert (ceiling.observed, ceiling.limited_by, ceiling.rate) == (True, "max_p99", 1000)


def test_one_bad_step_does_not_end_the_climb():
    spikes = {400: 900}
    _, ceiling = search(lambda rate: step(rate, 3000, spikes.pop(rate, 10)), max_p99=0.05)
    assert ceiling.rate >= 3000 / 1.05


def test_a_limit_that_no_rate_meets_a_busy_driver_or_a_failure_is_no_ceiling():
    for model, keys, limited_by in (
        (lambda rate: step(rate, 500), {"max_p99": 0.001}, "max_p99"),
        (lambda rate: step(rate, 500, saturated=rate > 500), {}, "driver"),
        (lambda rate: step(rate, 500, failed="No." * (rate > 300)), {}, "failure"),
    ):
        _, ceiling = search(model, **keys)
        assert (ceiling.observed, ceiling.limited_by) == (False, limited_by)


@given(st.integers(0, 10**6))
def test_under_noise_no_sustained_step_beats_the_ceiling_unless_it_is_named(seed):
    noise = random.Random(seed)
    steps, ceiling = search(lambda rate: step(rate, 1000 * noise.uniform(0.7, 1.3)))
    assert len(steps) <= MOST_STEPS
    points = enumerate(map(Point.of, steps), 1)
    assert [n for n, x in points if x.paced and x.rate > ceiling.rate] == ceiling.set_aside
