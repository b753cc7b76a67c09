from coordinator.fleet.metrics import serving_metrics
from tests.coordinator.monitor.snapshots import scene, server_second, window
from tests.coordinator.monitor.viewers import scrape, screens
from tests.support.servers import free_port

BLOCKER = {"session": 77, "user": "[red]dba\x1b", "other_client": True}


def test_the_screen_and_prometheus_show_the_server_and_its_blocker(tmp_path):
    blocker = BLOCKER | {"sql": None, "statement": None}
    reading = server_second(lock_waiting=5, blocked_seconds=1, blocker=blocker, purge_lag=None)
    address = f"127.0.0.1:{free_port()}"
    with scene(tmp_path) as fleet:
        blocked = window(servers=[reading])
        healthy, shown = screens(fleet.snapshot(window=window()), fleet.snapshot(window=blocked))
        with serving_metrics(address, lambda: fleet.typed_snapshot(window=blocked)):
            values = scrape(address)
    assert "Server · 6 running · 0 lock waits" in healthy
    assert "Blocked by" not in healthy
    assert "Blocked by another client (session 77, user [red]dba" in shown
    assert "\x1b" not in shown
    assert values["tipoc_server_blocker_session other"] == 77
    assert values["tipoc_server_rows_read_per_second"] == 900
    assert "tipoc_server_purge_lag" not in values
