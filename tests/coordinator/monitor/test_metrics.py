import re
import socket
from contextlib import ExitStack

import pytest

from coordinator.fleet.metrics import MOST_CONNECTIONS, SnapshotCollector, serving_metrics
from tests.coordinator.monitor.snapshots import scene, window
from tests.coordinator.monitor.viewers import scrape
from tests.support.servers import ROOT, free_port


def scrape_of(snapshot, host="127.0.0.1"):
    address = f"{host}:{free_port()}"
    with serving_metrics(address, lambda: snapshot):
        return scrape(address)


def test_a_scrape_has_the_snapshots_figures_and_names_stay_text(tmp_path):
    name = 'a"} 1\ntipoc_sessions 0'
    with scene(tmp_path, workers=3, name=name) as fleet:
        fleet.expel("w1")
        fleet.fence("w1")
        values = scrape_of(fleet.typed_snapshot(window=window()))
    expected = {
        f"tipoc_stage_info 0123456789abcdef {name} 0001 run": 1,
        "tipoc_workers live": 2,
        "tipoc_workers fenced": 1,
        "tipoc_worker_cpu_cores": 1.74,
        "tipoc_sessions": 22,
        "tipoc_leases mee_shard": 2,
        "tipoc_leases generation": 0,
        "tipoc_window_phase measure": 1,
        "tipoc_window_phase warmup": 0,
        "tipoc_mee_backlog": 7,
        "tipoc_statements_per_second": 12_345,
        "tipoc_latency_seconds p99": 0.0234,
        "tipoc_statements_total trade_order": 140,
        "tipoc_stalled": 0,
        "tipoc_transaction_duration_seconds_bucket trade_order 0.0006": 0,
        "tipoc_transaction_duration_seconds_bucket trade_order 0.0015": 6,
        "tipoc_transaction_duration_seconds_bucket trade_order +Inf": 10,
        "tipoc_transaction_duration_seconds_count trade_order": 10,
        "tipoc_transaction_duration_seconds_sum trade_order": 0.014,
    }
    assert {key: values[key] for key in expected} == pytest.approx(expected)


def test_the_series_are_the_same_for_any_fleet(tmp_path):
    def series(workers):
        with scene(tmp_path, workers) as fleet:
            metrics = SnapshotCollector(lambda: fleet.typed_snapshot(window=window())).collect()
            return [(sample.name, sample.labels) for each in metrics for sample in each.samples]

    assert series(0) == series(500)


def test_between_windows_the_counters_stand_and_no_speed_is_claimed(tmp_path):
    with scene(tmp_path) as fleet:
        values = scrape_of(fleet.typed_snapshot(last_window=window()))
    assert values["tipoc_transactions_total trade_order"] == 10
    assert "tipoc_statements_per_second" not in values


def test_a_stall_shows_only_while_it_lasts(tmp_path):
    def stalled(second):
        stalls = [{"second": second, "seconds": 3, "held_back": False}]
        return scrape_of(fleet.typed_snapshot(window=window(stalls=stalls)))["tipoc_stalled"]

    with scene(tmp_path) as fleet:
        assert (stalled(38), stalled(39)) == (0, 1)


def test_ipv6(tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with scene(tmp_path) as fleet:
        assert scrape_of(fleet.typed_snapshot(), "[::1]")["tipoc_workers live"] == 2


def test_the_manual_lists_exactly_the_metrics(tmp_path):
    with scene(tmp_path) as fleet, fleet.console.progress("import", 10):
        fleet.console.steps = {"import": None}
        served = {key.split()[0] for key in scrape_of(fleet.typed_snapshot(window=window()))}
    served = {re.sub("_(bucket|count|sum)$", "", name) for name in served}
    manual = (ROOT / "docs/reference.md").read_text()
    assert set(re.findall(r"`(tipoc_\w+)`", manual)) == served


def test_idle_connections_are_few_and_shut_no_scrape_out(tmp_path):
    with scene(tmp_path) as fleet:
        snapshot, port = fleet.typed_snapshot(), free_port()
    with serving_metrics(f"127.0.0.1:{port}", lambda: snapshot), ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))
            for _ in range(MOST_CONNECTIONS + 1)
        ]
        assert idle[0].recv(1) == b""
        assert "tipoc_workers live" in scrape(f"127.0.0.1:{port}")
