import csv
import json
import signal

import pytest

from coordinator.evidence.world_state import WorldState
from shared.workload.statements import STATEMENT_IDS
from shared.workload.transaction_types import TransactionType
from tests.support.cli import Tipoc
from tests.support.fleets import is_gone, journal_of, newest_run, running, settings
from tests.support.servers import wait_until
from tests.system.conftest import SHORT_RUN, prepared_on
from tests.system.survival import codes, intervals, sql


@pytest.fixture(scope="module")
def run(prepared):
    arguments = settings(pressure__warmup=1, pressure__duration=4, fleet__local_workers=2)
    return prepared.passes("run", *arguments), newest_run(prepared)


def test_the_rate_follows_from_the_intervals_and_agrees_with_the_server(run):
    receipt, folder = run
    speed = receipt["throughput"]
    with (folder / "intervals.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["second"] for row in rows] == ["0", "1", "2", "3"]
    statements = sum(int(row["statements"]) for row in rows)
    assert speed["executed_statement_count"] == statements
    assert speed["statement_qps"] == statements / 4
    # The server is asked up to a second late, or else not at all. test_departures.py is exact.
    theirs, busiest = speed["server_statement_count"], max(int(x["statements"]) for x in rows)
    assert speed["server_statement_count_reason"] or abs(theirs - statements) < busiest
    assert statements < sum(each["count"] for each in receipt["query_evidence"].values())


def test_the_receipt_covers_every_transaction_type_and_identity(run):
    receipt, _ = run
    assert list(receipt["transactions"]) == list(TransactionType)
    assert list(receipt["query_evidence"]) == list(STATEMENT_IDS)
    assert {
        name.split(".")[0] for name, each in receipt["query_evidence"].items() if each["count"]
    } == set(TransactionType)
    assert receipt["topology"]["transport"] == "tuned"
    assert receipt["throughput"]["blocked_statement_count"] == receipt["outcomes"]["errors"] == 0


def test_the_receipt_records_its_conditions(run, prepared):
    conditions = run[0]["conditions"]
    loaded = json.loads((prepared.root / "prepare.json").read_text())["tables"]
    assert conditions["tables"] == {name: table["digest"] for name, table in loaded.items()}
    assert conditions["scenario"]["pressure.duration"] == 4
    [(size,)] = sql(prepared, "SELECT @@global.tmp_table_size")
    assert conditions["variables"]["tmp_table_size"] == str(size)
    assert not conditions["variables"].keys() & {"datadir", "init_connect", "report_password"}


def test_closeout_leaves_nothing_open(run, prepared):
    closeout = run[0]["temporal_closeout"]
    assert [rule["passed"] for rule in closeout["rules"]] == [True] * 6
    assert closeout["dm_steps"] == list(range(12))
    assert closeout["submitted_after_drain"] == 0
    assert closeout["facts"]["cleanup_cancelled"]["low"] > 0
    assert sql(prepared, "SELECT COUNT(*) FROM trade WHERE t_st_id IN ('PNDG', 'SBMT')") == [(0,)]


def test_both_workers_place_orders_and_own_shards(run):
    receipt, folder = run
    assert all(worker["tokens"] for worker in receipt["workers"])
    grants = [entry for entry in journal_of(folder) if entry["event"] == "lease_granted"]
    owners = [entry["worker"] for entry in grants if entry["kind"] == "mee_shard"]
    assert sorted(owners[:8]) == ["w1"] * 4 + ["w2"] * 4
    facts = receipt["temporal_closeout"]["facts"]
    assert facts["orders_received"] == facts["orders_sent"]
    assert facts["orders_swept"]["high"] == facts["results_repeated"]["high"] == 0


def test_a_later_run_says_that_the_world_has_evolved(run, prepared):
    result = prepared.run("run", "--json", *settings(pressure__transport="plain"))
    assert result.returncode == 0, result.stderr
    receipt = json.loads(result.stdout)
    assert receipt["evolved"]
    assert "evolved" in result.stderr
    assert receipt["topology"]["transport"] == "plain"
    assert receipt["leases"]["first_trade_id"] >= run[0]["leases"]["next_trade_id"]
    assert receipt["leases"]["first_token"] > run[0]["leases"]["first_token"]


@pytest.mark.full
def test_a_rejected_statement_fails_the_run_whatever_its_rate(prepared):
    with running(prepared, "run", *settings(pressure__duration=5)) as stage:
        stage.until_second(0)  # Any sooner, the run would be refused.
        sql(prepared, "ALTER TABLE company_competitor RENAME COLUMN cp_in_id TO hidden")
        try:
            receipt = stage.receipt(status=1)
        finally:
            sql(prepared, "ALTER TABLE company_competitor RENAME COLUMN hidden TO cp_in_id")
    assert receipt["status"] == "fail"
    assert receipt["throughput"]["blocked_statement_count"] > 0
    assert receipt["throughput"]["statement_qps"] > receipt["throughput"]["required_min_qps"]
    assert "security_detail.f1.competitors" in receipt["failures"][0]


@pytest.mark.full
def test_a_rate_under_the_minimum_fails_the_run(prepared):
    arguments = settings(pressure__rate=100, pressure__min_statement_qps=5000)
    with running(prepared, "run", *arguments) as stage:
        receipt = stage.receipt(status=1)
    [failure] = receipt["failures"]
    assert "below the required 5,000" in failure
    assert receipt["open_loop"]["offered"] == 200


@pytest.mark.full
def test_ctrl_c_leaves_a_receipt_and_no_process_and_the_next_run_recovers(prepared):
    with running(prepared, "run", *settings(pressure__duration=60)) as stage:
        stage.until_second(1)
        stage.until_working()
        family = stage.family()
        stage.process.send_signal(signal.SIGINT)
        receipt = stage.receipt(status=130)
    assert (receipt["status"], receipt["partial"]) == ("interrupted", True)
    assert "partial" in codes(receipt)
    assert receipt["throughput"]["elapsed_seconds"] == len(intervals(prepared)) >= 1
    assert "cut short" in (newest_run(prepared) / "report.html").read_text()
    assert family
    assert all(map(is_gone, family))
    reached_ms = (
        WorldState.read(prepared.root).latest_ms - receipt["temporal_closeout"]["origin_ms"]
    )
    leased_s = receipt["throughput"]["elapsed_seconds"] + receipt["leases"]["ttl_seconds"]
    assert reached_ms / 1000 < leased_s + 10 < 60
    broken = newest_run(prepared).name
    [(left_open,)] = sql(prepared, "SELECT COUNT(*) FROM trade WHERE t_st_id IN ('PNDG', 'SBMT')")
    assert left_open
    recovery = prepared.passes("run")["recovery"]
    assert recovery == {"broken_run": broken, "cancelled_trades": left_open}


def test_a_rejected_session_variable_fails_at_once_with_its_name(prepared):
    with running(prepared, "run", "--set", "target.session.no_such_thing=1") as stage:
        _, stderr = stage.process.communicate()
    assert stage.process.returncode in (1, 2)
    assert "no_such_thing" in stderr


@pytest.mark.full
def test_a_restore_brings_back_the_baseline_and_its_requests(prepared):
    receipt = prepared.passes("run", *settings(pressure__restore="true"))
    assert receipt["restored"]
    assert not receipt["evolved"]
    assert receipt["leases"]["first_token"] == 0
    first = receipt["leases"]["first_trade_id"]
    [(loaded,)] = sql(prepared, f"SELECT COUNT(*) FROM trade WHERE t_id < {first}")
    assert (
        loaded
        == json.loads((prepared.root / "prepare.json").read_text())["tables"]["trade"]["rows"]
    )


@pytest.mark.full
@pytest.mark.parametrize("layout", [1, 2])
def test_the_four_stages_pass_on_mysql(mysql, tmp_path, layout):
    tipoc = prepared_on(tmp_path, mysql.unused_database(), f"prepare.layout_version = {layout}")
    receipt = tipoc.passes("run")
    assert receipt["server"]["kind"] == "mysql"
    assert receipt["outcomes"]["errors"] == 0
    tipoc.passes("cleanup")


@pytest.mark.full
def test_a_killed_coordinator_leaves_no_process_and_the_next_run_passes(tmp_path):
    tipoc = Tipoc(tmp_path, SHORT_RUN)
    tipoc.passes("init")
    tipoc.passes("prepare")
    with running(tipoc, "run", *settings(pressure__duration=60)) as stage:
        stage.until_second(2)
        folder = newest_run(tipoc)
        wait_until(lambda: '"partial"' in (folder / "receipt.json").read_text())
        family = stage.family()
        assert any("mariadbd" in process.name() for process in family)
        stage.process.kill()
    wait_until(lambda: all(map(is_gone, family)), 60, "the coordinator's children to end")
    assert json.loads((newest_run(tipoc) / "receipt.json").read_text())["status"] == "interrupted"
    assert len(intervals(tipoc)) >= 3
    assert tipoc.passes("run")["recovery"]["cancelled_trades"] > 0
    assert "cut short" in (folder / "report.html").read_text()
