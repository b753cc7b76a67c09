"""One slow worker, against a database that is slow for all."""

from types import SimpleNamespace

import pytest
from attrs import evolve

from coordinator.analysis.search.points import Point
from coordinator.analysis.verdict.driver import distant, judge_driver
from coordinator.run.shares.assignments import shard_quotas
from coordinator.run.shares.market_balance import MarketBalance
from coordinator.targets.resource_estimate import SessionRoom
from shared.base.clock import monotonic
from shared.protocol.window import Phase
from tests.coordinator.run.windows import START, WITH_A_REPLICA, report, result_of, serving
from tests.support.receipts import window


def statuses(*overdue_s, oldest_s=0.0):
    return {
        f"w{n}": SimpleNamespace(overdue_s=each, oldest_market_job_s=oldest_s)
        for n, each in enumerate(overdue_s, 1)
    }


@pytest.mark.parametrize(
    ("trips_ms", "far"),
    [
        ({"w1": 0.2, "w2": 20.3, "w3": 0.3}, {"w2"}),
        ({"w1": 0.2, "w2": 20.3}, {"w2"}),
        ({"w1": 0.1, "w2": 2.5, "w3": 0.2}, set()),
        ({"w1": 20, "w2": 31, "w3": 22}, set()),
        ({}, set()),
    ],
)
def test_only_an_outlier_is_distant(trips_ms, far):
    assert distant(trips_ms) == far


def test_a_distant_worker_gets_shards_only_if_it_is_alone():
    assert shard_quotas(12, ["w1", "w2", "w3"], {"w2"}) == {"w1": 6, "w3": 6}
    assert shard_quotas(12, ["w2"], {"w2"}) == {"w2": 12}


@pytest.mark.parametrize(("spare", "extra"), [(100, 6), (3, 3), (0, 0)])
def test_a_lagging_market_grows_within_the_servers_room(spare, extra):
    balance = MarketBalance()
    for second in range(1, 9):
        added = balance.extra_sessions["w2"]
        balance.grow(statuses(0, 0.8), {"w1": 2, "w2": 2 + added}, spare - added, second)
    assert +balance.extra_sessions == ({"w2": extra} if extra else {})


@pytest.mark.parametrize(
    ("trips_ms", "overdue_s", "at_primary", "sessions"),
    [
        ((1, 1, 1), (0.8, 0.8, 0.8), 99, [2, 2, 2]),
        ((1, 1, 30), (0.8, 0.8, 0), 99, [3, 3, 2]),
        ((1, 30), (0.8, 0), 99, [4, 2]),
        ((1, 1, 30), (0.8, 0, 0), 99, [8, 2, 2]),
        ((1, 1), (0.8, 0), 8 + 2 * (2 + 1) + 3, [5, 2]),  # The replica's sessions take none of it.
    ],
)
def test_owners_that_all_lag_get_only_the_sessions_that_go_with_a_distant_workers_shards(
    tmp_path, trips_ms, overdue_s, at_primary, sessions
):
    start = evolve(START, room=SessionRoom(at_primary, 8))
    with serving(tmp_path, start, sessions=WITH_A_REPLICA) as server:
        for number in range(len(trips_ms)):
            report(server, f"key{number}", {})
        assignments = server.activity.assignments
        for each, ms in zip(assignments.active(), trips_ms, strict=True):
            each.status = evolve(each.status, fastest_trip_s=ms / 1000)
        for second in range(6):
            now_s = monotonic() + 2 * second
            for each, late_s in zip(assignments.active(), overdue_s, strict=True):
                each.member.heard_s = now_s
                each.status = evolve(each.status, overdue_s=late_s * bool(second))
            assignments.balance_market(now_s, measuring=True)
            assignments.allocate(Phase.PRESSURE)
        assert [each.share.market_sessions for each in assignments.active()] == sessions


@pytest.mark.parametrize(
    ("seen", "blamed"),
    [
        (statuses(0, 1.5), {"w2": 3}),
        (statuses(0.7, 1.5), {}),
        (statuses(0, 1.5, oldest_s=2), {}),
    ],
)
def test_a_worker_is_blamed_only_where_the_database_keeps_up(seen, blamed):
    balance = MarketBalance()
    for second in range(1, 6):
        balance.blame(seen, second, measuring=second > 2)
    assert balance.held_others_s == blamed


@pytest.mark.parametrize(("held_s", "saturated"), [(0.4, False), (0.6, True)])
def test_a_backlog_on_one_worker_saturates_the_driver(tmp_path, held_s, saturated):
    with serving(tmp_path) as server:
        report(server, "key", dict.fromkeys(range(10), 0.002))
        server.activity.assignments.balance.held_others_s["w1"] = held_s
        [worker] = result_of(server).workers
    assert (worker.errors, worker.latency_ms.p99) == (0, 2)
    driver = judge_driver([worker], 0)
    assert ["on w1 (host)" in reason for reason in driver.reasons] == [True] * saturated
    assert Point.of(evolve(window(), driver=driver)).saturated is saturated
