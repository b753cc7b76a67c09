"""Workers meet real faults in mid-run."""

import os
import re
import signal
import sys
from datetime import datetime, timedelta

import psutil
import pytest

from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.guard.evidence import assert_valid
from tests.support.fleets import lent_machine, running, settings
from tests.support.marks import on_each_family
from tests.support.servers import free_port, wait_until
from tests.system.survival import (
    HELD_UP_S,
    TTL_S,
    events,
    fleet_changes,
    is_exact,
    mid_run,
    moved_at_s,
    shards_of,
    survived,
    until_worker_works,
    workers,
)

pytestmark = pytest.mark.full


@on_each_family("prepared")
def test_a_killed_worker_is_fenced_written_off_and_restarted(prepared):
    with mid_run(prepared) as (stage, before):
        os.kill(before["workers"][0]["pid"], signal.SIGKILL)
        until_worker_works(stage, "w3")
        receipt = survived(stage)
    assert receipt["leases"]["lost_workers"] == ["w1"]
    assert {x["kind"] for x in events(receipt, "lease_written_off")} >= {"ce_tokens", "trade_ids"}
    moved_s = moved_at_s(receipt, shards_of(before, "w1")) - before["at_s"]
    assert moved_s < receipt["leases"]["ttl_seconds"] - 1, "its leases were not waited out"
    assert [event["worker"] for event in events(receipt, "worker_joined")] == ["w3"]
    orders = receipt["temporal_closeout"]["facts"]["orders_committed"]
    assert orders["low"] <= receipt["temporal_closeout"]["history"]["trades"] <= orders["high"]
    assert receipt["temporal_closeout"]["facts"]["orders_swept"]["low"] > 0


@on_each_family("prepared")
def test_a_frozen_worker_loses_its_leases_and_joins_afresh_when_it_wakes(prepared):
    with mid_run(prepared, fleet__lease_ttl=TTL_S) as (stage, before):
        worker = psutil.Process(before["workers"][0]["pid"])
        worker.suspend()
        try:
            stage.until(lambda now: len(shards_of(now, "w2")) == 8, "the shards to move")
        finally:
            worker.resume()
        until_worker_works(stage, "w3")
        receipt = survived(stage)
    assert moved_at_s(receipt, shards_of(before, "w1")) - before["at_s"] < TTL_S + HELD_UP_S
    assert "silent" in events(receipt, "worker_expelled")[0]["reason"]
    first, again = workers(receipt)["w1"], workers(receipt)["w3"]
    assert first["pid"] == again["pid"]
    assert again["tokens"] > 0


def test_a_terminated_worker_hands_everything_back(prepared):
    with mid_run(prepared) as (stage, before):
        os.kill(before["workers"][0]["pid"], signal.SIGTERM)
        stage.until(lambda now: now["workers"][0]["state"] != "live", "w1 to leave")
        receipt = survived(stage)
    assert [event["worker"] for event in events(receipt, "worker_left")] == ["w1"]
    assert not events(receipt, "lease_written_off")
    assert is_exact(receipt)
    assert workers(receipt)["w2"]["customer_sessions"] == 8


def test_a_late_joiner_is_given_sessions_and_shards(prepared, tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    fleet = {"fleet__listen": address, "fleet__local_workers": 1, "fleet__expect_workers": 1}
    with (
        mid_run(prepared, **fleet) as (stage, _),
        lent_machine(address, tmp_path / "log"),
    ):
        stage.until(lambda now: len(shards_of(now, "w2")) == 4, "shards for the joiner")
        until_worker_works(stage, "w2")
        receipt = survived(stage)
    assert [worker["customer_sessions"] for worker in receipt["workers"]] == [4, 4]
    assert receipt["workers"][1]["tokens"] > 0
    assert is_exact(receipt)


@pytest.mark.skipif(sys.platform != "linux", reason="datefudge is for Linux.")
@pytest.mark.usefixtures("default_fleet")
def test_wall_clocks_four_minutes_off_reach_no_row_and_no_lease(prepared, tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    fleet = settings(fleet__listen=address, fleet__expect_workers=2, fleet__lease_ttl=TTL_S)
    fleet += settings(pressure__duration=TTL_S + 2, pressure__rate=200)
    began = datetime.now()
    with (
        lent_machine(address, tmp_path / "fast", prefix=["datefudge", "240 seconds"]),
        lent_machine(address, tmp_path / "slow", prefix=["datefudge", "240 seconds ago"]),
        running(prepared, "run", *fleet) as stage,
    ):
        receipt = survived(stage)
    for log, off_s in (("fast", 240), ("slow", -240)):
        stamp = re.search(r"^(.+),\d+ worker \d+: Joined", (tmp_path / log).read_text(), re.M)[1]
        joined = datetime.fromisoformat(stamp) - timedelta(seconds=off_s)
        assert began - timedelta(seconds=2) <= joined <= datetime.now() + timedelta(seconds=2)
    assert fleet_changes(receipt) == []
    assert is_exact(receipt)
    assert all(worker["tokens"] for worker in receipt["workers"])
    closeout = receipt["temporal_closeout"]
    origin = datetime(1970, 1, 1) + timedelta(milliseconds=closeout["origin_ms"])
    with connect(prepared.endpoint) as connection:
        stamps = "SELECT MIN(th_dts), MAX(th_dts) FROM trade_history WHERE th_t_id >= %s"
        [(first, last)] = query(connection, stamps, [receipt["leases"]["first_trade_id"]])
    assert origin <= first < last < origin + timedelta(seconds=closeout["phases"]["finish"] + 1)


def test_a_worker_that_waits_on_locks_keeps_its_leases(prepared):
    with (
        mid_run(prepared, fleet__lease_ttl=TTL_S) as (stage, _),
        connect(prepared.endpoint) as blocker,
    ):
        query(blocker, "BEGIN")
        query(blocker, "SELECT b_id FROM broker FOR UPDATE")
        stage.until(lambda now: now["window"]["mee"]["holding_back"], "the backlog to hold tokens")
        stage.for_seconds(TTL_S + 2)
        query(blocker, "ROLLBACK")
        receipt = survived(stage)
    assert fleet_changes(receipt) == []
    assert all(worker["held_back_share"] > 0.1 for worker in receipt["workers"])
    assert not receipt["driver"]["saturated"] or "leases" not in receipt["driver"]["reasons"][0]


def test_workers_stop_sending_sql_when_the_coordinator_falls_silent(prepared):
    def sessions():
        with connect(prepared.endpoint, select_database=False) as connection:
            listed = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = %s"
            return query(connection, listed, [prepared.endpoint.database])[0][0]

    with mid_run(prepared, fleet__lease_ttl=TTL_S) as (stage, _):
        assert sessions() >= 14
        stage.process.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: sessions() == 0, TTL_S + HELD_UP_S, "the workers to hang up")
        finally:
            stage.process.send_signal(signal.SIGCONT)
        until_worker_works(stage, "w3")
        receipt = survived(stage)
    assert sorted(receipt["leases"]["lost_workers"]) == ["w1", "w2"]


@pytest.mark.parametrize("pace", [{}, {"pressure__rate": 200}], ids=["closed", "open"])
def test_a_worker_that_hears_of_the_finish_too_late_spoils_no_evidence(prepared, pace):
    with mid_run(prepared, **pace) as (stage, before):
        worker = psutil.Process(before["workers"][0]["pid"])
        worker.suspend()
        try:
            stage.finish().until(lambda now: now["window"]["phase"] == "drain", "the window's end")
        finally:
            worker.resume()
        stage.receipt()
    assert assert_valid(prepared.root).runs[-1].outcome == "passed"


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
