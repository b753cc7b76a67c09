from attrs import evolve

from coordinator.run.parts.replica_lag import MOST_READINGS, Lag, LagWatch
from tests.coordinator.run.windows import PLAN, REPLICA, WITH_A_REPLICA

TOPOLOGY = WITH_A_REPLICA.topology


def watching(**changes):
    watch = LagWatch(lambda: TOPOLOGY, evolve(PLAN, **changes))
    watch.close()
    watch.start(measuring_s=0)
    return watch


def test_lag_is_how_long_the_primary_has_had_a_trade_that_the_replica_lacks():
    watch = watching()
    for second, at_replica in enumerate([100, 100, 100, 101, None, 105]):
        watch.at_primary(100 + second, second)
        if at_replica:
            watch.at_replica(REPLICA, at_replica, second + 0.5)
    assert watch.lags(6)[REPLICA.address].seconds == [None, 0.5, 1.5, 1.5, None, 0]


def test_lag_is_not_zero_while_the_primary_has_nothing_new():
    watch = watching()
    for second, completed in enumerate([100, 101, 101, 101, 102]):
        watch.at_primary(completed, second)
        watch.at_replica(REPLICA, completed, second + 0.5)
    assert watch.lags(5)[REPLICA.address].seconds == [None, 0, None, None, 0]


def test_trades_that_a_failover_lost_are_no_lag():
    watch = watching()
    for second, completed in enumerate([100, 110, 105, 106]):
        watch.at_primary(completed, second)
    watch.at_replica(REPLICA, 106, 3.5)
    assert watch.lags(4)[REPLICA.address].seconds[-1] == 0


def test_a_run_that_is_finished_early_has_each_second_and_none_of_the_closeout():
    plan = evolve(PLAN, duration_s=7 * 86400)
    watch = LagWatch(lambda: TOPOLOGY, plan)
    watch.close()
    watch.start(measuring_s=0)
    watch.at_primary(100, 0)
    plan.duration_s = 2.5
    for second in (0.5, 1.5, 2.2, 2.9, 9):
        watch.at_replica(REPLICA, 99, second)
    assert watch.lags(2.5)[REPLICA.address] == Lag(1, [0.5, 1.5, 2.2])


def test_a_long_window_keeps_few_readings_and_the_highest_of_each():
    watch = watching(duration_s=7 * 86400)
    for second in range(5000):
        watch.at_primary(second, second)
        watch.at_replica(REPLICA, second - 7 * (second == 100), second)
    assert len(watch._highest[REPLICA]) <= MOST_READINGS
    lag = watch.lags(5000)[REPLICA.address]
    assert lag == Lag(16, [6 * (step == 100 // 16) for step in range(313)])
    assert len(watch.lags(86400)[REPLICA.address].seconds) <= MOST_READINGS
