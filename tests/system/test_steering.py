"""tipoc-monitor --send, on real runs."""

import csv
import errno
import os
import socket
import stat

import pytest

from coordinator.attempt.folder import runtime_folder
from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.guard.evidence import Evidence, assert_valid, failed
from tests.coordinator.report.runs import MARKUP, Page
from tests.support.fleets import journal_of, newest_run, running, settings
from tests.support.servers import wait_until
from tests.system.conftest import prepared_on

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def world(mariadb, tmp_path_factory):
    """Its scenario gives no duration."""
    tipoc = prepared_on(tmp_path_factory.mktemp("steered"), mariadb.unused_database())
    tipoc.scenario.write_text(tipoc.scenario.read_text().replace("pressure.duration = 2", ""))
    return tipoc


def send(tipoc, command, status=0):
    result = tipoc.tool("monitor", "--attempt-root", tipoc.root, "--send", command)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def sessions(connection, tipoc):
    """With any that the coordinator has open for a moment."""
    listed = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = %s AND id <> %s"
    return query(connection, listed, [tipoc.endpoint.database, connection.thread_id()])[0][0]


def codes(receipt):
    return {each["code"] for each in receipt["findings"]}


def rejection_after(tipoc, copy, forge):
    forged = Evidence(copy, tipoc.root)
    with forged.editing(f"runs/{newest_run(tipoc).name}/receipt.json") as receipt:
        forge(receipt)
    return " ".join(failed(forged.reseal().judge()).values())


def test_a_manual_run_grows_pauses_and_finishes(world, tmp_path):
    manual = settings(pressure__mode="manual", pressure__concurrency=2, fleet__local_workers=1)
    with running(world, "run", *manual) as run, connect(world.endpoint) as outside:
        run.until_second(1)
        assert stat.S_IMODE(runtime_folder(world.root).stat().st_mode) == 0o700
        # Customers, market and maintenance.
        wait_until(lambda: sessions(outside, world) == 2 + 2 + 1)
        assert "no rate to change" in send(world, "rate=50", 2)
        assert "no room for 5,000 sessions" in send(world, "sessions=5000", 2)
        assert send(world, "sessions=16") == "Pressure: 16 sessions.\n"
        wait_until(lambda: sessions(outside, world) == 16 + 8 + 1)
        send(world, "pause")
        newest = "SELECT MAX(t_id), COUNT(*) FROM trade"
        run.until_a_second(lambda x: not x["in_flight"], "the pause")
        trades, idle_in = query(outside, newest), int(run.second()) + 1
        run.for_seconds(3)
        assert query(outside, newest) == trades
        wait_until(lambda: sessions(outside, world) == 16 + 8 + 1)
        send(world, "resume")
        wait_until(lambda: query(outside, newest) != trades)
        send(world, "sessions=4")
        wait_until(lambda: sessions(outside, world) == 4 + 2 + 1)
        send(world, f"mark={MARKUP[:80]}")
        send(world, "finish")
        receipt = run.receipt()
    stretches = receipt["stretches"]
    pressures = [(each["concurrency"], each["paused"]) for each in stretches]
    assert pressures == [(2, False), (16, False), (16, True), (16, False), (4, False), (4, False)]
    assert (receipt["partial"], "partial" in codes(receipt)) == (False, False)
    assert not [x for x in receipt["stalls"] if 0 <= idle_in - x["second"] < x["seconds"]]
    assert sum(x["seconds"] for x in stretches) == receipt["throughput"]["elapsed_seconds"]
    folder = newest_run(world)
    rows = list(csv.DictReader((folder / "intervals.csv").read_text().splitlines()))
    assert rows[idle_in]["trade_status"] == "0"
    assert [each["event"] for each in journal_of(folder)].count("pressure_changed") == 4
    assert assert_valid(world.root).runs[-1].outcome == "passed"
    page = Page(folder / "report.html")
    assert "paused" in page.says("stretches")
    assert f"Mark: {MARKUP[:80]}" in page.says("timeline")
    assert "<script" not in page.html

    def flatter(forged):
        forged["stretches"][1]["statement_qps"] *= 2

    def hide_the_pause(forged):
        del forged["stretches"][2]

    assert "statement_qps" in rejection_after(world, tmp_path / "a", flatter)
    assert "number of stretches" in rejection_after(world, tmp_path / "b", hide_the_pause)


def test_a_rate_is_changed_and_a_pause_offers_nothing(world):
    with running(world, "run", *settings(pressure__mode="manual", pressure__rate=20)) as run:
        run.until_second(1)
        for command in ("pause", "rate=60", "resume"):
            send(world, command)
        run.for_seconds(4)
        send(world, "finish")
        receipt = run.receipt()
    first, *paused, last = receipt["stretches"]
    assert (first["rate"], last["rate"], {x["paused"] for x in paused}) == (20, 60, {True})
    loop = receipt["open_loop"]
    assert loop["offered"] == 20 * first["seconds"] + 60 * last["seconds"]
    # A worker that hears late of a change goes on as before meanwhile.
    assert -60 * 3 < loop["completed"] + loop["dropped"] - loop["offered"] < 20 * 3
    assert_valid(world.root)


def test_a_fixed_run_that_finishes_early_is_audited_partial_and_still_held_to_its_minimum(
    world, tmp_path
):
    long = settings(pressure__duration="12h", pressure__rate=50, pressure__min_statement_qps=1e9)
    with running(world, "run", *long) as run:
        run.until_second(11)
        assert "takes only mark=TEXT and finish" in send(world, "pause", 2)
        send(world, "finish")
        receipt = run.receipt(1)
    assert (receipt["partial"], receipt["stretches"]) == (True, [])
    assert {"partial", "too_slow"} <= codes(receipt)
    assert {check["passed"] for check in receipt["audit"]} == {True}
    assert "10 s of 12 h" in run.stderr
    assert "the database grows by about" in run.stderr
    assert assert_valid(world.root).runs[-1].outcome == "too_slow"
    whole = rejection_after(world, tmp_path / "a", lambda forged: forged.update(partial=False))
    assert "pressure.duration" in whole
    assert "No stage is at work" in send(world, "finish", 2)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can become another user.")
def test_another_user_cannot_reach_the_socket(world):
    with running(world, "run", *settings(pressure__mode="manual", pressure__rate=5)) as run:
        run.until_second(0)
        path = str(runtime_folder(world.root) / "steer")
        with socket.socket(socket.AF_UNIX) as other:
            os.seteuid(4321)
            try:
                refused = other.connect_ex(path)
            finally:
                os.seteuid(0)
        assert refused == errno.EACCES
        send(world, "finish")
        run.receipt()
