import numpy as np
import pytest
from attrs import evolve

from coordinator.analysis.verdict.rules import findings_of
from coordinator.analysis.verdict.steadiness import steadiness
from coordinator.attempt.console import Console
from coordinator.attempt.environment import FindingLog
from coordinator.evidence.window import Stall, Steadiness, Stretch
from coordinator.experiments.trials import take_in
from shared.base.dialect import ServerKind
from shared.workload.deck import READ_ONLY_MIX
from tests.support.observed import FLUSH, server_with
from tests.support.receipts import window

SERIES = 400


def flagged(shape, deviation, alike):
    """The share of seeded series that are not steady. `alike` is the noise's autocorrelation."""
    noise = np.random.default_rng(1).standard_normal((len(shape), SERIES))
    for at in range(1, len(shape)):
        noise[at] = alike * noise[at - 1] + (1 - alike**2) ** 0.5 * noise[at]
    series = np.maximum(0, 1000 * shape * (1 + deviation * noise.T)).round()
    return sum(steadiness(each, len(each), []).is_steady is False for each in series) / SERIES


@pytest.mark.parametrize("seconds", [10, 30, 60, 180])
@pytest.mark.parametrize(("deviation", "alike"), [(0.3, 0), (0.15, 0.5), (0.08, 0.8), (0.05, 0.95)])
def test_noise_alone_is_seldom_a_trend(seconds, deviation, alike):
    assert flagged(np.ones(seconds), deviation, alike) <= 0.06


@pytest.mark.parametrize(
    ("seconds", "deviation", "alike"),
    [(10, 0.04, 0), (30, 0.05, 0.5), (60, 0.1, 0), (60, 0.05, 0.8), (180, 0.1, 0.5)],
)
def test_a_fall_of_three_tenths_is_caught(seconds, deviation, alike):
    assert flagged(np.linspace(1, 0.7, seconds), deviation, alike) >= 0.9


@pytest.mark.parametrize(
    "shape",
    [
        np.repeat([1, 0.7], [90, 90]),
        np.repeat([1, 0.7], [150, 30]),
        1 - 0.5 ** np.linspace(1, 9, 180),
    ],
    ids=["a step", "a late step", "a cache that fills"],
)
def test_a_sudden_change_is_not_taken_for_noise(shape):
    assert flagged(shape, 0.03, 0.5) >= 0.95


def test_the_drift_is_a_share_of_the_mean_and_a_small_one_is_steady():
    assert steadiness(range(900, 1101), 201, []) == Steadiness(0.201, False)
    assert steadiness(range(10_100, 9899, -1), 201, []) == Steadiness(-0.0201, True)
    assert steadiness([*[1000] * 20, 100], 20.1, []) == Steadiness(0, True)


def test_what_cannot_be_judged_is_not_called_steady():
    first = Stretch(second=0, seconds=30, concurrency=8, rate=None, paused=False, mark=None)
    marked, raised = evolve(first, second=30, mark="x"), evolve(first, second=30, concurrency=9)
    assert steadiness([9] * 60, 60, [first, marked]).is_steady
    for given in (([9] * 60, 60, [first, raised]), ([9] * 9, 9, []), ([0] * 60, 60, [])):
        found = steadiness(*given)
        assert (found.drift, found.is_steady, bool(found.reason)) == (None, None, True)


def test_a_large_drift_within_larger_noise_is_neither_steady_nor_a_trend():
    found = steadiness(np.repeat([600, 1400, 400, 1600, 500, 1500, 900, 1500], 4), 32, [])
    assert (found.drift > 0.5, found.is_steady, "noise" in found.reason) == (True, None, True)
    assert not said("not_steady", steady=found)


def said(code, **changes):
    found = findings_of(window(**changes))
    return " ".join(x.text for x in found if (x.code, x.severity) == (code, "warning"))


def test_only_an_undisturbed_rise_asks_for_a_longer_warm_up():
    rise, fall = Steadiness(0.25, False), Steadiness(-0.35, False)
    assert "rose by 25%" in said("not_steady", steady=rise)
    assert "pressure.warmup" in said("not_steady", steady=rise)
    assert "fell by 35%" in said("not_steady", steady=fall)
    assert "fell by more than its mean" in said("not_steady", steady=Steadiness(-2.9, False))
    assert "warmup" not in said("not_steady", steady=fall)
    assert "warmup" not in said("not_steady", steady=rise, stalls=[Stall(0, 9)])
    assert not said("not_steady", steady=Steadiness(0.25, True))


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({FLUSH: "2"}, f"{FLUSH} = 2,"),
        ({FLUSH: "0", "log_bin": "ON", "sync_binlog": "9"}, f"{FLUSH} = 0 and sync_binlog = 9"),
        ({FLUSH: "1", "log_bin": "ON", "sync_binlog": "0"}, "With sync_binlog = 0"),
        ({FLUSH: "1", "log_bin": "OFF", "sync_binlog": "0"}, None),
        ({FLUSH: "1", "log_bin": "ON", "sync_binlog": "1"}, None),
        ({FLUSH: "3", "log_bin": "ON", "sync_binlog": "0"}, None),
    ],
)
def test_a_server_that_does_not_flush_its_commits_is_not_durable(variables, named):
    text = said("not_durable", server=server_with(**variables))
    assert named in text if named else not text


def test_durability_is_no_matter_without_writes_or_where_the_setting_is_for_show():
    careless = server_with(**{FLUSH: "2"})
    assert not said("not_durable", server=careless, deck=dict(READ_ONLY_MIX.weights))
    assert not said("not_durable", server=evolve(careless, kind=ServerKind.TIDB))


def test_the_sessions_own_settings_count_for_durability():
    server = evolve(server_with(synchronous_commit="on"), kind=ServerKind.POSTGRESQL)
    assert not said("not_durable", server=server)
    topology = evolve(window().topology, variables={"synchronous_commit": "off"})
    assert "synchronous_commit = off" in said("not_durable", server=server, topology=topology)


def test_a_run_of_many_windows_warns_once_of_each_setting_that_is_not_durable():
    log = FindingLog(Console())
    for number, flush in enumerate("2202", 1):
        step = window(server=server_with(**{FLUSH: flush}))
        take_in(log, Console(), f"Step {number}", evolve(step, findings=findings_of(step)))
    assert [x.text[:6] for x in log.all if x.code == "not_durable"] == ["Step 1", "Step 3"]
