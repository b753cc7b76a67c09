"""Real processes meet real faults in mid-run. The audit is what shows that nothing was doubled."""

import csv
import os
import signal
from contextlib import contextmanager

import psutil
import pytest

from shared.database import connect, query
from tests.support.fleets import journal_of, lent_machine, newest_run, running, settings
from tests.support.servers import SqlServer, free_port, wait_until
from tests.system.conftest import prepared_on

TTL_S = 3
DURATION_S = 12
full = pytest.mark.full


@contextmanager
def mid_run(tipoc, **more):
    values = {"pressure__duration": DURATION_S, "fleet__local_workers": 2} | more
    with running(tipoc, "run", *settings(**values)) as stage:
        yield stage, stage.until_second(2)


def survived(stage, duration_s=DURATION_S):
    """The receipt of a run that ended on time, passed its audit and left no order open."""
    receipt = stage.receipt()
    closeout = receipt["temporal_closeout"]
    assert closeout["phases"]["drain"] == pytest.approx(duration_s, abs=1)
    assert closeout["submitted_after_drain"] == 0
    assert receipt["audit"]
    with connect(stage.tipoc.endpoint) as connection:
        assert not query(connection, "SELECT t_id FROM trade WHERE t_st_id IN ('PNDG', 'SBMT')")
    return receipt


def events(receipt, name):
    return [event for event in receipt["leases"]["events"] if event["event"] == name]


def shards_of(snapshot, worker):
    leases = snapshot["leases"]
    return {x["start"] for x in leases if x["kind"] == "mee_shard" and x["holder"] == worker}


def moved_at_s(receipt, shards):
    """When the last of these shards had a new owner, on the journal's time line."""
    grants = events(receipt, "lease_granted")
    return max(next(x["at_s"] for x in grants if x["start"] == shard) for shard in shards)


