from contextlib import closing
from time import monotonic

from coordinator.fleet.hub import Hub
from coordinator.fleet.journal import Journal
from coordinator.run.window import Window
from shared.latency import Histogram
from shared.protocol import Hello, Sync
from shared.tallies import FamilyTally, Interval
from shared.window import OrderStream, WindowPlan, WindowStatus
from shared.workload.families import Family

PLAN = WindowPlan(1, None, None, None, {}, 0, 60, False, 8, 1000, 0)


def report(hub, worker, latencies_s):
    """One transaction in each second. The worker joins if it is new."""
    intervals = [
        Interval(second, {Family.TRADE_STATUS: FamilyTally(1, latency=Histogram.of([latency_s]))})
        for second, latency_s in latencies_s.items()
    ]
    status = WindowStatus(
        1, 0, False, False, None, 0, 0, 0, 0, OrderStream().batch(), {}, intervals
    )
    hub.answer(Hello(worker, "host", 1, "build"), local=True)
    hub.answer(Sync(worker, window=status), local=True)
    hub.tick(monotonic())


def test_a_late_joiners_first_second_counts_in_that_seconds_latencies(tmp_path):
    with closing(Journal(tmp_path / "events.jsonl", "attempt")) as journal:
        hub = Hub("run", "build", 600, journal, lambda member: None)
        hub.activity = window = Window(hub, PLAN, 2, None, 0)
        report(hub, "early", {0: 0.001})
        report(hub, "late", {})
        report(hub, "early", {1: 0.001})
        report(hub, "late", {1: 0.5})
    first, second = window.measurement.complete
    assert (first.transactions, second.transactions) == (1, 2)
    assert first.max_ms < 2
    assert second.max_ms >= 500
