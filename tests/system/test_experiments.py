"""Whole ceiling and ramp runs."""

import csv
import json
import os
import signal
import time

import pytest

from coordinator.analysis.search.points import Point
from coordinator.analysis.search.sessions import judge_ceiling
from coordinator.evidence.codec import decode
from coordinator.evidence.experiments import CeilingRun
from shared.db.connections import connect
from shared.db.queries import query
from tests.support.fleets import newest_run, running, settings
from tests.support.marks import on_each_family
from tests.support.servers import SqlServer
from tests.system.conftest import prepared_on

pytestmark = pytest.mark.full


def stepping(mode, **more):
    return settings(**{"pressure__mode": mode, "pressure__duration": 1, **more})


def trades_of(tipoc, step):
    ids = step["leases"]["first_trade_id"], step["leases"]["next_trade_id"]
    with connect(tipoc.endpoint) as connection:
        return query(connection, "SELECT COUNT(*) FROM trade WHERE t_id BETWEEN %s AND %s", ids)[0][
            0
        ]


def orders_of(step):
    return step["temporal_closeout"]["facts"]["orders_committed"]["low"]


def digests(tables):
    return {name: table["digest"] for name, table in tables.items()}


@on_each_family("prepared")
def test_every_step_of_a_ceiling_starts_from_the_baselines_digests(prepared):
    arguments = stepping("ceiling", pressure__steps=[2, 4, 8], fleet__local_workers=2)
    receipt = prepared.passes("run", *arguments)
    steps = receipt["steps"]
    baseline = digests(json.loads((prepared.root / "prepare.json").read_text())["tables"])
    assert len(baseline) == 33
    assert [step["concurrency"] for step in steps] == [2, 4, 8]
    for step in steps:
        assert step["restored"]
        assert digests(step["restore"]["tables"]) == baseline
        assert step["leases"]["first_token"] == 0
        assert orders_of(step)
        assert {check["passed"] for check in step["audit"]} == {True}
    assert [trades_of(prepared, step) for step in steps] == [0, 0, orders_of(steps[2])]
    result = decode(receipt, CeilingRun)
    assert result.ceiling == judge_ceiling([*map(Point.of, result.steps)], result.search)
    assert receipt["ceiling"]["limited_by"] != "unfinished"
    assert receipt["server"]["variables"]
    with (newest_run(prepared) / "intervals.csv").open() as file:
        rows = [(int(row["window"]), int(row["statements"])) for row in csv.DictReader(file)]
    assert rows == [(s["window"], s["throughput"]["executed_statement_count"]) for s in steps]


def test_a_ramp_restores_once_at_most_and_asks_the_minimum_of_its_best_step(prepared):
    more = {"pressure__restore": "true", "pressure__min_statement_qps": 10**9}
    with running(prepared, "run", *stepping("ramp", pressure__steps=[2, 4], **more)) as stage:
        receipt = stage.receipt(status=1)
    steps = receipt["steps"]
    assert [(step["restored"], step["evolved"]) for step in steps] == [(True, False), (False, True)]
    assert [trades_of(prepared, step) for step in steps] == list(map(orders_of, steps))
    assert "ceiling" not in receipt
    assert receipt["ramp"]["stopped_by"] == "steps"
    [failure] = receipt["failures"]
    assert failure.startswith("The best step's")


def test_max_p99_stops_a_ramp(prepared):
    arguments = stepping("ramp", pressure__steps=[2, 4], pressure__max_p99="0.01ms")
    receipt = prepared.passes("run", *arguments)
    assert (len(receipt["steps"]), receipt["ramp"]["stopped_by"]) == (1, "max_p99")


def test_a_search_by_rate_halves_a_rate_that_is_past_a_limit(prepared):
    limit = settings(pressure__search="rate", pressure__rate=16, pressure__max_p90="0.001ms")
    receipt = prepared.passes("run", *stepping("ceiling", pressure__duration=2), *limit)
    assert [step["open_loop"]["rate"] for step in receipt["steps"]] == [16, 8, 8]
    assert (receipt["ceiling"]["observed"], receipt["ceiling"]["rate"]) == (False, None)
    assert "p90 past 0.001 ms" in (newest_run(prepared) / "report.html").read_text()


def test_a_starved_worker_is_reported_as_the_limit(prepared):
    arguments = stepping("ceiling", pressure__steps=[4, 8], fleet__local_workers=1)
    slack = settings(pressure__duration=2)
    with running(prepared, "run", *arguments, *slack) as stage:
        [worker] = stage.until(lambda now: now["window"] and now["window"]["elapsed_s"])["workers"]
        receipt_path = newest_run(prepared) / "receipt.json"
        while len(json.loads(receipt_path.read_text())["steps"]) < 2:
            assert stage.process.poll() is None
            try:
                os.kill(worker["pid"], signal.SIGSTOP)
                time.sleep(0.3)
                os.kill(worker["pid"], signal.SIGCONT)
            except ProcessLookupError:
                break  # The run has ended.
            time.sleep(0.15)
        receipt = stage.receipt()
    assert [step["driver"]["saturated"] for step in receipt["steps"]] == [True, True]
    ceiling = receipt["ceiling"]
    assert (ceiling["observed"], ceiling["limited_by"]) == (False, "driver")
    assert "Add workers" in ceiling["summary"]


def test_a_search_stays_within_the_connection_limit_and_a_late_refusal_keeps_its_steps(tmp_path):
    with SqlServer(tmp_path / "server", options=["--max-connections=14"]) as server:
        few = "fleet.local_workers = 2\npressure.concurrency = 1"
        tipoc = prepared_on(tmp_path, server.unused_database(), few)
        receipt = tipoc.passes("run", *stepping("ceiling"))
        search = receipt["search"]
        assert "max_connections allows 14" in search["sessions_problem"]
        assert max(step["concurrency"] for step in receipt["steps"]) <= search["most_sessions"] < 8

        two = stepping("ceiling", pressure__steps=[1, 2], pressure__duration=4)
        with running(tipoc, "run", *two) as stage:
            stage.until(lambda now: now["window"])
            with connect(server.endpoint) as connection:
                query(connection, "SET GLOBAL local_infile = OFF")
            receipt = stage.receipt(status=1)
    assert "local_infile" in receipt["failures"][0]
    assert (len(receipt["steps"]), receipt["ceiling"]["limited_by"]) == (1, "unfinished")
