"""Work that has not finished counts, and a server that is merely idle is healthy."""

import signal
import time
from contextlib import contextmanager

import pytest

from shared.db.connections import connect
from shared.db.queries import query
from tests.support.fleets import OPEN_ENDED, newest_run, running, settings
from tests.support.proxy import Proxy
from tests.support.servers import url_of, wait_until
from tests.system.survival import HELD_UP_S, codes, intervals, survived, text_of, with_reply_timeout

pytestmark = pytest.mark.full


@contextmanager
def brokers_locked(tipoc):
    with connect(tipoc.endpoint) as other:
        query(other, "BEGIN")
        query(other, "SELECT b_id FROM broker FOR UPDATE")
        yield


def test_a_server_that_freezes_past_the_end_is_a_stall_with_its_whole_latency(prepared, mariadb):
    with running(prepared, "run", *settings(pressure__duration=15)) as stage:
        before_s = stage.until_second(3.7)["window"]["elapsed_s"]
        mariadb.process.send_signal(signal.SIGSTOP)
        try:
            began_s, after_s = time.monotonic(), stage.second()
            time.sleep(20)
            frozen_ms = 1000 * (time.monotonic() - began_s)
        finally:
            mariadb.process.send_signal(signal.SIGCONT)
        receipt = stage.receipt()
    *_, stall = receipt["stalls"]
    assert before_s - 1.5 <= stall["second"] <= after_s + 1.5
    assert stall["second"] + stall["seconds"] == 15
    assert f" of {stall['seconds']} s" in stage.stderr.split("run passed")[1].split("\n")[0]
    longest_ms = receipt["all_transactions"]["latency_ms"]["max"]
    assert longest_ms == pytest.approx(frozen_ms, abs=1000 * HELD_UP_S)
    assert receipt["ended_late"]["max_ms"] == longest_ms
    assert receipt["outages"] == []
    assert "did not answer the observer" in receipt["diagnosis"][0]["text"]
    last = intervals(prepared)[-1]
    assert int(last["in_flight"]) >= receipt["concurrency"]
    assert float(last["oldest_in_flight_ms"]) > 1000 * (15 - after_s - 2)
    assert "A stall of" in (newest_run(prepared) / "report.html").read_text()


def test_another_clients_locks_are_a_stall_in_which_tokens_are_held_back(prepared):
    with running(prepared, "run", *settings(pressure__duration=OPEN_ENDED)) as stage:
        stage.until_second(2)
        with brokers_locked(prepared):
            stage.for_seconds(8)
            stage.until(lambda now: any(x["held_back"] for x in now["window"]["stalls"]), "a stall")
        receipt = survived(stage)
    assert any(stall["held_back"] for stall in receipt["stalls"])
    assert any("backlog held tokens back" in text for text in receipt["warnings"])
    assert "worst p99    0.0" not in stage.stderr


def test_an_open_loop_holds_back_only_its_orders(prepared):
    paced = settings(pressure__duration=OPEN_ENDED, pressure__rate=60)
    with running(prepared, "run", *paced) as stage:
        stage.until_second(2)
        with brokers_locked(prepared):
            stage.until(lambda now: now["window"]["mee"]["holding_back"], "orders to be held")
            stage.for_seconds(7)
        stage.until_a_second(lambda x: not x["held_back"], "orders to be let go")
        receipt = survived(stage)
    latency_ms = {name: x["latency_ms"] for name, x in receipt["transactions"].items()}
    assert latency_ms["market_watch"]["p90"] < 3000 < 5000 < latency_ms["trade_result"]["p99"]
    # Some 45 were held. A busy machine may leave any token unstarted at the end, so not `dropped`.
    drawn = {x["name"]: x["count"] for x in receipt["workload_profile"]["observed"]["mix"]}
    facts = receipt["temporal_closeout"]["facts"]
    placed = facts["orders_committed"]["low"] + facts["orders_rolled_back"]["low"]
    assert placed == pytest.approx(drawn["trade_order"], abs=10)
    assert "market_backlog" in codes(receipt)


def test_a_statement_that_gets_no_reply_is_named_with_its_time(prepared, monkeypatch):
    monkeypatch.setattr(prepared, "program", with_reply_timeout(6))
    with Proxy(prepared.endpoint) as proxy:
        arguments = settings(
            target__url=url_of(proxy.endpoint),
            pressure__duration=OPEN_ENDED,
            pressure__rate=100,
            pressure__prepared_statements="false",
        )
        with running(prepared, "run", *arguments) as stage:
            stage.until_second(1)
            proxy.cut_at(b"company_competitor", "silently")
            wait_until(lambda: proxy.has_cut)
            cut_s = stage.second()
            receipt = survived(stage)
    [unanswered] = receipt["unanswered"]
    assert "security_detail.f1.competitors" in unanswered["statements"]
    assert 1 <= unanswered["second"] < cut_s + 0.5
    assert "security_detail.f1.competitors" in text_of(receipt, "no_reply")
    assert receipt["outages"] == []
    assert receipt["ended_late"]["max_ms"] > 5500


def test_sessions_outlive_a_short_wait_timeout(prepared):
    arguments = settings(target__session__wait_timeout=6, pressure__rate=0.5, pressure__duration=10)
    receipt = prepared.passes("run", *arguments)
    assert (receipt["outages"], receipt["stalls"]) == ([], [])
    assert receipt["outcomes"]["reconnects"] == 0


def test_a_proxy_that_cuts_idle_connections_causes_reconnects_and_no_outage(prepared):
    with Proxy(prepared.endpoint) as proxy:
        proxy.idle_limit_s = HELD_UP_S
        arguments = settings(
            target__url=url_of(proxy.endpoint), pressure__rate=1, pressure__duration=10
        )
        receipt = prepared.passes("run", *arguments)
    assert (receipt["outages"], receipt["stalls"]) == ([], [])
    assert receipt["outcomes"]["reconnects"] > 0
    assert receipt["outcomes"]["errors"] == 0
