from contextlib import closing
from time import monotonic

import pytest

from coordinator.fleet.hub import Hub
from coordinator.fleet.journal import Journal
from coordinator.run.window import Window
from shared.latency import Histogram
from shared.protocol import Hello, Sync
from shared.tallies import FamilyTally, Interval
from shared.window import OrderStream, Phase, WindowPlan, WindowStatus
from shared.workload.families import Family

PLAN = WindowPlan(1, None, None, None, {}, 0, 60, False, 8, 1000, 0)


@pytest.fixture
def hub(tmp_path):
    with closing(Journal(tmp_path / "events.jsonl", "attempt")) as journal:
        hub = Hub("run", "build", 600, journal, lambda member: None)
        hub.activity = Window(hub, PLAN, 8, None, 0)
        yield hub


def report(hub, worker, latencies_s, final=False):
    """One transaction in each second. The worker joins if it is new."""
    intervals = [
        Interval(second, {Family.TRADE_STATUS: FamilyTally(1, latency=Histogram.of([latency_s]))})
        for second, latency_s in latencies_s.items()
    ]
    status = WindowStatus(
        1, 0, False, final, None, 0, 0, 0, 0, OrderStream().batch(), {}, intervals
    )
    hub.answer(Hello(worker, "host", 1, "build"), local=True)
    hub.answer(Sync(worker, window=status), local=True)
    hub.tick(monotonic())


def test_a_late_joiners_first_second_counts_in_that_seconds_latencies(hub):
    report(hub, "early", {0: 0.001})
    report(hub, "late", {})
    report(hub, "early", {1: 0.001})
    report(hub, "late", {1: 0.5})
    first, second = hub.activity.measurement.complete
    assert (first.transactions, second.transactions) == (1, 2)
    assert first.max_ms < 2
    assert second.max_ms >= 500


@pytest.mark.parametrize(
    ("phase", "dealt", "measured"),
    [(Phase.PRESSURE, 8, 8), (Phase.DRAIN, 8, 4), (Phase.CLEANUP, 8, 4), (Phase.FINISH, 4, 4)],
)
def test_a_worker_is_credited_only_with_sessions_that_were_measured(hub, phase, dealt, measured):
    report(hub, "goes", {})
    report(hub, "stays", {})
    hub.activity.phase = phase
    report(hub, "goes", {}, final=True)
    seat = hub.activity.seats.all["w2"]
    assert seat.share.customer_sessions == dealt
    assert seat.measured_share.customer_sessions == measured
