from types import SimpleNamespace

import pytest
from attrs import evolve

from coordinator.engines.mysql.reader import InnodbReader
from coordinator.observe.watch import ServerWatch
from shared.base.clock import monotonic
from shared.base.dialect import ServerKind
from shared.db.connections import DIALECTS, connect
from tests.support.proxy import Proxy
from tests.support.replication import as_root, replicated
from tests.support.servers import free_port, wait_until
from tests.support.targets import target_at

PLAN = SimpleNamespace(number=1, warmup_s=0, duration_s=600, seconds=600)


def watching(endpoint):
    watch = ServerWatch(target_at(endpoint, version="11.4.2-MariaDB"), PLAN, list)
    watch.start(monotonic())
    return watch


def test_a_server_that_is_not_there_gives_nulls_and_a_reason(mariadb):
    watch = watching(evolve(mariadb.endpoint, port=free_port()))
    [unreadable] = wait_until(lambda: watch.activity([], None, 0).unreadable)
    watch.close()
    assert "connect" in unreadable.reason
    assert watch.activity([], None, 0).rows_read is None


@pytest.mark.full
def test_an_observer_holds_nobody_up_and_comes_back_after_a_cut(mariadb):
    with Proxy(mariadb.endpoint) as proxy:
        began_s, watch = monotonic(), watching(proxy.endpoint)
        wait_until(lambda: watch.latest)
        proxy.cut_at(b"SHOW GLOBAL STATUS", "before")
        seconds = []

        def is_back():
            seconds.extend(watch.take([], None, to_the_end=True))
            return any(each.second > cut_s for each in seconds)

        wait_until(lambda: proxy.has_cut)
        cut_s = monotonic() - began_s
        wait_until(is_back)
        proxy.flowing.clear()
        seconds += watch.take([], None, to_the_end=True)
        watch.close()
        assert watch.activity([], None, 0).rows_read == sum(each.rows_read for each in seconds)
    assert max(each.seconds for each in seconds) > 1.4, "a reading spans the cut"


@pytest.mark.full
def test_a_replicas_lag_is_read_or_its_grant_is_named(tmp_path):
    def reader_at(connection):
        reader = InnodbReader(DIALECTS[ServerKind.MARIADB], "tpce", list)
        reader.connected(connection)
        return reader

    with replicated(tmp_path) as (primary, replica, (_, modest)):
        as_root(replica, "STOP SLAVE", "CHANGE MASTER TO MASTER_DELAY = 600", "START SLAVE")
        as_root(primary, "CREATE DATABASE late")
        with connect(replica.endpoint) as connection:
            reader = reader_at(connection)
            wait_until(lambda: reader.read().gauges.get("replica_lag_s", 0) >= 1)
        with connect(modest, select_database=False) as connection:
            reader = reader_at(connection)
            assert "replica_lag_s" not in reader.read().gauges
            assert reader.unreadable["replica lag"].grant == "GRANT REPLICA MONITOR ON *.*"
