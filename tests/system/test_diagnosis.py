"""Each planted fault is named first, and a healthy server is blamed for nothing."""

import csv
import json
import re
from contextlib import contextmanager

import psutil
import pytest
from attrs import evolve

from coordinator.evidence.side_files import SIDE_FILES
from shared.db.connections import connect, dialect_at
from shared.db.queries import query
from tests.coordinator.guard.evidence import assert_honest
from tests.coordinator.report.runs import Page
from tests.support.cli import Tipoc
from tests.support.fleets import newest_run, running, settings
from tests.support.postgresql import PostgresqlServer
from tests.support.proxy import Proxy
from tests.support.servers import SqlServer, global_settings, url_of
from tests.support.targets import target_at
from tests.system.planted import heavy_client, restarted_with, starving, useless_index

pytestmark = [pytest.mark.full, pytest.mark.timed]

FAULTS = {"slow_statement", "buffer_pool", "lock_wait", "other_load"}
BY_ACCOUNT = ("trade_status.f1.trades", "customer_position.f2.history")
MYSQL_WORDS = re.compile(r"(?i)mysql|mariadb|innodb|buffer.pool|redo|purge|binlog|ANALYZE TABLE")


@contextmanager
def world_on(folder, server, account=SqlServer.unused_database):
    with server:
        endpoint = account(server)
        scenario = f"""
            size = "30M"
            target.url = "{url_of(endpoint)}"
            pressure = {{warmup = 0, duration = 4, concurrency = 4}}
            fleet.local_workers = 1"""
        tipoc = Tipoc(folder, scenario)
        tipoc.passes("init")
        tipoc.passes("prepare")
        tipoc.endpoint, tipoc.server = endpoint, server
        yield tipoc
        assert_honest(tipoc.root)


@pytest.fixture(scope="module")
def on_mariadb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diagnosis")
    with world_on(folder, SqlServer(folder / "server", "mariadb", ["--log-bin=log"])) as tipoc:
        yield tipoc


@pytest.fixture(scope="module")
def on_mysql(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diagnosis")
    with world_on(folder, SqlServer(folder / "server", "mysql")) as tipoc:
        yield tipoc


@pytest.fixture(scope="module")
def on_postgresql(tmp_path_factory):
    """As an ordinary role."""
    folder = tmp_path_factory.mktemp("diagnosis")
    server = PostgresqlServer(folder / "server", ["shared_preload_libraries=pg_stat_statements"])
    with world_on(folder, server, PostgresqlServer.account) as tipoc:
        yield tipoc


@pytest.fixture(params=["on_mariadb", "on_mysql", "on_postgresql"])
def on_each(request):
    return request.getfixturevalue(request.param)


def own(tipoc, mysql, postgresql):
    return {"mysql": mysql, "postgresql": postgresql}[tipoc.endpoint.protocol]


def through(endpoint):
    return settings(target__url=url_of(endpoint))


def first_cause(receipt, code):
    assert receipt["diagnosis"][0]["code"] == code, receipt["diagnosis"]
    return receipt["diagnosis"][0]


def rows_of(tipoc, name):
    return list(csv.DictReader((newest_run(tipoc) / name).read_text().splitlines()))


def lines_of(tipoc, name):
    return [json.loads(line) for line in (newest_run(tipoc) / name).read_text().splitlines()]


def test_ten_healthy_windows_name_no_fault(on_mariadb):
    steps = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16]
    ramp = settings(pressure__mode="ramp", pressure__steps=steps, pressure__duration=2)
    receipt = on_mariadb.passes("run", *ramp)
    assert len(receipt["steps"]) == 10
    for step in receipt["steps"]:
        assert step["diagnosis"]
        assert not FAULTS & {each["code"] for each in step["diagnosis"]}, step["diagnosis"]
        assert not any(each["plan_problem"] for each in step["statements"])
        assert "commit_flush" not in {each["code"] for each in step["diagnosis"]}
    [warning] = [each["text"] for each in receipt["findings"] if each["code"] == "not_durable"]
    assert "innodb_flush_log_at_trx_commit = 2" in warning


