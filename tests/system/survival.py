"""What every run that meets a fault must still show, checked beside the run's own audit."""

import csv
import sys
from contextlib import contextmanager
from itertools import pairwise

from shared.db.connections import connect
from shared.db.queries import query
from tests.support.findings import codes as codes
from tests.support.fleets import OPEN_ENDED, journal_of, newest_run, running, settings

TTL_S = 5  # For a test that waits for a lease to lapse. Any shorter, one might lapse by chance.
HELD_UP_S = 4  # A busy machine may keep any process waiting for nearly so long.
_SETTLEMENTS = """
    SELECT (SELECT COUNT(*) FROM trade WHERE t_st_id = 'CMPT'),
           (SELECT COUNT(*) FROM settlement), (SELECT SUM(b_num_trades) FROM broker)"""


@contextmanager
def mid_run(tipoc, **more):
    """Its window lasts until `survived` or the test ends it."""
    values = {"pressure__duration": OPEN_ENDED, "fleet__local_workers": 2} | more
    with running(tipoc, "run", *settings(**values)) as stage:
        yield stage, stage.until_second(2)


def survived(stage):
    """The receipt of a run that ended on time, passed its audit, and doubled and left nothing."""
    receipt = (stage.finish() if stage.is_open_ended else stage).receipt()
    closeout, journal = receipt["temporal_closeout"], journal_of(newest_run(stage.tipoc))
    [planned_s] = [entry["duration_s"] for entry in journal if entry["event"] == "window_opened"]
    shortened = (x["duration_s"] for x in journal if x["event"] == "window_shortened")
    duration_s = next(shortened, planned_s)
    assert duration_s <= closeout["phases"]["drain"] < duration_s + HELD_UP_S
    assert receipt["throughput"]["elapsed_seconds"] == duration_s
    assert closeout["submitted_after_drain"] == 0
    assert {check["passed"] for check in receipt["audit"]} == {True}

    # An id that was used twice would also meet the primary key, and be blocked.
    grants = [entry for entry in journal if entry["event"] == "lease_granted"]
    ids = sorted((x["start"], x["stop"]) for x in grants if x["kind"] == "trade_ids")
    assert all(stop <= start for (_, stop), (start, _) in pairwise(ids))
    assert receipt["outcomes"]["blocked"] == 0

    with connect(stage.tipoc.endpoint) as connection:
        assert not query(connection, "SELECT t_id FROM trade WHERE t_st_id IN ('PNDG', 'SBMT')")
        assert not query(connection, "SELECT tr_t_id FROM trade_request")
        [(completed, settled, credited)] = query(connection, _SETTLEMENTS)
    assert completed == settled == credited
    return receipt


def is_exact(receipt):
    return all(x["low"] == x["high"] for x in receipt["temporal_closeout"]["facts"].values())


def workers(receipt):
    return {worker["id"]: worker for worker in receipt["workers"]}


def events(receipt, name):
    return [event for event in receipt["leases"]["events"] if event["event"] == name]


def fleet_changes(receipt):
    """Shards may move without any, from a worker that a busy machine makes seem distant."""
    others = "lease_granted", "window_shortened"
    return [x for x in receipt["leases"]["events"] if x["event"] not in others]


def until_worker_works(stage, worker):
    def has_a_latency(now):
        return now["window"]["workers"].get(worker, {}).get("p99_ms")

    return stage.until(has_a_latency, f"{worker} to work")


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


def text_of(receipt, code):
    return next(each["text"] for each in receipt["findings"] if each["code"] == code)


def sql(tipoc, statement):
    with connect(tipoc.endpoint) as connection:
        return query(connection, statement)


def impatient(module, change):
    """tipoc, with one of its waits of a minute or more cut short."""
    imports = f"import functools; from coordinator import cli; import coordinator.run.{module} as m"
    return [sys.executable, "-c", f"{imports}; m.{change}; cli.main()"]


def with_reply_timeout(seconds):
    partial = f"functools.partial(m.SessionSettings, reply_timeout_s={seconds})"
    return impatient("session_choice", f"SessionSettings = {partial}")
