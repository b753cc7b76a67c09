"""What list, show and diff make of a run that the guard rejects."""

import json
import shutil
from pathlib import Path

import pytest

from tests.coordinator.guard.evidence import INTERVALS, RECEIPT
from tests.coordinator.results.stored import fixed_runs


@pytest.mark.parametrize("path", ["throughput/statement_qps", "all_transactions/latency_ms/p90"])
def test_an_edited_receipt_is_marked_by_list_and_show_and_refused_by_diff(call, made, path):
    good, edited = fixed_runs(made, 100, 100)
    made.remove("cleanup.json")
    made.set("runs/0002/receipt.json", path, lambda figure: figure + 1)
    field = path.rpartition("/")[2]
    rows = json.loads(call("list", "--json").stdout)
    assert [x["status"] for x in rows] == ["pass", "rejected"]
    assert field in rows[1]["finding"]
    assert " rejected " in call("list").stdout.splitlines()[2]
    shown = call("show", edited).stdout
    assert ("The guard rejects this run" in shown, "The run passed" in shown) == (True, False)
    assert "no report was drawn" in call("show", edited, "--html", "x.html", status=2).stderr
    assert not Path("x.html").exists()
    assert "The run passed." in call("show", good).stdout
    said = call("diff", "-a", good, "-b", edited, status=2).stderr
    assert f"The guard rejects {edited}" in said
    assert field in said


@pytest.mark.parametrize(
    ("name", "path", "value", "said"),
    [
        (RECEIPT, "ended_at", "later", "not the file that cleanup.json sealed"),
        (INTERVALS, "0/workers", 9, "intervals.csv is not the file"),
        ("prepare.json", "ended_at", "later", "prepare.json is not the file"),
    ],
)
def test_show_follows_the_chain(call, released, name, path, value, said):
    released.set(name, path, value)
    assert said in " ".join(call("show", released.root / "runs/0001").stdout.split())


def test_list_checks_the_first_releases_rate_against_its_count(call, released):
    released.set(RECEIPT, "throughput/statement_qps", 99999)
    assert json.loads(call("list", "--json").stdout)[0]["status"] == "rejected"


def test_a_run_without_its_attempt_is_listed_and_not_compared(call, made):
    first, second = fixed_runs(made, 100, 100)
    shutil.copytree(second, "elsewhere/copy")
    assert json.loads(call("list", "elsewhere", "--json").stdout)[0]["status"] == "pass"
    said = call("diff", "-a", first, "-b", "elsewhere/copy", status=2).stderr
    assert "not in its attempt's folder" in said