def test_a_healthy_postgresql_is_blamed_for_nothing_and_counts_as_tipoc_does(on_postgresql):
    with connect(on_postgresql.server.endpoint) as admin:
        query(admin, "CREATE EXTENSION pg_stat_statements")
        with running(on_postgresql, "run", *settings(pressure__warmup=1)) as stage:
            receipt = stage.receipt()
        target = target_at(on_postgresql.endpoint)
        since_the_start = target.engine.statement_counter(target.topology)()
        query(admin, "DROP EXTENSION pg_stat_statements")
    assert not FAULTS & {each["code"] for each in receipt["diagnosis"]}, receipt["diagnosis"]
    assert not any(each["plan_problem"] for each in receipt["statements"])
    plans = lines_of(on_postgresql, "plans.jsonl")
    assert {each["reason"] for each in plans} == {None, "An INSERT has no plan to speak of."}
    speed, activity = receipt["throughput"], receipt["server_activity"]
    ours = speed["executed_statement_count"]
    assert since_the_start > ours
    assert speed["server_statement_count"] in (None, pytest.approx(ours, 0.3))  # If read late.
    assert min(activity[x] for x in ("commits", "rows_read", "redo_bytes", "server_cpu_ms")) > 0
    grant = f"GRANT pg_read_all_stats TO {on_postgresql.endpoint.user}"
    assert [each["grant"] for each in activity["unreadable"]] == [grant]
    assert not MYSQL_WORDS.findall(stage.stderr)


def test_one_session_is_too_few_and_its_evidence_adds_up(on_mariadb):
    with running(on_mariadb, "run", *settings(pressure__concurrency=1)) as stage:
        receipt = stage.receipt()
    cause, statements = first_cause(receipt, "too_few_sessions"), receipt["statements"]
    summary = stage.stderr.split("run passed")[0].splitlines()[-4:]
    assert cause["text"] in summary[0]
    assert all(each["id"] in line for each, line in zip(statements, summary[1:], strict=False))

    shares = [each["time_share"] for each in statements]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(1, abs=0.01)
    counts = {each["id"]: each["count"] for each in statements}
    assert counts.pop("COMMIT") > 0
    assert sum(counts.values()) == receipt["throughput"]["executed_statement_count"]
    assert receipt["round_trip_ms"]["fastest"] > 0

    activity, seconds = receipt["server_activity"], rows_of(on_mariadb, "server.csv")
    assert activity["rows_read"] == sum(int(row["rows_read"]) for row in seconds) > 0
    assert activity["server_cpu_ms"] > 0 < activity["observer_statements"]
    assert activity["unreadable"] == []
    run = newest_run(on_mariadb).relative_to(on_mariadb.root)
    assert {f"{run}/{name}" for name in SIDE_FILES} <= set(receipt["files"])

    by_second = rows_of(on_mariadb, "latency.csv")
    for line in lines_of(on_mariadb, "histograms.jsonl"):
        kind = line["transaction"]
        in_seconds = sum(int(row["count"]) for row in by_second if row["transaction"] == kind)
        assert sum(count for _, count in line["buckets"]) == in_seconds
        assert line["max_us"] / 1000 == receipt["transactions"][kind]["latency_ms"]["max"]


def test_with_observing_off_nothing_is_sent_or_said(on_mariadb):
    with Proxy(on_mariadb.endpoint) as proxy:
        off = settings(pressure__observe=False, pressure__duration=1)
        receipt = on_mariadb.passes("run", *through(proxy.endpoint), *off)
    sent = b"".join(proxy.requests)
    assert b"/* tipoc:trade_status.f1.trades */ SELECT" in sent
    assert b"tipoc:observer" not in sent
    assert (receipt["statements"], receipt["diagnosis"], receipt["server_activity"]) == (
        [],
        [],
        None,
    )
    assert not (newest_run(on_mariadb) / "server.csv").exists()


def test_a_useless_index_on_trade(on_each):
    with useless_index(on_each.endpoint, "trade", "i_t_ca_id_dts", "t_qty"):
        receipt = on_each.passes("run")
    statement = first_cause(receipt, "slow_statement")["statement"]
    assert statement in BY_ACCOUNT
    mend = "ALTER TABLE trade DROP INDEX i_t_ca_id_dts, ADD INDEX i_t_ca_id_dts (t_ca_id, t_dts)"
    anew = "DROP INDEX i_t_ca_id_dts; CREATE INDEX i_t_ca_id_dts ON trade (t_ca_id, t_dts)"
    assert own(on_each, mend, anew) in receipt["diagnosis"][0]["text"]
    [plan] = [each for each in lines_of(on_each, "plans.jsonl") if each["id"] == statement]
    assert "scans all of trade" in plan["problem"]
    assert "t_ca_id = 4" in plan["sql"]
    assert "Its plan scans all of trade" in (newest_run(on_each) / "report.html").read_text()


def test_a_useless_index_on_holding_history(on_mariadb):
    with useless_index(on_mariadb.endpoint, "holding_history", "i_hh_t_id", "hh_after_qty"):
        receipt = on_mariadb.passes("run")
    assert first_cause(receipt, "slow_statement")["statement"] == "trade_lookup.f4.lots"


