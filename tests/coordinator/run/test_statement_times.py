import random

import pytest

from coordinator.run.parts.statement_times import FleetTimings
from shared.protocol.tallies import Timings, coarse_histogram


def times_of(samples_ms, counts, long_waits_s=(), **more):
    histograms = {id: coarse_histogram([x / 1000 for x in ms]) for id, ms in samples_ms.items()}
    report = Timings({id: (count, 0) for id, count in counts.items()}, histograms, **more)
    return {each.id: each for each in FleetTimings([report]).statements({}, dict(long_waits_s))}


def test_one_wait_for_a_core_does_not_make_a_quick_statement_the_costliest():
    draw = random.Random(1).uniform
    samples = {id: [draw(0.04, 0.06) for _ in range(30)] for id in "abcdefghij"}
    samples["a"][0], samples["join"] = 20, [draw(0.9, 1.1) for _ in range(30)]
    found = times_of(samples, dict.fromkeys(samples, 1000) | {"join": 300})
    assert next(iter(found)) == "join"
    assert found["join"].mean_ms == pytest.approx(1, rel=0.05)
    assert found["a"].p99_ms == pytest.approx(20, rel=0.04)


def test_a_long_wait_counts_once_and_a_statement_without_a_sample_has_no_time():
    samples = {"locked": [1] * 9, "slow": [3000] * 9}
    found = times_of(samples, {"locked": 100, "slow": 9, "rare": 1}, {"locked": 8, "slow": 9})
    assert found["locked"].mean_ms == pytest.approx(81, rel=0.02)
    assert found["slow"].mean_ms == pytest.approx(3000, rel=0.04)
    assert (found["rare"].mean_ms, found["rare"].time_share) == (None, 0)


def test_a_commit_is_timed_without_its_way_there_and_back():
    commits, transit = coarse_histogram([0.007] * 50), coarse_histogram([0.005] * 20)
    commit = times_of({}, {}, commits=commits, transit=transit)["COMMIT"]
    assert (commit.count, commit.mean_ms) == (50, pytest.approx(2, rel=0.15))


def test_a_mean_is_that_of_the_statements_own_sample():
    draw = random.Random(2).uniform
    samples = {id: [draw(0.04, 0.06) for _ in range(30)] for id in "abcdefghij"}
    samples["a"][0], samples["locked"] = 20, [9000, *[1] * 9]
    found = times_of(samples, dict.fromkeys(samples, 1000), {"locked": 7})
    for id in "abcdefghij":
        assert found[id].mean_ms == pytest.approx(sum(samples[id]) / 30, rel=0.04)
        assert found[id].mean_ms < found[id].p99_ms
    # What the observer saw of the one long wait is not counted again from the sample.
    assert found["locked"].mean_ms == pytest.approx(2009 / 10 + 7000 / 1000, rel=0.01)
