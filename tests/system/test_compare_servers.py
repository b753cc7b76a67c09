"""tipoc-compare, on a server and its twin behind a delaying proxy."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from coordinator.evidence.files import sha256_of
from coordinator.guard.together import judge_comparison_folder
from tests.coordinator.guard.evidence import assert_valid
from tests.coordinator.report.runs import MARKUP, Page
from tests.support.cli import Tipoc
from tests.support.fleets import settings
from tests.support.next_line import assert_next_parses
from tests.support.proxy import Proxy
from tests.support.schema import schema_problem
from tests.support.servers import url_of, wait_until

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

SHORT = settings(pressure__warmup=0, pressure__duration=1, pressure__concurrency=2)


class Twins:
    def __init__(self, folder, server, proxy):
        def side(name, endpoint, more=""):
            text = f'size = "10M"\nfleet.local_workers = 1\ntarget.url = "{url_of(endpoint)}"\n'
            return Tipoc(folder, text + more, name=name)

        self.folder, self.proxy = folder, proxy
        self.near = side("near", server.unused_database(), f"label = '{MARKUP}'")
        # By default, the plain transport sends text, and the tuned one prepares.
        self.far = side("far", proxy.endpoint, 'pressure.transport = "plain"')

    def start(self, *arguments):
        words = [sys.executable, "-m", "coordinator.compare.cli", "near.toml", "far.toml", "--json"]
        return subprocess.Popen(
            [*words, *SHORT, *arguments],
            cwd=self.folder,
            env=os.environ | self.near.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )


def ended(process, status):
    stdout, stderr = process.communicate()
    assert (process.returncode, "Traceback" in stderr) == (status, False), stderr
    return json.loads(stdout), stderr


@pytest.fixture(scope="module")
def twins(mariadb, tmp_path_factory):
    with Proxy(mariadb.unused_database()) as proxy:
        twins = Twins(tmp_path_factory.mktemp("twins"), mariadb, proxy)
        for stage in ("init", "prepare", "run"):  # So that its requests are a stream ahead.
            twins.near.passes(stage, *SHORT)
        twins.far.passes("init")
        twins.far.passes("prepare")
        twins.said = None  # By a comparison that has passed.
        yield twins
        if twins.said:
            assert twins.near.paste_next(twins.said).count("cleanup passed") == 2


def judged(twins, folder):
    """The outcome that the guard works out from the trials, in which it must find no fault."""
    judgement = judge_comparison_folder(twins.folder / folder)
    assert judgement.objection is None
    return next(iter(judgement.comparisons.values())).outcome


def test_the_delayed_twin_is_the_slower_on_the_same_requests(twins):
    twins.proxy.piece_size = lambda: time.sleep(0.008) or 2**16
    try:
        process = twins.start("--out", "whole", *settings(pressure__max_p99="0.001ms"))
        result, twins.said = ended(process, 0)
    finally:
        twins.proxy.piece_size = None
    assert_next_parses(twins.said, twins.folder)
    assert schema_problem(result, "comparison") is None
    comparison, pairs = result["comparison"], result["pairs"]
    assert (comparison["outcome"], comparison["verdict"]) == ("a_faster", "NO-GO")
    assert [pair["order"] for pair in pairs] == ["AB", "BA"] * 5
    tokens = [{pair[side]["leases"]["first_token"] for side in "ab"} for pair in pairs]
    assert [len(each) for each in tokens] == [1] * 10
    trials = [pair[side] for pair in pairs for side in "ab"]
    assert {(x["restored"], x["topology"]["statement_form"]) for x in trials} == {(False, "text")}
    assert [run["pair"] for run in result["runs"]][:4] == [None, None, 1, 1]
    for run in result["runs"]:
        assert sha256_of(Path(run["run"], "receipt.json")) == run["receipt_sha256"]
    codes = {each["code"] for each in result["findings"]}
    assert {"text_statements", "pressure_differs", "history_differs", "latency_limit"} <= codes
    assert [each["name"] for each in result["differing_conditions"]] == ["pressure.transport"]
    assert "not_known_alike" not in codes
    for side in (twins.near, twins.far):
        assert assert_valid(side.root).runs[-1].outcome == "too_slow"
        assert not (side.root / "cleanup.json").exists()
    page = Page(twins.folder / "whole/report.html")
    assert page.says("verdict").startswith("near is faster")
    assert "Trade-Order" in page.says("pairs")
    assert "near far round trips" in page.says("causes")
    assert "trade_status." in page.says("causes")
    assert MARKUP in page.text
    assert "<script" not in page.html
    assert judged(twins, "whole") == "a_faster"
    refused = twins.start("--out", "whole")
    assert "already holds a comparison" in refused.communicate()[1]


def test_ctrl_c_keeps_the_pairs_so_far(twins):
    chosen = settings(pressure__transport="plain", pressure__index_hints="false")
    process = twins.start("--out", "cut", "--restore", *chosen)
    path = twins.folder / "cut/comparison.json"
    wait_until(lambda: path.exists() and json.loads(path.read_text())["pairs"], 200, "a pair")
    process.send_signal(signal.SIGINT)
    result, said = ended(process, 130)
    first, comparison = result["pairs"][0], result["comparison"]
    assert (result["status"], comparison["outcome"]) == ("interrupted", "too_few")
    assert comparison["interval"] is None
    assert first["a"]["restored"] is first["b"]["restored"] is True
    assert "run the command again" in said
    assert judged(twins, "cut") == "too_few"
    page = Page(path.with_name("report.html"))
    assert page.says("verdict").startswith("Interrupted")
    for name in ("near", "far"):
        departure = f"{name} is not the standard workload. The SQL has no index"
        assert departure in said
        assert departure in " ".join(page.text.split())


def test_a_server_that_dies_in_a_trial_is_named_at_once(twins):
    earlier = set(twins.far.root.glob("runs/*/events.jsonl"))

    def is_under_pressure():
        journals = set(twins.far.root.glob("runs/*/events.jsonl")) - earlier
        return any('"pressure"' in each.read_text() for each in journals)

    process = twins.start("--out", "died", "--restore", *settings(pressure__duration=4))
    wait_until(is_under_pressure, 200, "the far side's trial")
    twins.proxy.stop()
    try:
        told = (line for line in process.stderr if line.startswith("Pair 1 of 10, far: "))
        assert any(f"outage: {twins.proxy.endpoint.address} is unreach" in line for line in told)
        assert any("so far" in line and "is still down" in line for line in told)
    finally:
        twins.proxy.start()
        process.send_signal(signal.SIGINT)
    ended(process, 130)
    assert judged(twins, "died") == "too_few"


def test_a_server_that_is_down_is_named_and_the_other_sides_trial_is_kept(twins):
    twins.proxy.stop()
    try:
        result, _ = ended(twins.start("--restore"), 1)
    finally:
        twins.proxy.start()
    assert result["failures"][0].startswith("Pair 1 of 10, far failed. Cannot connect")
    assert [(bool(pair["a"]), pair["b"]) for pair in result["pairs"]] == [(True, None)]
    assert (twins.folder / "runs/comparisons/0001/report.html").exists()
    assert judged(twins, "runs/comparisons/0001") == "too_few"
