"""A user's queries and the analytics in whole runs, held to what the server saw."""

import json
from collections import Counter
from urllib.request import urlopen

import psutil
import pytest

from coordinator.scenario.queries.analytics import ANALYTICS
from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.guard.evidence import assert_honest, assert_valid
from tests.support.fleets import OPEN_ENDED, newest_run, running, settings
from tests.support.ports import free_port
from tests.support.replication import as_root, replicated
from tests.support.servers import url_of, wait_until
from tests.system.conftest import prepared_on
from tests.system.survival import codes, intervals, sql, survived, text_of

pytestmark = pytest.mark.full
CHECKING = [name for name, each in ANALYTICS.items() if each.invariant]


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    """One prepared world on each server that a test asks for."""
    made = {}

    def world_on(server):
        if server not in made:
            made[server] = prepared_on(tmp_path_factory.mktemp("queries"), server.unused_database())
            sql(made[server], "CREATE TABLE seen (account BIGINT)")
        return made[server]

    yield world_on
    for each in made.values():
        assert_honest(each.root)


def asking(**queries):
    """`--set` arguments for these queries, each given as its keys."""
    pairs = ((name, *each) for name, keys in queries.items() for each in keys.items())
    return [
        x
        for name, key, value in pairs
        for x in ("--set", f"queries.{name}.{key}={json.dumps(value)}")
    ]


def is_postgresql(world):
    return world.endpoint.protocol == "postgresql"


def sleeping(world, **keys):
    return {"sql": f"SELECT {'pg_sleep' if is_postgresql(world) else 'SLEEP'}(900)", **keys}


def sleepers(world):
    """The ids of the sessions that are at work on it."""
    listed = "SELECT id FROM information_schema.processlist WHERE info"
    if is_postgresql(world):
        listed = "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND query"
    return {id for (id,) in sql(world, f"{listed} LIKE CONCAT('%', 'user.slow', '.1%')")}


def test_each_kind_of_query_runs_beside_the_trading(worlds, any_server):
    world, port = worlds(any_server), free_port()
    (world.folder / "top.sql").write_bytes(
        b"\xef\xbb\xbf-- The largest lots.\r\nSELECT h_s_symb, h_qty FROM holding\r\n"
        b"WHERE h_ca_id = {account} ORDER BY h_qty DESC LIMIT {int:1..10};\r\n"
    )
    keys = [
        "SELECT 1 FROM trade WHERE t_id = {trade}",
        "SELECT 1 FROM daily_market, customer_account WHERE dm_s_symb = {symbol} "
        "AND dm_date = {date} AND (ca_id, ca_c_id, ca_b_id) = ({account}, {customer}, {broker})",
    ]
    queries = asking(
        top={"file": "top.sql", "weight": 100, "rows": "0..10"},
        noting={"sql": "INSERT INTO seen VALUES ({account})", "weight": 400, "writes": True},
        by_keys={"sql": keys, "sessions": 1, "rate": 20, "rows": 1},
        slow=sleeping(world, sessions=2),
    )
    more = settings(
        pressure__duration=OPEN_ENDED,
        pressure__rate=200,
        pressure__workload_profile="hot-account",
        pressure__max_p99__top="1m",
        analytics__sessions=1,
        fleet__local_workers=2,
        fleet__metrics_listen=f"127.0.0.1:{port}",
    )
    sql(world, "DELETE FROM seen")
    with running(world, "run", *queries, *more) as stage:
        for name in ("by_keys", *ANALYTICS):
            stage.until_measured(name)
        stage.until_measured("noting", 200)
        assert len(sleepers(world)) == 2
        with urlopen(f"http://127.0.0.1:{port}/metrics") as metrics:
            assert b'tipoc_transactions_total{family="by_keys"}' in metrics.read()
        receipt = survived(stage)
    assert not sleepers(world)

    rows, counted, speed = receipt["transactions"], receipt["query_evidence"], receipt["throughput"]
    seen = Counter(str(account) for (account,) in sql(world, "SELECT account FROM seen"))
    assert counted["user.noting.1"] == {"count": seen.total(), "rows": seen.total()}
    assert 0.65 < sum(seen[x] for x in receipt["workload_profile"]["hot_set"]) / seen.total() < 0.95
    own = {name: rows.pop(name) for name in receipt["queries"]}
    assert speed["executed_statement_count"] == sum(each["statements"] for each in rows.values())
    in_all = sum(each["count"] for each in (*rows.values(), own["top"], own["noting"]))
    assert receipt["all_transactions"]["count"] == in_all
    assert sum(int(each["by_keys"]) for each in intervals(world)) == own["by_keys"]["count"]
    assert own["by_keys"]["count"] <= 20 * speed["elapsed_seconds"] + 3
    assert (own["slow"]["count"], receipt["queries"]["slow"]["cut_off"]) == (0, 2)
    assert "No execution of slow ended" in text_of(receipt, "query_unfinished")
    assert not {"no_reply", "abandoned", "outage"} & set(codes(receipt))
    assert (receipt["standard"], len(receipt["departures"])) == (False, 5)

    analytics = receipt["analytics"]
    assert [each["name"] for each in analytics["queries"] if each["count"]] == list(ANALYTICS)
    assert analytics["staleness_seconds"]["median"] == 0
    timed = {each["id"] for each in receipt["statements"] if each["samples"]}
    assert {"user.top.1", "user.by_keys.2", "analytics.order_book.1"} <= timed
    plans = map(json.loads, (newest_run(world) / "plans.jsonl").read_text().splitlines())
    planned = {each["id"] for each in plans if each["steps"]}
    assert {"user.top.1", "user.slow.1", "user.by_keys.2", "analytics.order_book.1"} <= planned
    report = (newest_run(world) / "report.html").read_text()
    assert all(f">{name}<" in report for name in own)
    assert "queries an hour in 1 session" in stage.stderr
    assert_valid(world.root)


