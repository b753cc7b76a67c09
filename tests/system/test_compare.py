"""Whole comparisons."""

import json
import signal
import sys

import psutil
import pytest

from coordinator.analysis.comparison.outcome import judge_comparison
from coordinator.evidence.codec import decode
from coordinator.evidence.experiments import Comparison, Pair
from tests.coordinator.guard.evidence import assert_valid
from tests.support.fleets import is_gone, newest_run, running, settings
from tests.support.servers import SqlServer, wait_until
from tests.system.conftest import prepared_on

COMPARE = settings(pressure__mode="compare", pressure__duration=1, fleet__local_workers=1)
STOP_THE_SERVER_THEN_HANG = """
import os, pathlib, signal, sys, time, psutil
if pathlib.Path("stopped").exists():
    pathlib.Path("pid").write_text(str(os.getpid()))
    os.rename("pid", "hanging")
    time.sleep(600)
server = psutil.Process(int(sys.argv[1]))
server.terminate()
while not pathlib.Path("stopped").exists():
    time.sleep(0.05)
"""


def python(script, *arguments):
    return json.dumps([sys.executable, "-c", script, *map(str, arguments)])


def test_what_is_wrong_with_side_b_is_refused_before_any_trial(prepared):
    before = list(prepared.root.glob("runs/*"))
    side_b = settings(compare__b__target__session__no_such=1, compare__b__before='["echo b"]')
    message = prepared.refuses("run", *COMPARE, *side_b)
    assert "compare.b.target.session.no_such" in message
    assert "compare.b.before: its first word is not a program" in message
    assert "trial A" not in message
    assert list(prepared.root.glob("runs/*")) == before


@pytest.mark.full
@pytest.mark.timed
@pytest.mark.timeout(900)
def test_identical_variants_are_a_no_go_that_passes(prepared, tmp_path):
    log = tmp_path / "sides"
    note = "import sys; print(sys.argv[2], file=open(sys.argv[1], 'a'))"
    commands = {f"compare__{side}__before": python(note, log, f"{side};$HOME") for side in "ab"}
    # With no margin, chance alone earns a GO in a few runs of a hundred.
    receipt = prepared.passes("run", *COMPARE, *settings(compare__min_gain=0.2, **commands))
    pairs, comparison = receipt["pairs"], receipt["comparison"]
    assert (comparison["verdict"], comparison["valid_pairs"]) == ("NO-GO", 10)
    assert "the throughput ratio" in comparison["reasons"][0]
    assert decode(comparison, Comparison) == judge_comparison(decode(pairs, list[Pair]), 10, 0.2)
    assert log.read_text().split() == [f"{side};$HOME" for side in "abba" * 5]
    assert [(pair["a"]["window"], pair["b"]["window"]) for pair in pairs[:2]] == [(1, 2), (4, 3)]
    assert all(pair[side]["restored"] for pair in pairs for side in "ab")


@pytest.mark.full
@pytest.mark.timed
@pytest.mark.timeout(900)
def test_a_handicapped_a_is_a_go(tmp_path):
    # The server holds back each commit to its binary log for 100 ms, and only B skips that log.
    options = ["--log-bin=log", "--binlog-commit-wait-count=99", "--binlog-commit-wait-usec=100000"]
    with SqlServer(tmp_path / "server", options=options) as server:
        tipoc = prepared_on(tmp_path, server.unused_database(), "prepare.import_threads = 32")
        sides = settings(pressure__concurrency=1, compare__b__target__session__sql_log_bin=0)
        # By default, A's transport would send text, and B's would prepare.
        sides += settings(compare__a__pressure__transport="plain", compare__restore="once")
        receipt = tipoc.passes("run", *COMPARE, *sides, *settings(compare__min_gain=0.1))
    assert receipt["comparison"]["verdict"] == "GO", receipt["comparison"]
    assert receipt["variants"]["b"] == {"target.session.sql_log_bin": 0}
    trials = [pair[side] for pair in receipt["pairs"] for side in "ab"]
    assert [trial["restored"] for trial in trials] == [True] + [False] * 19
    assert {trial["topology"]["statement_form"] for trial in trials} == {"text"}
    found = {each["code"]: each["text"] for each in receipt["findings"]}
    assert "text_statements" in found
    assert "sql_log_bin = 0 on B" in found["declared_differences"]
    assert not found.keys() & {"pressure_differs", "variables_differ", "not_known_alike"}
    assert_valid(tipoc.root)


@pytest.mark.full
def test_before_may_restart_the_server_or_fail_and_ctrl_c_keeps_the_pairs(tmp_path):
    with SqlServer(tmp_path / "server") as server:
        tipoc = prepared_on(tmp_path, server.unused_database())
        commands = settings(
            compare__a__before=python(STOP_THE_SERVER_THEN_HANG, server.process.pid),
            compare__b__before=python(
                "import sys; sys.exit(sys.argv[2])", "--token", "s3cr3t-word"
            ),
        )
        with running(tipoc, "run", *COMPARE, *commands) as stage:
            server.process.wait(120)
            (tmp_path / "stopped").touch()
            server.start()
            wait_until((tmp_path / "hanging").exists, 200, "the second trial of A")
            command = psutil.Process(int((tmp_path / "hanging").read_text()))
            stage.process.send_signal(signal.SIGINT)
            receipt = stage.receipt(status=130)
    assert is_gone(command)
    first, second = receipt["pairs"]
    assert first["a"]["failures"] == first["a"]["outages"] == []
    assert first["b"]["before"]["exit_status"] == second["b"]["before"]["exit_status"] == 1
    assert first["ratio"] is second["a"] is None
    assert receipt["failures"][0].startswith("Pair 1 of 10, trial B: The before command")
    assert receipt["comparison"]["verdict"] == "NO-GO"
    log = tipoc.root / "logs" / "run.log"
    assert "said: ***" in log.read_text()
    assert not any(b"s3cr3t" in path.read_bytes() for path in (log, *newest_run(tipoc).iterdir()))