def test_a_useless_index_on_daily_market_with_only_the_seven_privileges(on_mariadb):
    endpoint = evolve(on_mariadb.endpoint, user="modest")
    with connect(on_mariadb.endpoint) as admin:
        query(admin, "CREATE USER modest@'127.0.0.1'")
        seven = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP"
        query(admin, f"GRANT {seven} ON {endpoint.database}.* TO modest@'127.0.0.1'")
    with useless_index(on_mariadb.endpoint, "daily_market", "i_dm_s_symb_date", "dm_vol"):
        receipt = on_mariadb.passes("run", *through(endpoint))
    assert first_cause(receipt, "slow_statement")["statement"] == "security_detail.f1.daily"
    grants = {x["what"]: x["grant"] for x in receipt["server_activity"]["unreadable"]}
    assert grants["who blocks whom"] == "GRANT PROCESS ON *.*"


def test_another_client_that_holds_the_brokers(on_each):
    with running(on_each, "run", *settings(pressure__duration=10)) as stage:
        stage.until_second(1)
        with connect(on_each.endpoint) as other:
            query(other, "BEGIN")
            query(other, "SELECT b_id FROM broker FOR UPDATE")
            session = dialect_at(on_each.endpoint).session_id(other)
            live = stage.until_second(8)["window"]["servers"][0]
        receipt = stage.receipt()
    cause = first_cause(receipt, "lock_wait")
    assert f"another client (session {session}," in cause["text"]
    assert cause["statement"] == "trade_result.f5.broker"
    assert cause["statement"] in [each["id"] for each in receipt["statements"][:3]]
    assert live["blocker"]["session"] == session
    assert [stall["cause"] for stall in receipt["stalls"]] == ["lock_wait"]


def test_a_lock_that_the_scenarios_own_event_holds(on_mariadb):
    address = on_mariadb.endpoint
    sql = "BEGIN; SELECT b_id FROM broker FOR UPDATE; DO SLEEP(5)"
    client = ["mariadb", "--no-defaults", f"-h{address.host}", f"-P{address.port}", "-uroot"]
    command = json.dumps([*client, "-e", sql, address.database])
    events = f'pressure.events=[{{at = "1s", name = "hold brokers", command = {command}}}]'
    receipt = on_mariadb.passes("run", "--set", events, *settings(pressure__duration=7))
    text = first_cause(receipt, "lock_wait")["text"]
    assert ('event "hold brokers"' in text, "Stop that client" in text) == (True, False)


def test_slow_commits(on_mariadb):
    waiting = {"binlog_commit_wait_count": 100, "binlog_commit_wait_usec": 50_000}
    with global_settings(on_mariadb.server, **waiting):
        first_cause(on_mariadb.passes("run"), "commit_flush")


def test_a_delay_in_a_proxy(on_mariadb):
    with Proxy(on_mariadb.endpoint) as proxy:
        proxy.delay_s = 0.005
        first_cause(on_mariadb.passes("run", *through(proxy.endpoint)), "network")


def test_a_heavy_foreign_client_whose_literals_stay_out(on_mariadb):
    with heavy_client(on_mariadb.endpoint, "4111-card"):
        receipt = on_mariadb.passes("run")
    assert "SELECT COUNT(*) FROM security" in first_cause(receipt, "other_load")["text"]
    assert not [x for x in newest_run(on_mariadb).iterdir() if b"4111-c" in x.read_bytes()]


def test_a_starved_worker(on_mariadb):
    with running(on_mariadb, "run", *settings(pressure__warmup=1)) as stage:
        workers = [psutil.Process(each["pid"]) for each in stage.until_second(0.1)["workers"]]
        with starving(workers):
            stage.until(lambda seen: not seen["window"] or seen["window"]["elapsed_s"] > 5)
        first_cause(stage.receipt(), "driver")


def test_a_small_buffer_pool(on_each):
    option = own(on_each, "--innodb-buffer-pool-size=8M", "shared_buffers=2MB")
    with restarted_with(on_each.server, option):
        receipt = on_each.passes("run")
    cause = first_cause(receipt, "buffer_pool")
    cure = own(on_each, "innodb_buffer_pool_size = 128M", "shared_buffers = 128MB")
    assert f"Try {cure}," in cause["text"]
    assert cause["tuning"]["values"] == [2**27]
    said = Page(newest_run(on_each) / "report.html").text
    assert bool(MYSQL_WORDS.search(said)) == own(on_each, True, False), MYSQL_WORDS.findall(said)
