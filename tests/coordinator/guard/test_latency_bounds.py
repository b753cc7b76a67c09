"""Transactions of the warm-up that end in the window are in its seconds, not in its latency."""

from contextlib import nullcontext

import pytest
from attrs import evolve
from msgspec.structs import replace

from coordinator.analysis.journal.replay import Replay
from coordinator.evidence.events import PhaseBegan, SessionsAssigned
from coordinator.evidence.window import EndedLate, Latency
from coordinator.guard.checks import Unsound
from coordinator.guard.reading.intervals import LatencyBounds, require_latencies
from tests.support.receipts import window, window_opened


@pytest.mark.parametrize(("raised_at_s", "honest"), [(3, True), (30, False)])
def test_sessions_that_were_added_in_the_warm_up_are_allowed_for(raised_at_s, honest):
    replay = Replay()
    for event in (
        replace(window_opened(), warmup_s=5),
        SessionsAssigned("w1", True, "tag", 5, 2, 2),
        PhaseBegan("pressure", 0),
        SessionsAssigned("w1", True, "tag", 97, 64, 32, at_s=raised_at_s),
    ):
        replay.feed(event)
    bounds = LatencyBounds(highest_ms=900)
    bounds.at_least.update({900: 64, 5: 1000})
    stated = window(concurrency=2, warmup_seconds=5, ended_late=EndedLate())
    fast = evolve(
        stated.all_transactions, latency_ms=Latency(p50=5, p90=5, p95=None, p99=5, p999=None, max=5)
    )
    with nullcontext() if honest else pytest.raises(Unsound, match="p99"):
        require_latencies(evolve(stated, all_transactions=fast), replay.windows[0], bounds, 1064)
