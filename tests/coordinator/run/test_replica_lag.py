from attrs import evolve

from coordinator.run.replica_lag import MOST_READINGS, LagWatch
from shared.db.topology import Topology
from tests.coordinator.run.windows import ENDPOINT, PLAN, SESSIONS

REPLICA = evolve(ENDPOINT, port=3307)
TOPOLOGY = SESSIONS.topology.with_replicas(Topology.of_one_server(SESSIONS.kind, [REPLICA]))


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
    assert watch.lags(6)[REPLICA.address].seconds == [0, 0.5, 1.5, 1.5, None, 0]


def test_a_long_window_keeps_few_readings():
    lag = watching(duration_s=86400).lags(86400)[REPLICA.address]
    assert (len(lag.seconds), lag.every_s) == (MOST_READINGS, 144)
