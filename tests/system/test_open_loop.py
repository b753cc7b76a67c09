"""Latency from the scheduled start, against what queueing theory says."""

import signal
import time

import pytest

from tests.coordinator.guard.evidence import assert_valid
from tests.support.fleets import running, settings
from tests.support.servers import SqlServer
from tests.system.conftest import prepared_on
from tests.system.survival import HELD_UP_S, codes

pytestmark = [pytest.mark.full, pytest.mark.timed]


def test_a_frozen_server_shows_in_the_percentiles_as_queueing_theory_predicts(tmp_path):
    rate, seconds = 50, 10
    arguments = settings(pressure__rate=rate, pressure__duration=seconds, pressure__concurrency=4)
    with SqlServer(tmp_path / "server") as server:
        tipoc = prepared_on(tmp_path, server.unused_database())
        with running(tipoc, "run", *arguments) as stage:
            stage.until_second(1)
            server.process.send_signal(signal.SIGSTOP)
            frozen_at = time.monotonic()
            time.sleep(2)
            frozen_s = time.monotonic() - frozen_at
            server.process.send_signal(signal.SIGCONT)
            receipt = stage.receipt()
    figures = receipt["all_transactions"]
    latency_s = {name: ms / 1000 for name, ms in figures["latency_ms"].items()}
    # A token due t after the freeze began waits frozen - t * (1 - load), so the slowest k tokens
    # are those of the first k / rate seconds. The load is somewhere between none and 60%.
    for name, slowest in (("p90", 0.1), ("p99", 0.01)):
        t = slowest * figures["count"] / rate
        assert frozen_s - t - 0.1 < latency_s[name] < frozen_s - 0.4 * t + 0.4, name
    assert latency_s["p50"] < 0.4
    # Timed from each real start, as a closed loop would, only the few under way show the freeze.
    assert figures["service_time_ms"]["p90"] / 1000 < latency_s["p90"] / 2
    assert figures["service_time_ms"]["max"] / 1000 > frozen_s - 0.2
    loop = receipt["open_loop"]
    assert 0.95 * rate * seconds <= loop["completed"] <= loop["offered"] - loop["dropped"]


def test_a_rate_beyond_capacity_ends_on_time_and_owes_nothing_from_the_warm_up(prepared):
    arguments = settings(pressure__rate=10**8, pressure__warmup=3, pressure__duration=2)
    receipt = prepared.passes("run", *arguments)
    loop = receipt["open_loop"]
    assert loop["offered"] == 2 * 10**8
    assert loop["completed"] > 0
    # Each of the 8 sessions may have a token under way at either end.
    assert loop["completed"] + loop["dropped"] == pytest.approx(loop["offered"], abs=16)
    assert any("beyond capacity" in warning for warning in receipt["warnings"])
    assert receipt["temporal_closeout"]["phases"]["drain"] < 5 + HELD_UP_S
    # A list of the backlog would take gigabytes.
    assert all(worker["memory_bytes"] < 2**30 for worker in receipt["workers"])
    # Every token served was due as the window opened. Those of the warm-up are 3 s older.
    latency_ms = receipt["transactions"]["trade_status"]["latency_ms"]
    assert 1000 < latency_ms["p99"] <= latency_ms["max"] < 4500


def test_tokens_that_a_frozen_server_left_unstarted_fail_a_latency_limit(prepared, mariadb):
    arguments = settings(
        pressure__rate=60, pressure__concurrency=2, pressure__max_p99="2s", pressure__duration=8
    )
    with running(prepared, "run", *arguments) as stage:
        before_s = stage.until_second(2)["window"]["elapsed_s"]
        mariadb.process.send_signal(signal.SIGSTOP)
        try:
            left_s = 8 - stage.second()
            thawed_s = stage.until_second(8.5)["window"]["elapsed_s"]
        finally:
            mariadb.process.send_signal(signal.SIGCONT)
        receipt = stage.receipt(status=1)
    assert codes(receipt, "failure") == ["latency_limit"]
    assert receipt["open_loop"]["dropped"] > 60 * (left_s - 1)
    figures = receipt["all_transactions"]
    assert left_s - 1 < figures["latency_ms"]["p99"] / 1000 < thawed_s - before_s + 2
    assert figures["service_time_ms"]["p90"] < 1000
    assert receipt["ended_late"]["count"] < 100, "a dropped token did not end late"
    assert_valid(prepared.root)


def test_a_healthy_open_loop_meets_that_limit_and_an_unmeasured_type_does_not(prepared):
    arguments = settings(pressure__rate=60, pressure__concurrency=2, pressure__max_p99="2s")
    prepared.passes("run", *arguments)
    # It takes ten Trade-Results to fill a feed.
    arguments = settings(pressure__rate=2, pressure__max_p99__market_feed="1h")
    with running(prepared, "run", *arguments) as stage:
        assert codes(stage.receipt(status=1), "failure") == ["limit_not_measured"]
