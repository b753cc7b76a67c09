import pytest

from shared.protocol.window import Phase
from tests.coordinator.run.windows import report


def test_a_late_joiners_first_second_counts_in_that_seconds_latencies(fleet_server):
    report(fleet_server, "early", {0: 0.001})
    report(fleet_server, "late", {})
    report(fleet_server, "early", {1: 0.001})
    report(fleet_server, "late", {1: 0.5})
    first, second = fleet_server.activity.measurement.complete
    assert (first.transactions, second.transactions) == (1, 2)
    assert first.max_ms < 2
    assert second.max_ms >= 500


@pytest.mark.parametrize(
    ("phase", "assigned", "measured"),
    [(Phase.PRESSURE, 8, 8), (Phase.DRAIN, 8, 4), (Phase.CLEANUP, 8, 4), (Phase.FINISH, 4, 4)],
)
def test_a_worker_is_credited_only_with_sessions_that_were_measured(
    fleet_server, phase, assigned, measured
):
    report(fleet_server, "goes", {})
    report(fleet_server, "stays", {})
    fleet_server.activity.phase = phase
    report(fleet_server, "goes", {}, final=True)
    assignment = fleet_server.activity.assignments.all["w2"]
    assert assignment.share.customer_sessions == assigned
    assert assignment.measured_share.customer_sessions == measured


@pytest.mark.parametrize(("left_s", "tick_s"), [(30, 0.1), (0.06, 0.06), (0.001, 0.01), (-1, 0.01)])
def test_ticks_keep_their_pace_in_the_window_and_the_last_is_at_its_end(
    fleet_server, monkeypatch, left_s, tick_s
):
    window = fleet_server.activity
    window.phase = Phase.PRESSURE
    monkeypatch.setattr(window, "elapsed_s", lambda: window.plan.end_s - left_s)
    assert window.tick_s == pytest.approx(tick_s)
