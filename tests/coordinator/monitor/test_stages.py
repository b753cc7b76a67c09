"""Monitors and scrapes of real stages."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager

import pytest

from coordinator.attempt.folder import runtime_folder
from coordinator.fleet.listeners import monitor_socket
from coordinator.monitor.terminal.overview import PREPARE_STEPS
from shared.db.connections import connect
from shared.db.queries import query
from shared.protocol.caller import Caller
from shared.protocol.messages import View, Watch
from tests.coordinator.monitor.conftest import MONITOR_KEY, Monitors
from tests.coordinator.monitor.snapshots import window
from tests.coordinator.monitor.viewers import scrape, screens
from tests.support.cli import Tipoc
from tests.support.fleets import OPEN_ENDED, running, settings
from tests.support.servers import ROOT, free_port, url_of, wait_until
from tests.system.conftest import SHORT_RUN
from tests.system.survival import HELD_UP_S

UNTIL_FINISHED = settings(pressure__duration=OPEN_ENDED, pressure__rate=100)


@contextmanager
def locked_table(endpoint, table):
    """Holds a stage still at the step that needs the table."""
    with connect(endpoint) as connection:
        query(connection, f"LOCK TABLES {table} WRITE")
        yield


@pytest.fixture(scope="module")
def watched(mariadb, tmp_path_factory):
    """A prepared world, with what monitors printed while its import was held up."""
    endpoint, monitors = mariadb.unused_database(), Monitors()
    scenario = f'{SHORT_RUN}fleet.local_workers = 2\ntarget.url = "{url_of(endpoint)}"'
    tipoc = Tipoc(tmp_path_factory.mktemp("watched"), scenario, {"TIPOC_MONITOR_KEY": MONITOR_KEY})
    tipoc.passes("init")
    tipoc.endpoint = endpoint
    address = f"tcp://127.0.0.1:{free_port()}"
    with ExitStack() as stack:
        remote = stack.enter_context(monitors.start("--connect", address, "--json"))
        with locked_table(endpoint, "sector"):
            listen = settings(fleet__monitor_listen=address)
            stage = stack.enter_context(running(tipoc, "prepare", *listen))
            stage.until(is_importing)
            tipoc.remote = next(filter(is_importing, map(json.loads, remote.stdout)))
            tipoc.local = json.loads(monitors.run("--attempt-root", tipoc.root, "--once"))
        tipoc.receipt = stage.receipt()
    return tipoc


def is_importing(snapshot):
    return any(bar["label"] == "import" for bar in snapshot["progress"])


def test_prepare_is_watched_over_both_sockets(watched):
    for snapshot in (watched.local, watched.remote):
        assert snapshot["stage"] == "prepare"
        assert snapshot["steps"][-1] == {"name": "import", "seconds": None}
        assert snapshot["progress"][0]["total"] == watched.receipt["source"]["bytes"]
        workers = [{key: w[key] for key in ("id", "host", "pid")} for w in snapshot["workers"]]
        assert workers == watched.receipt["workers"]
    assert list(watched.receipt["step_seconds"]) == [x for x in PREPARE_STEPS if x != "after_load"]


@pytest.mark.full
def test_a_run_is_watched_and_scraped_and_waits_for_no_stalled_watcher(watched, monitors):
    address, port = f"tcp://127.0.0.1:{free_port()}", free_port()
    listen = settings(fleet__monitor_listen=address, fleet__metrics_listen=f"127.0.0.1:{port}")
    with ExitStack() as stack:
        local = stack.enter_context(monitors.start("--attempt-root", watched.root, "--json"))
        remote = stack.enter_context(monitors.start("--connect", address, "--json"))
        assert "Waiting" in local.stderr.readline()
        stage = stack.enter_context(running(watched, "run", *listen, *UNTIL_FINISHED))

        stage.until(lambda now: now["window"])
        deaf = Caller(monitor_socket(runtime_folder(watched.root)), None, View)
        stack.enter_context(closing(deaf))
        assert all(deaf.send(Watch(), 10) for _ in range(1500))  # More than its queues hold.
        stack.enter_context(socket.create_connection(("127.0.0.1", port))).send(b"GET /metr")

        for process in (local, remote):
            lines = map(json.loads, process.stdout)
            snapshot = next(x for x in lines if x["window"] and x["window"]["seconds"])
            process.send_signal(signal.SIGSTOP)
            assert (snapshot["stage"], snapshot["run"]) == ("run", "0001")
            assert {"ce_tokens", "trade_ids", "mee_shard"} <= {
                x["kind"] for x in snapshot["leases"]
            }
        stage.until(lambda now: now["window"]["measured"]["trade_status"]["count"])
        values = scrape(f"127.0.0.1:{port}")
        with locked_table(watched.endpoint, "broker"):
            stage.finish()
            over = stage.until(lambda now: (now["window"] or now["last_window"])["overall"])
        receipt = stage.receipt()

    assert values["tipoc_workers live"] == 2
    counted = receipt["transactions"]["trade_status"]["count"]
    assert 0 < values["tipoc_transactions_total trade_status"] <= counted
    assert not [e for e in receipt["leases"]["events"] if e["event"] == "worker_expelled"]
    ended_s = receipt["temporal_closeout"]["phases"]["drain"]
    assert ended_s < receipt["throughput"]["elapsed_seconds"] + HELD_UP_S
    overall = (over["window"] or over["last_window"])["overall"]
    assert overall["statements"] == pytest.approx(receipt["throughput"]["statement_qps"], abs=0.1)
    assert snapshot["window"].keys() == window().keys()
    assert "8 CE on 2 workers" in screens(snapshot)[0]


def test_a_metrics_port_in_use_is_refused_before_work(watched):
    before = sorted(watched.root.glob("runs/*"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        message = watched.refuses("run", *settings(fleet__metrics_listen=address))
    assert f"Cannot serve metrics on {address}" in message
    assert sorted(watched.root.glob("runs/*")) == before


@contextmanager
def terminal(command):
    """A tmux of its own, 80 by 24."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def tmux(*words):
            server = ["tmux", "-u", "-f", os.devnull, "-S", f"{folder}/tmux"]
            return subprocess.check_output([*server, *words], encoding="utf-8")

        tmux("new-session", "-d", "-x", "80", "-y", "24", f"{command}; echo status $?; sleep 600")
        try:
            yield tmux
        finally:
            tmux("kill-server")


