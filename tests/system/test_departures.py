"""Another mix, a think time, and SQL without hints, each held to what the server saw."""

import csv
import json

import pytest
from attrs import evolve

from coordinator.guard.judge import judge
from shared.base.dialect import ServerKind
from shared.db.connections import DIALECTS, connect
from shared.db.digest import digest_from_sql
from shared.db.queries import query
from shared.world.catalog import TABLES
from shared.world.key_ranges import KeyRange
from tests.coordinator.guard.evidence import Evidence, assert_valid, failed
from tests.support.cli import Tipoc
from tests.support.fleets import OPEN_ENDED, newest_run, running, settings
from tests.support.replication import as_root
from tests.support.servers import SqlServer, global_settings, url_of
from tests.system.conftest import SHORT_RUN, prepared_on
from tests.system.survival import codes, impatient, sql

pytestmark = pytest.mark.full
WRITES = ("insert", "insert_select", "update", "update_multi", "delete", "delete_multi")
READ_ONLY = settings(pressure__mix="read-only")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its own, so that its counters are of these runs alone."""
    with SqlServer(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="module")
def world(server, tmp_path_factory):
    return prepared_on(tmp_path_factory.mktemp("world"), server.unused_database())


def writes_on(server):
    status = dict(as_root(server, "SHOW GLOBAL STATUS LIKE 'Com\\_%'"))
    return sum(int(status[f"Com_{name}"]) for name in WRITES)


def test_a_read_only_mix_writes_nothing_and_needs_no_writable_server(server, world, tmp_path):
    account = "reader@'127.0.0.1'"
    as_root(
        server,
        f"CREATE USER {account}",
        f"GRANT SELECT ON {world.endpoint.database}.* TO {account}",
    )
    url, before = url_of(evolve(world.endpoint, user="reader")), writes_on(server)
    with global_settings(server, read_only=1):
        assert "is read-only" in world.refuses("run")
        receipt = world.passes("run", *READ_ONLY, *settings(target__url=url))
        attached = Tipoc(tmp_path, f'{SHORT_RUN}target.url = "{url}"\npressure.mix = "read-only"')
        attached.passes("init", "--attach")
        assert attached.passes("run")["departures"] == ["The mix is read-only."]
    assert writes_on(server) == before
    assert (receipt["standard"], receipt["departures"]) == (False, ["The mix is read-only."])
    assert [x["name"] for x in receipt["temporal_closeout"]["rules"]] == ["token_before_brokerage"]
    assert "The mix is read-only." in (newest_run(world) / "report.html").read_text()
    loaded = json.loads((world.root / "prepare.json").read_text())["tables"]
    with connect(world.endpoint) as connection:
        for name, table in TABLES.items():
            [row] = query(connection, DIALECTS[ServerKind.MARIADB].digest_sql(table, KeyRange()))
            assert digest_from_sql(row).hex == loaded[name]["digest"]
    after = world.passes("run")
    assert (after["evolved"], after["standard"], after["start_check"]) == (False, True, "totals")
    assert "evolved world" not in failed(assert_valid(world.root), "formal")["8 statement_rate"]


def test_a_deck_of_one_card_is_dealt_and_judged_like_any_other(server, world, tmp_path):
    before = int(sql(world, "SELECT COUNT(*) FROM trade")[0][0])
    result = world.run("run", "--json", *settings(pressure__mix="{trade_order = 1}"))
    assert result.returncode == 0, result.stderr
    assert "This is not the standard workload. The mix is trade_order = 1." in result.stderr
    receipt = json.loads(result.stdout)
    assert {x["name"]: x["observed"] for x in receipt["mix"] if x["count"]} == {"trade_order": 1}
    orders = receipt["temporal_closeout"]["facts"]["orders_committed"]["low"]
    assert sql(world, "SELECT COUNT(*) FROM trade") == [(before + orders,)]
    tokens = receipt["leases"]["kinds"]["ce_tokens"]
    assert tokens["granted"] / tokens["leases"] >= 890
    [*_, run] = assert_valid(world.root).runs
    assert [each.code for each in run.findings] == ["not_standard"]
    rows = csv.DictReader(world.tool("results", "list", "--csv").stdout.splitlines())
    assert "The mix is trade_order = 1." in [row["departures"] for row in rows]

    name = f"runs/{newest_run(world).name}"
    for number, (file, path, value) in enumerate(
        [
            ("receipt.json", "standard", True),
            ("receipt.json", "departures", []),
            ("receipt.json", "think_time_seconds", 1),
            ("receipt.json", "schema", None),
            ("receipt.json", "schema/digest", "0" * 64),
            ("manifest.json", "scenario/pressure/mix", "standard"),
            ("manifest.json", "scenario/pressure/index_hints", False),
            ("manifest.json", "scenario/schema/after_load", ["DO 1"]),
            ("manifest.json", "scenario/schema/table_options", "ENGINE=Aria"),
            ("manifest.json", "scenario/target/read_url", ["mysql://u@db2/tipoc"]),
        ]
    ):
        forged = Evidence(tmp_path / str(number), world.root)
        forged.set(f"{name}/{file}", path, value)
        assert [x for x in failed(judge(forged.reseal().root)) if x.startswith(name)], path


@pytest.mark.parametrize("mix", ["standard", "read-only", "{trade_order = 1}"])
def test_the_server_counts_the_statements_that_the_driver_does(world, monkeypatch, mix):
    """Both ends of the window are idle, so it does not matter how late the server is asked."""
    monkeypatch.setattr(world, "program", impatient("parts.counters", "READ_WITHIN_S = 10"))
    manual = settings(pressure__mode="manual", pressure__mix=mix, pressure__rate=200)
    manual += settings(pressure__warmup=3, pressure__duration=OPEN_ENDED)
    with running(world, "run", *manual) as stage:
        stage.until_second(-3)
        stage.steer("pause")
        stage.until_second(1)
        stage.steer("resume")
        stage.until(lambda now: sum(x["statements"] for x in now["window"]["seconds"]) > 6000)
        stage.steer("pause")
        stage.until_a_second(lambda x: x["transactions"] < 5 and not x["in_flight"], "the pause")
        receipt = stage.finish().receipt()
    speed = receipt["throughput"]
    ours, theirs = speed["executed_statement_count"], speed["server_statement_count"]
    retried = 30 * receipt["all_transactions"]["retries"]
    assert ours == pytest.approx(theirs, abs=0.03 * ours + 300 + retried)
    print(f"the driver counted {ours}, and the server {theirs}")


def test_idle_customers_hold_their_connections_and_need_few_market_sessions(server, world):
    """At this pace even a busy machine keeps up, so few transactions are cut off by the end."""
    many = settings(pressure__concurrency=1000, pressure__think_time="4s", fleet__local_workers=2)
    with (
        global_settings(server, max_connections=1200),
        running(world, "run", *many, *settings(pressure__duration=5)) as stage,
    ):
        stage.until_second(1)
        [(_, connected)] = as_root(server, "SHOW GLOBAL STATUS LIKE 'Threads_connected'")
        receipt = stage.receipt()
    assert 1000 < int(connected) < 1120
    # A worker whose market falls behind is given up to four times the sessions that it began with.
    journal = map(json.loads, (newest_run(world) / "events.jsonl").read_text().splitlines())
    assigned = [each["market_sessions"] for each in journal if each.get("customer_sessions")]
    assert assigned[:2] == [3, 3]
    assert all(3 <= each["market_sessions"] <= 12 for each in receipt["workers"])
    assert max(each["memory_bytes"] for each in receipt["workers"]) < 300e6
    assert 0 < sum(each["count"] for each in receipt["mix"]) < 1.2 * 5 * 1000 / 4
    assert receipt["departures"] == ["Each session has a mean think time of 4 s."]
    assert_valid(world.root)


def test_a_pause_is_no_part_of_latency(world):
    receipt = world.passes("run", *settings(pressure__think_time="2s", pressure__concurrency=40))
    assert receipt["transactions"]["trade_status"]["latency_ms"]["p50"] < 700
    assert "too_few_sessions" not in [each["code"] for each in receipt["diagnosis"]]


def test_without_hints_a_missing_index_is_a_departure(sql_server, tmp_path):
    tipoc = prepared_on(tmp_path, sql_server.unused_database())
    sql(tipoc, "ALTER TABLE holding DROP INDEX i_holding_ca_symb_dts")
    sql(tipoc, "ALTER TABLE trade DROP INDEX i_t_s_symb_dts")
    assert "Set pressure.index_hints = false" in tipoc.refuses("run")
    for transport in ("auto", "plain"):
        chosen = settings(pressure__index_hints="false", pressure__transport=transport)
        with running(tipoc, "run", *chosen, *settings(pressure__duration=OPEN_ENDED)) as stage:
            stage.until_measured("trade_lookup", 30)  # So that each of its frames has run.
            receipt = stage.finish().receipt()
        assert receipt["departures"] == [
            "The SQL has no index or join-order hints.",
            "Table holding lacks the index i_holding_ca_symb_dts.",
            "Table trade lacks the index i_t_s_symb_dts.",
        ]
        assert "schema_changed" in codes(receipt)
        assert receipt["query_evidence"]["trade_lookup.f3.trades"]["count"]
        plans = (newest_run(tipoc) / "plans.jsonl").read_text()
        assert "trade_status.f1.trades" in plans
        assert "FORCE INDEX" not in plans
        assert "STRAIGHT_JOIN" not in plans
    assert_valid(tipoc.root)
