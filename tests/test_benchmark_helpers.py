"""The benchmarks' arithmetic and parsing. No benchmark runs here."""

import os
import sys
from functools import partial
from types import SimpleNamespace

import pytest

from benchmarks.__main__ import run_one
from benchmarks.cores import APART, SHARED, layouts, on, why_not_apart
from benchmarks.pgbench import in_two_trips, progress_in
from benchmarks.recording import ACCOUNTS, DAILY, POSITION, TRADE, replies_by_sql
from benchmarks.report import Row, column, interleave
from benchmarks.saturation import Load
from benchmarks.stand_in import ONE_ROW_CHANGED, reply_before_ping
from benchmarks.sysbench import rates_in
from benchmarks.tpce_mysql import counts_in
from benchmarks.watching import started, thread_ids


def test_sides_take_turns_at_going_first():
    calls = []

    def side(name):
        calls.append(name)
        return {"turn": len(calls)}

    results = interleave(3, {name: partial(side, name) for name in "AB"})
    assert "".join(calls) == "ABBAAB"
    assert column(results["B"], "turn") == [2, 3, 6]


def test_a_mark_is_judged_by_the_median_of_each_rounds_ratio():
    row = partial(Row, "rate", [10, 30, 200], "peer", [5, 30, 50])  # The medians' ratio is 1.
    assert row(at_least=2).verdict == row(at_most=2).verdict == "reached"
    assert row(at_least=2.1).verdict == row(at_most=1.9).verdict == "MISSED"


def test_a_row_without_its_peer_says_so():
    assert Row("rate", [1], "sysbench", [], at_least=1).cells()[-1] == "skipped: no sysbench"


def test_the_peers_counts_are_told_from_its_latencies():
    counts = ", ".join(f"{count:5}" for count in range(1, 12))
    assert counts_in(f"  20 | {counts} | 30, 0\n") == (20, list(range(1, 12)))
    assert counts_in(f"       {counts}\n") is None


def test_sysbench_reports_are_read():
    line = "[ 3s ] thds: 8 tps: 10.00 qps: 200.00 (r/w/o: 140.00/40.00/20.00) lat (ms,95%): 1.00"
    assert rates_in(line) == (10, 200)
    assert rates_in("Threads started!") is None


def test_pgbench_reports_are_read_and_its_commit_travels_alone():
    assert progress_in("progress: 3.0 s, 1500.5 tps, lat 5.3 ms stddev 1.0") == (3, 1500.5)
    assert progress_in("pgbench (15.1)") is None
    lines = in_two_trips("BEGIN;\nSELECT 1;\nEND;").splitlines()
    assert lines == [r"\startpipeline", "BEGIN;", "SELECT 1;", r"\endpipeline", "END;"]


def test_a_benchmark_that_fails_still_shows_its_rows(monkeypatch, capsys):
    def measure(_lab):
        yield Row("the first measure", [1], "peer", [2])
        raise KeyError("the second")

    monkeypatch.setitem(sys.modules, "benchmarks.broken", SimpleNamespace(measure=measure))
    rows = []
    assert not run_one("broken", None, rows)
    said = capsys.readouterr()
    assert (len(rows), "the first measure" in said.out, "the second" in said.err) == (1, True, True)


@pytest.mark.skipif(bool(why_not_apart()), reason="It needs two cores to pin to.")
def test_a_server_and_a_driver_get_a_core_each_and_then_all_again():
    script = (
        "import threading; threading.Thread(target=threading.Event().wait).start(); "
        "print(flush=True)"
    )
    before = os.sched_getaffinity(0)
    with started([sys.executable, "-c", script]) as server:
        server.stdout.readline()

        def cores():
            return [os.sched_getaffinity(each) for each in (0, *thread_ids(server))]

        assert on(APART, server, cores) == [{min(before)}, {max(before)}, {max(before)}]
        assert on(SHARED, server, cores) == [before] * 3


def test_a_system_that_cannot_pin_says_so(monkeypatch, capsys):
    monkeypatch.delattr(os, "sched_setaffinity", raising=False)
    assert layouts() == [SHARED]
    assert "cannot pin" in capsys.readouterr().out


def test_a_driver_is_saturated_only_if_it_is_busy_and_the_stand_in_is_not():
    assert Load(driver_busy=0.99, stand_in_spare=0.3).problem is None
    assert "only 90.0% busy" in Load(driver_busy=0.9, stand_in_spare=0.3).problem
    assert "stand-in" in Load(driver_busy=0.99, stand_in_spare=0.01).problem


@pytest.mark.parametrize("packets", [1, 255, 256, 257, 600])
def test_a_reply_ends_where_the_pings_begins(packets):
    rows = [b"\1\0\0%c\0" % (number % 256) for number in range(1, packets)]
    reply = b"".join(rows) + b"\5\0\0%c\xfe\0\0\2\0" % (packets % 256)
    assert reply_before_ping(reply + ONE_ROW_CHANGED) == reply
    assert reply_before_ping(reply + ONE_ROW_CHANGED[:-1]) is None


def execute(*values):
    return b"\x17\1\0\0\0" + b"".join(value.to_bytes(8, "little") for value in values)


def test_recorded_replies_fit_new_requests():
    session = [
        (b"any", execute(1), b"....first"),
        (b"any", execute(2), b"....\xffdeadlock"),
        (b"any", execute(3), b"....second"),
        (DAILY, execute(1, 5), b"....5 days"),
        (DAILY, execute(1, 20), b"....20 days"),
        (ACCOUNTS, execute(1), b"....one"),
        (ACCOUNTS, execute(2), b"....one, two"),
    ]
    replies = replies_by_sql([session])
    answers = [replies[b"any"].to(execute(value))[4:] for value in (3, 2, 9, 9)]
    assert answers == [b"second", b"first", b"second", b"first"]
    assert replies[DAILY].to(execute(7, 20)) == b"....20 days"
    assert replies[ACCOUNTS].to(execute(1)) == b"....one, two"


def test_only_one_whole_trade_result_is_kept_for_a_position():
    def result(trade, end):
        return [
            (TRADE, execute(trade), b"....trade %d" % trade),
            (POSITION, execute(7), b"....before %d" % trade),
            (end, b"\3" + end, ONE_ROW_CHANGED),
        ]

    replies = replies_by_sql([result(1, b"ROLLBACK") + result(2, b"COMMIT"), result(3, b"COMMIT")])
    assert {replies[TRADE].to(execute(trade)) for trade in range(5)} == {b"....trade 2"}
    assert replies[POSITION].to(execute(7)) == b"....before 2"