@pytest.mark.full
def test_a_workers_death_is_seen_in_a_real_terminal(watched, monitors):
    def until(pattern):
        return wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p")), 90, pattern)

    command = ["env", "NO_COLOR=1", "COLORTERM=truecolor", f"PYTHONPATH={ROOT}", *monitors.program]
    with terminal(shlex.join([*command, "--attempt-root", str(watched.root)])) as tmux:
        until("No stage is at work")
        with running(watched, "run", *UNTIL_FINISHED) as stage:
            until(r"[1-9][\d,]* stmt/s")
            os.kill(int(until(r"w1 +live +\S+ +(\d+)")[1]), signal.SIGKILL)
            until(r"w1 +fenced")
            until("▲ w1 lost")
            until(r"w3 +live")
            tmux("send-keys", "/", "w1", "Enter")
            until("3 found")
            until("w1 expelled: its process ended")
            until("w1 fenced: .*ce_tokens.* written off; . mee_shard freed")
            colours = re.findall(r"[34]8;2;(\d+);(\d+);(\d+)", tmux("capture-pane", "-p", "-e"))
            assert {len(set(colour)) for colour in colours} == {1}, "only greys"
            stage.finish().receipt()
        until("The last run passed")
        tmux("send-keys", "q")
        assert "WORKER" not in until("status 0").string