def intervals(tipoc):
    with (newest_run(tipoc) / "intervals.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_killed_worker_is_fenced_written_off_and_restarted(prepared):
    with mid_run(prepared) as (stage, before):
        os.kill(before["workers"][0]["pid"], signal.SIGKILL)
        receipt = survived(stage)
    assert receipt["leases"]["lost_workers"] == ["w1"]
    assert {x["kind"] for x in events(receipt, "lease_written_off")} >= {"ce_tokens", "trade_ids"}
    assert moved_at_s(receipt, shards_of(before, "w1")) - before["at_s"] < TTL_S + 2
    assert [event["worker"] for event in events(receipt, "worker_joined")] == ["w3"]
    orders = receipt["temporal_closeout"]["facts"]["orders_committed"]
    assert orders["low"] <= receipt["temporal_closeout"]["history"]["trades"] <= orders["high"]
    assert receipt["temporal_closeout"]["facts"]["orders_swept"]["low"] > 0


@full
def test_a_frozen_worker_loses_its_leases_and_joins_afresh_when_it_wakes(prepared):
    with mid_run(prepared, pressure__duration=15) as (stage, before):
        worker = psutil.Process(before["workers"][0]["pid"])
        worker.suspend()
        try:
            stage.until(lambda now: len(shards_of(now, "w2")) == 8, "the shards to move")
        finally:
            worker.resume()
        receipt = survived(stage, 15)
    assert moved_at_s(receipt, shards_of(before, "w1")) - before["at_s"] < TTL_S + 2
    assert "silent" in events(receipt, "worker_expelled")[0]["reason"]
    first, _, again = receipt["workers"]
    assert first["pid"] == again["pid"]
    assert again["tokens"] > 0


@full
def test_a_terminated_worker_hands_everything_back(prepared):
    with mid_run(prepared, pressure__duration=6) as (stage, before):
        os.kill(before["workers"][0]["pid"], signal.SIGTERM)
        receipt = survived(stage, 6)
    assert [event["worker"] for event in events(receipt, "worker_left")] == ["w1"]
    assert not events(receipt, "lease_written_off")
    assert all(x["low"] == x["high"] for x in receipt["temporal_closeout"]["facts"].values())
    assert receipt["workers"][1]["customer_sessions"] == 8


@full
def test_a_late_joiner_is_given_sessions_and_shards(prepared, tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    fleet = {"fleet__listen": address, "fleet__local_workers": 1, "fleet__expect_workers": 1}
    with mid_run(prepared, **fleet) as (stage, _), lent_machine(address, tmp_path / "log"):
        stage.until(lambda now: len(shards_of(now, "w2")) == 4, "shards for the joiner")
        receipt = survived(stage)
    assert [worker["customer_sessions"] for worker in receipt["workers"]] == [4, 4]
    assert receipt["workers"][1]["tokens"] > 0
    assert all(x["low"] == x["high"] for x in receipt["temporal_closeout"]["facts"].values())


@full
def test_a_worker_that_waits_on_locks_keeps_its_leases(prepared):
    with mid_run(prepared) as (stage, _), connect(prepared.endpoint) as blocker:
        query(blocker, "BEGIN")
        query(blocker, "SELECT b_id FROM broker FOR UPDATE")
        stage.until(lambda now: now["window"]["mee"]["holding_back"], "the backlog to hold tokens")
        stage.until_second(4 + 2 * TTL_S)
        query(blocker, "ROLLBACK")
        receipt = survived(stage)
    assert receipt["leases"]["events"] == []
    assert all(worker["held_back_share"] > 0.1 for worker in receipt["workers"])
    assert not receipt["driver"]["saturated"] or "leases" not in receipt["driver"]["reasons"][0]


@full
def test_workers_stop_sending_sql_when_the_coordinator_falls_silent(prepared):
    def sessions():
        with connect(prepared.endpoint, select_database=False) as connection:
            listed = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = %s"
            return query(connection, listed, [prepared.endpoint.database])[0][0]

    with mid_run(prepared, pressure__duration=15) as (stage, _):
        assert sessions() >= 14
        stage.process.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: sessions() == 0, TTL_S + 2, "the workers to hang up")
        finally:
            stage.process.send_signal(signal.SIGCONT)
        receipt = survived(stage, 15)
    assert receipt["leases"]["lost_workers"] == ["w1", "w2"]
    assert int(intervals(prepared)[-1]["statements"]) > 0


@full
def test_a_database_restart_is_an_outage_inside_the_window(tmp_path):
    durable = ["--innodb-flush-log-at-trx-commit=1"]
    with SqlServer(tmp_path / "server", options=durable) as server:
        tipoc = prepared_on(tmp_path, server.unused_database())
        with mid_run(tipoc, pressure__duration=20) as (stage, _):
            server.kill()
            stage.until_second(5)
            server.start()
            receipt = survived(stage, 20)
    [outage] = receipt["outages"]
    assert outage["recovery_seconds"] > 2
    assert receipt["leases"]["events"] == []
    assert receipt["throughput"]["elapsed_seconds"] == 20
    rows = intervals(tipoc)
    assert (rows[4]["outage"], rows[4]["statements"]) == ("1", "0")
    assert rows[-1]["outage"] == "0"
    assert int(rows[-1]["statements"]) > 0
    assert [e["event"] for e in journal_of(newest_run(tipoc))].count("outage_ended") == 1


@full
def test_restarts_of_a_local_worker_are_bounded(prepared):
    def live(snapshot):
        return [worker for worker in snapshot["workers"] if worker["state"] == "live"]

    with running(
        prepared, "run", *settings(pressure__duration=60, fleet__local_workers=1)
    ) as stage:
        for name in ("w1", "w2", "w3", "w4"):
            now = stage.until(lambda now, name=name: [w["id"] for w in live(now)] == [name], name)
            os.kill(live(now)[0]["pid"], signal.SIGKILL)
        receipt = stage.receipt(status=1)
    assert "restarts are used up" in receipt["failures"][0]
