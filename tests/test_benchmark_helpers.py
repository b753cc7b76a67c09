"""The benchmarks' arithmetic and parsing. No benchmark runs here."""

from functools import partial

from benchmarks.pgbench import in_two_trips, progress_in
from benchmarks.report import Row, column, interleave
from benchmarks.sysbench import rates_in
from benchmarks.tpce_mysql import counts_in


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
    assert rates_in(line) == (3, 180, 20)
    assert rates_in("Threads started!") is None


def test_pgbench_reports_are_read_and_its_commit_travels_alone():
    assert progress_in("progress: 3.0 s, 1500.5 tps, lat 5.3 ms stddev 1.0") == (3, 1500.5)
    assert progress_in("pgbench (15.1)") is None
    lines = in_two_trips("BEGIN;\nSELECT 1;\nEND;").splitlines()
    assert lines == [r"\startpipeline", "BEGIN;", "SELECT 1;", r"\endpipeline", "END;"]
