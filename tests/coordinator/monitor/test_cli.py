"""The command, against real listeners that answer with built snapshots."""

import json
import signal
import socket

import pytest
from click.testing import CliRunner

from coordinator.evidence.codec import decode
from coordinator.evidence.snapshot import FleetSnapshot
from coordinator.monitor import watcher
from coordinator.monitor.cli import monitor
from tests.coordinator.monitor.conftest import MONITOR_KEY
from tests.coordinator.monitor.snapshots import answering, scene, stage_on, window
from tests.support.receipts import put_receipt
from tests.support.servers import free_port, wait_until


@pytest.fixture
def root(tmp_path):
    (tmp_path / "attempt-0001/data").mkdir(parents=True)
    (tmp_path / "attempt-0001/manifest.json").touch()
    return tmp_path / "attempt-0001"


@pytest.fixture
def snapshot(tmp_path):
    with scene(tmp_path) as fleet:
        fleet.join("evil\x1b[2J")
        return fleet.snapshot(window=window())


def test_help_and_version(monitors):
    assert "tipoc-monitor --attempt-root runs/" in monitors.run("--help")
    assert monitors.run("--version").startswith("tipoc-monitor 0.")


def refused(*arguments, key=MONITOR_KEY):
    result = CliRunner().invoke(monitor, list(map(str, arguments)), env={"TIPOC_MONITOR_KEY": key})
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


def test_bad_requests_are_refused_with_their_cure(monitors, root):
    assert "name one with --attempt-root" in refused()
    assert "either" in refused("--attempt-root", root, "--connect", "tcp://127.0.0.1:1")
    assert "tcp://HOST:PORT" in refused("--connect", "nowhere")
    assert "TIPOC_MONITOR_KEY is not set" in refused("--connect", "tcp://127.0.0.1:1", key="")
    assert f"such as {root}" in refused("--attempt-root", root.parent)
    assert "holds no attempt" in refused("--attempt-root", root / "typo", "--once")
    assert "No stage is at work" in monitors.run("--attempt-root", root, "--once", status=2)


@pytest.mark.full
def test_a_wrong_key_is_told_from_silence(monitors, snapshot, monkeypatch):
    monkeypatch.setenv("TIPOC_MONITOR_KEY", MONITOR_KEY)
    address = f"tcp://127.0.0.1:{free_port()}"
    monkeypatch.setattr(watcher, "PATIENCE_S", 0.7)
    with answering(address, snapshot):
        wrong = "Check that TIPOC_MONITOR_KEY"
        wait_until(
            lambda: wrong in refused("--connect", address, "--once", key="another key, as long")
        )
        assert json.loads(monitors.run("--connect", address, "--once")) == snapshot
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert "Nothing answers" in refused("--connect", address, "--once")


def test_json_waits_for_a_stage_and_stays_for_the_next(monitors, root, snapshot):
    with monitors.start("--attempt-root", root, "--json") as process:
        assert "Waiting. No stage is at work" in process.stderr.readline()
        for run in ("0001", "0002"):
            with stage_on(root, snapshot | {"run": run}):
                assert any(json.loads(line)["run"] == run for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


@pytest.mark.parametrize("status", ["pass", "fail"])
def test_the_verdict_of_the_stage_that_was_watched_is_told(root, snapshot, status):
    watching = watcher.AttemptWatcher(root)
    with stage_on(root, snapshot):
        assert watching.look() == decode(snapshot, FleetSnapshot)
    assert watching.look().reason.startswith("No stage")
    (root / "runs/0001").mkdir(parents=True)
    put_receipt(root, "runs/0001/receipt.json", status=status)
    assert watching.look().reason.lower().startswith(f"the last run {status}ed.")


def test_a_pipe_gets_plain_lines_and_may_be_closed(monitors, root, snapshot):
    with stage_on(root, snapshot), monitors.start("--attempt-root", root) as process:
        lines = [process.stdout.readline() for _ in range(5)]
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (0, "")
    assert "w3 joined from evil?[2J" in lines[3]
    assert "run 0001: measuring, 12,345 stmt/s, 890 txn/s, p99 23.4 ms" in lines[4]


def test_it_ends_when_its_reader_leaves_between_stages(monitors, root):
    with monitors.start("--attempt-root", root, "--json") as process:
        process.stdout.close()
        assert process.wait(30) == 0