def test_a_mistake_is_refused_in_the_servers_words_and_nothing_is_executed(worlds, each_family):
    world = worlds(each_family)
    sql(world, "DELETE FROM seen")
    runs = list((world.root / "runs").glob("*"))
    said = world.refuses(
        "run",
        *asking(
            typo={"sql": ["SELECT 1", "SELECT h_quantity FROM holding"], "weight": 1},
            noting={"sql": "INSERT INTO seen VALUES (1)", "weight": 1, "writes": True},
            slow=sleeping(world, sessions=1, **{"session.no_such_thing": 1}),
        ),
    )
    said = " ".join(said.split())
    assert "queries.typo: Statement 2 is rejected" in said
    assert "h_quantity" in said
    assert "queries.slow.session.no_such_thing: the server says" in said
    assert (sql(world, "SELECT * FROM seen"), list((world.root / "runs").glob("*"))) == ([], runs)


def test_alone_the_analytics_write_nothing_and_fail_only_on_reading_what_is_uncommitted(
    worlds, mariadb
):
    world = worlds(mariadb)
    alone = settings(pressure__concurrency=0, analytics__sessions=1, pressure__duration=OPEN_ENDED)
    dirty = settings(analytics__session__tx_isolation="READ-UNCOMMITTED")
    with connect(world.endpoint) as other:
        for statement in (
            "BEGIN",
            "UPDATE holding_summary SET hs_qty = hs_qty + 1 LIMIT 1",
            "UPDATE broker SET b_num_trades = b_num_trades + 1 LIMIT 1",
            "UPDATE trade SET t_st_id = 'PNDG' LIMIT 1",
        ):
            query(other, statement)
        with running(world, "run", *alone) as stage:
            for name in ANALYTICS:
                stage.until_measured(name)
            clean = stage.finish().receipt()
        assert "analytic queries an hour" in (newest_run(world) / "report.html").read_text()
        with running(world, "run", *alone, *dirty) as stage:
            for name in CHECKING:
                stage.until_measured(name, figure="errors")
            failed = stage.finish().receipt(status=1)
    assert (clean["throughput"]["statement_qps"], clean["all_transactions"]["count"]) == (0, 0)
    assert "no trade was completed" in clean["analytics"]["staleness_seconds"]["reason"]
    assert failed["earlier_windows"] == clean["earlier_windows"]
    assert codes(failed, "failure") == ["wrong_answer"]
    assert failed["topology"]["isolation"]["order_book"] == "READ UNCOMMITTED"
    assert_valid(world.root)


def test_a_lost_workers_queries_are_ended_and_taken_over_and_a_write_evolves_the_world(
    worlds, each_family
):
    world = worlds(each_family)
    before = json.loads((world.root / "world-state.json").read_text())["windows_since_baseline"]
    queries = asking(
        slow=sleeping(world, sessions=2, url=url_of(world.endpoint)),
        noting={"sql": "INSERT INTO seen VALUES (1)", "sessions": 1, "rate": 10, "writes": True},
    )
    more = settings(pressure__concurrency=0, pressure__duration=OPEN_ENDED, fleet__local_workers=2)
    with running(world, "run", *queries, *more) as stage:
        first = wait_until(lambda: len(found := sleepers(world)) == 2 and found)
        psutil.Process(stage.until_measured("noting")["workers"][0]["pid"]).kill()
        wait_until(lambda: len(now := sleepers(world)) == 2 and len(now & first) == 1)
        count = stage.until_second(0)["window"]["measured"]["noting"]["count"]
        stage.until_measured("noting", count + 15)
        receipt = stage.finish().receipt()
    assert (len(receipt["leases"]["lost_workers"]), sleepers(world)) == (1, set())
    after = json.loads((world.root / "world-state.json").read_text())["windows_since_baseline"]
    assert after == before + 1
    assert_valid(world.root)


@pytest.mark.timed
def test_a_delayed_replica_gives_answers_that_are_as_stale(tmp_path):
    with replicated(tmp_path) as (_, replica, (at_primary, at_replica)):
        world = prepared_on(tmp_path / "user", at_primary)
        delay = "STOP SLAVE", "CHANGE MASTER TO MASTER_DELAY = 3", "START SLAVE"
        as_root(replica, *delay)
        elsewhere = settings(analytics__sessions=1, analytics__url=url_of(at_replica))
        pace = settings(pressure__rate=100, pressure__warmup=5, pressure__duration=4)
        receipt = world.passes("run", *elsewhere, *pace)
    assert 1.5 < receipt["analytics"]["staleness_seconds"]["median"] < 6
    record = receipt["queries"]["order_book"]
    assert (record["addresses"], record["on_target"]) == ([at_replica.address], False)
    assert_valid(world.root)
