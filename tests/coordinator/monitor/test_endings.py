"""Which verdict the monitor shows between stages, and which attempt it follows."""

import os
from pathlib import Path

import pytest

from coordinator.evidence.files import read_json
from coordinator.monitor.watcher import AttemptWatcher
from coordinator.monitor.web.page import Page
from coordinator.monitor.web.status import status_of
from tests.coordinator.guard.evidence import RECEIPT, Evidence, with_failure
from tests.coordinator.monitor.snapshots import scene, stage_on, window
from tests.coordinator.monitor.viewers import seen, text_of


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def attempt(path):
    made = Evidence(Path("runs") / path)
    (made.root / "data").mkdir()
    return made


def watched_to_its_end(watcher, made, tmp_path, stage="run", **fields):
    """The sightings of a stage, and of the time after it."""
    attempt_id = made.read("manifest.json")["attempt_id"]
    with scene(tmp_path, stage=stage) as fleet:
        snapshot = fleet.snapshot(attempt_id=attempt_id, **fields)
    with stage_on(made.root, snapshot):
        for _ in range(20):
            if not hasattr(first := watcher.look(), "reason"):
                break
    return first, watcher.look()


def test_a_verdict_has_its_qualifier_its_name_and_its_date(tmp_path):
    made = attempt("trial/attempt-0001")
    with made.editing(RECEIPT) as receipt:
        receipt |= {"stalls": [{"second": 1, "seconds": 15}], "name": "trial"}
        receipt["ended_at"] = "2025-03-04T05:06:07+00:00"
    watcher = AttemptWatcher(made.root)
    assert status_of(seen(watcher.look())).heading == "Waiting for a stage"
    during, after = watched_to_its_end(watcher, made, tmp_path, window=window())
    dateline = "Run 0001 of trial, in attempt-0001, ended at 2025-03-04 05:06:07 UTC."
    assert f"The run stage passed, with a stall of 15 s {dateline}" in text_of(during, after)
    assert "12,345" in text_of(during, after)
    assert after.reason.startswith(f"The last run passed, with a stall of 15 s. {dateline}")


@pytest.mark.parametrize("second", ["trial/attempt-0002", "other/attempt-0001"])
def test_the_newest_attempt_is_followed_even_if_its_run_was_never_seen(tmp_path, second):
    first = attempt("trial/attempt-0001")
    watcher = AttemptWatcher(first.root, follows_newest=True)
    history = seen(*watched_to_its_end(watcher, first, tmp_path, window=window()))
    assert status_of(history).tone == "pass"
    os.utime(first.root / "data", (1, 1))
    with attempt(second).editing(RECEIPT) as receipt:
        receipt |= with_failure("It broke.") | {"attempt_id": "another"}
    history.take(watcher.look())
    status = status_of(history)
    assert (status.tone, status.news) == ("fail", "It broke.")
    assert f"in {Path(second).name}," in status.text
    assert "12,345" not in Page().draw(history)


def test_a_named_attempt_is_kept_but_no_longer_green_once_a_newer_one_exists(tmp_path):
    first = attempt("trial/attempt-0001")
    watcher = AttemptWatcher(first.root)
    history = seen(*watched_to_its_end(watcher, first, tmp_path))
    attempt("trial/attempt-0002")
    history.take(watcher.look())
    status = status_of(history)
    assert status.tone == "undecided"
    assert "in attempt-0001" in status.text
    assert "To follow attempt-0002" in status.text


@pytest.mark.parametrize("passed", [True, False])
def test_an_ended_prepare_has_no_step_under_way(tmp_path, passed):
    made = attempt("trial/attempt-0001")
    made.remove("runs/0001")
    if not passed:
        with made.editing("prepare.json") as receipt:
            receipt |= with_failure("It broke.")
    steps = [{"name": "generate", "seconds": 4}, {"name": "import", "seconds": None}]
    during, after = watched_to_its_end(
        AttemptWatcher(made.root), made, tmp_path, "prepare", steps=steps
    )
    assert "Import under way" in text_of(during)
    text = text_of(during, after)
    assert "under way" not in text
    if passed:
        last = [*read_json(made.root / "prepare.json")["step_seconds"]][-1]
        assert f"{last.capitalize()} 0:0" in text
    else:
        assert "Import last seen" in text
