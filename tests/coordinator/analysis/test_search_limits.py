"""A search passes no latency limit that its quoted step did not measure."""

from types import SimpleNamespace

import pytest
from attrs import evolve

from coordinator.attempt.console import Console
from coordinator.attempt.environment import FindingLog
from coordinator.evidence.experiments import LatencyLimit, SearchLimits
from coordinator.experiments import stepping
from tests.support.receipts import window

LIMITS = SearchLimits((1, 2), latency_limits=(LatencyLimit("p99", "trade_update", 100),))


def step(sessions, p99_ms):
    result = window(sessions, 1000 * sessions, window=sessions)
    figures = result.transactions["trade_update"]
    figures = evolve(figures, latency_ms=evolve(figures.latency_ms, p99=p99_ms))
    return evolve(result, transactions=result.transactions | {"trade_update": figures})


@pytest.mark.parametrize(("p99_ms", "codes"), [(None, ["limit_not_measured"]), (50, [])])
def test_a_ceiling_below_the_step_that_broke_a_limit_must_have_met_it(monkeypatch, p99_ms, codes):
    monkeypatch.setattr(stepping, "_search_limits", lambda _: LIMITS)
    monkeypatch.setattr(stepping, "_run_steps", lambda *_, **__: [[step(1, p99_ms), step(2, 500)]])
    findings = FindingLog(Console())
    [result] = stepping.run_ceiling(SimpleNamespace(env=SimpleNamespace(findings=findings)))
    assert result.best_step.concurrency == 1
    assert [each.code for each in findings.all] == codes
