"""Work that has not finished counts, and a server that is merely idle is healthy."""

import signal
import time
from contextlib import contextmanager

import pytest

from shared.db.connections import connect
from shared.db.queries import query
from tests.support.fleets import newest_run, running, settings
from tests.support.proxy import Proxy
from tests.support.servers import url_of
from tests.system.survival import codes, intervals, survived, text_of, with_reply_timeout

pytestmark = pytest.mark.full


@contextmanager
def brokers_locked(tipoc):
    with connect(tipoc.endpoint) as other:
        query(other, "BEGIN")
        query(other, "SELECT b_id FROM broker FOR UPDATE")
        yield


def test_a_server_that_freezes_past_the_end_is_a_stall_with_its_whole_latency(prepared, mariadb):
    with running(prepared, "run", *settings(pressure__duration=15)) as stage:
        frozen_s = stage.until_second(3.7)["window"]["elapsed_s"]
        mariadb.process.send_signal(signal.SIGSTOP)
        try:
            time.sleep(20)
        finally:
            mariadb.process.send_signal(signal.SIGCONT)
        receipt = stage.receipt()
    [stall] = receipt["stalls"]
    assert stall["second"] == pytest.approx(frozen_s, abs=1.5)
    assert stall["second"] + stall["seconds"] == 15
    assert f"a stall of {stall['seconds']} s" in stage.stderr.split("run passed")[1].split("\n")[0]
    assert receipt["all_transactions"]["latency_ms"]["max"] == pytest.approx(20_000, rel=0.15)
    assert receipt["ended_late"]["max_ms"] == receipt["all_transactions"]["latency_ms"]["max"]
    assert receipt["outages"] == []
    assert "did not answer the observer" in receipt["diagnosis"][0]["text"]
    last = intervals(prepared)[-1]
    assert int(last["in_flight"]) >= receipt["concurrency"]
    assert float(last["oldest_in_flight_ms"]) > 9000
    assert "A stall of" in (newest_run(prepared) / "report.html").read_text()


def test_another_clients_locks_are_a_stall_in_which_tokens_are_held_back(prepared):
    with running(prepared, "run", *settings(pressure__duration=14)) as stage:
        stage.until_second(2)
        with brokers_locked(prepared):
            stage.until_second(10)
        receipt = survived(stage)
    [stall] = receipt["stalls"]
    assert stall["held_back"]
    assert "backlog held tokens back" in text_of(receipt, "stall")
    assert "worst p99    0.0" not in stage.stderr


def test_an_open_loop_holds_back_only_its_orders(prepared):
    with running(prepared, "run", *settings(pressure__duration=12, pressure__rate=60)) as stage:
        stage.until_second(2)
        with brokers_locked(prepared):
            stage.until_second(10)
        receipt = survived(stage)
    p99_ms = {name: x["latency_ms"]["p99"] for name, x in receipt["transactions"].items()}
    assert p99_ms["market_watch"] < 1000 < 5000 < p99_ms["trade_result"]
    assert receipt["open_loop"]["dropped"] == 0
    assert "market_backlog" in codes(receipt)


def test_a_statement_that_gets_no_reply_is_named_with_its_time(prepared, monkeypatch):
    monkeypatch.setattr(prepared, "program", with_reply_timeout(6))
    with Proxy(prepared.endpoint) as proxy:
        arguments = settings(
            target__url=url_of(proxy.endpoint),
            pressure__duration=5,
            pressure__prepared_statements="false",
        )
        with running(prepared, "run", *arguments) as stage:
            stage.until_second(1)
            proxy.cut_at(b"company_competitor", "silently")
            receipt = survived(stage)
    [unanswered] = receipt["unanswered"]
    assert "security_detail.f1.competitors" in unanswered["statements"]
    assert 1 <= unanswered["second"] < 4
    assert "security_detail.f1.competitors" in text_of(receipt, "no_reply")
    assert receipt["outages"] == []
    assert receipt["ended_late"]["max_ms"] > 5500


def test_sessions_outlive_a_short_wait_timeout(prepared):
    arguments = settings(target__session__wait_timeout=2, pressure__rate=0.5, pressure__duration=7)
    receipt = prepared.passes("run", *arguments)
    assert (receipt["outages"], receipt["stalls"]) == ([], [])
    assert receipt["outcomes"]["reconnects"] == 0


def test_a_proxy_that_cuts_idle_connections_causes_reconnects_and_no_outage(prepared):
    with Proxy(prepared.endpoint) as proxy:
        proxy.idle_limit_s = 2
        arguments = settings(
            target__url=url_of(proxy.endpoint), pressure__rate=2, pressure__duration=6
        )
        receipt = prepared.passes("run", *arguments)
    assert (receipt["outages"], receipt["stalls"]) == ([], [])
    assert receipt["outcomes"]["reconnects"] > 0
    assert receipt["outcomes"]["errors"] == 0
