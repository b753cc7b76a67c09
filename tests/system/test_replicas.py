"""Reads on a real replica, which falls behind, loses rows and dies."""

import pytest
from attrs import evolve

from coordinator.analysis.verdict.cautions import MOST_LAG_S
from tests.coordinator.guard.evidence import assert_valid
from tests.support.fleets import OPEN_ENDED, newest_run, running, settings
from tests.support.marks import on_each_family
from tests.support.replication import DATABASE, as_root, catch_up, in_world, replicated
from tests.support.servers import url_of, wait_until
from tests.system.conftest import prepared_on
from tests.system.survival import codes, text_of

pytestmark = pytest.mark.full
PACED = settings(pressure__rate=150, pressure__duration=6)
UNTIL_FINISHED = settings(pressure__rate=150, pressure__duration=OPEN_ENDED)
HIDE_ROWS = (
    "SET sql_log_bin = 0",
    "CREATE TABLE mysql.hidden SELECT * FROM tpce.company_competitor",
    "DELETE FROM tpce.company_competitor",
)
SHOW_ROWS = (
    "SET sql_log_bin = 0",
    "INSERT INTO tpce.company_competitor SELECT * FROM mysql.hidden",
    "DROP TABLE mysql.hidden",
)


def _pair(kind, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    with replicated(folder, kind) as (primary, replica, (writer, reader)):
        more = f'target.read_url = "{url_of(reader)}"\nfleet.local_workers = 2'
        yield prepared_on(folder, writer, more), primary, replica


@pytest.fixture(scope="module")
def mariadb_pair(tmp_path_factory):
    yield from _pair("mariadb", tmp_path_factory)


@pytest.fixture(scope="module")
def postgresql_pair(tmp_path_factory):
    yield from _pair("postgresql", tmp_path_factory)


@pytest.fixture
def pair(request):
    """The tests take turns on it, and the last kills the replica."""
    return request.getfixturevalue(f"{getattr(request, 'param', 'mariadb')}_pair")


def selects_on(server):
    """On PostgreSQL, the scans that they made: at least one each."""
    if server.kind == "postgresql":
        return in_world(server, "SELECT SUM(seq_scan + idx_scan) FROM pg_stat_user_tables")[0][0]
    return int(as_root(server, "SHOW GLOBAL STATUS LIKE 'Com_select'")[0][1])


@on_each_family("pair")
def test_the_replica_serves_every_read_and_the_primary_every_write(pair):
    tipoc, primary, replica = pair
    before = selects_on(replica)
    receipt = tipoc.passes("run")
    writer, reader = receipt["addresses"]
    assert (writer["address"], writer["role"]) == (primary.endpoint.address, "primary")
    assert (reader["address"], reader["role"]) == (replica.endpoint.address, "replica")
    counts = {each["name"]: each["count"] for each in receipt["mix"]}
    writes = counts.pop("trade_order") + counts.pop("trade_update")
    slack = 8 + receipt["outcomes"]["stale_reads"]  # The primary answers those.
    assert writer["transactions"] == pytest.approx(writes, abs=slack)
    assert reader["transactions"] == pytest.approx(sum(counts.values()), abs=slack)
    assert reader["share"] + writer["share"] == pytest.approx(1, abs=1e-4)
    assert reader["latency_ms"]["p99"] > 0
    assert int(receipt["conditions"]["variables"]["replica max_connections"]) > 0
    reads = sum(receipt["transactions"][name]["statements"] for name in counts)
    wait_until(lambda: selects_on(replica) - before >= reads, what="the replica's own count")
    assert receipt["departures"] == ["Reads go to 1 replica."]
    assert replica.endpoint.address in (newest_run(tipoc) / "report.html").read_text()


@on_each_family("pair")
def test_a_delayed_replica_is_waited_for_after_a_restore_and_its_lag_is_shown(pair):
    tipoc, _, replica = pair
    # A restore from a template leaves no backlog, so there the delay alone must outlast a look.
    replica.delay(5 if replica.kind == "postgresql" else 2)
    try:
        with running(tipoc, "run", *PACED, *settings(pressure__restore="true")) as stage:
            receipt = stage.receipt()
    finally:
        replica.delay(0)
    assert "Waiting for replicas" in stage.stderr
    lags = receipt["addresses"][1]["lag_seconds"]
    assert len(lags) == 6
    assert max(filter(None, lags)) > 1.4
    # The first reading may come just as the first trade is completed.
    assert 0 not in [each for each in lags if each is not None][1:]
    assert receipt["outcomes"]["errors"] == 0


def test_a_replica_whose_replication_stops_is_a_warning(pair):
    tipoc, _, replica = pair
    with running(tipoc, "run", *UNTIL_FINISHED) as stage:
        stage.until_second(0)
        replica.stop_following()
        try:
            stage.until_working()
            stage.for_seconds(MOST_LAG_S + 2)
            stage.finish()
        finally:
            replica.follow()
        receipt = stage.receipt()
    assert f"Replica {replica.endpoint.address} was up to" in text_of(receipt, "replica_lagging")


def test_a_replica_that_never_catches_up_is_refused_at_the_limit(pair):
    tipoc, primary, replica = pair
    catch_up(primary, replica)
    replica.stop_following()
    try:
        said = tipoc.refuses("run", *settings(target__replica_timeout=1))
    finally:
        replica.follow()
    assert f"{replica.endpoint.address}: It has yet to apply the primary's last changes" in said


def test_rows_that_arrive_late_are_stale_reads_and_those_that_never_do_are_wrong(pair):
    tipoc, _, replica = pair
    as_root(replica, *HIDE_ROWS)
    try:
        with running(tipoc, "run") as stage:
            lost = stage.receipt(status=1)
        with running(tipoc, "run", *UNTIL_FINISHED) as stage:
            stage.until_measured("security_detail", 20)
            as_root(replica, *SHOW_ROWS)
            stage.until_second(8)  # A shorter window allows less lag than a busy machine causes.
            late = stage.finish().receipt()
    finally:
        as_root(replica, "SET sql_log_bin = 0", "DROP TABLE IF EXISTS mysql.hidden")
    assert codes(lost, "failure") == ["wrong_answer"]
    assert "its table company_competitor had 0 rows" in text_of(lost, "wrong_answer")
    assert late["outcomes"]["stale_reads"] == late["addresses"][1]["stale_reads"] > 0
    assert late["outcomes"]["wrong_answers"] == 0
    assert "stale_reads" in codes(late)
    assert "replica_lagging" not in codes(late)


def test_a_replica_that_is_lost_between_windows_leaves_the_next_to_the_primary(pair):
    tipoc, _, replica = pair
    ramp = settings(pressure__mode="ramp", pressure__steps="[2, 4]", pressure__duration=3)
    with running(tipoc, "run", *ramp) as stage:
        stage.until_second(0)
        replica.stop_following()  # So that the second window cannot open before the kill.
        journal = newest_run(tipoc) / "events.jsonl"
        wait_until(lambda: "window_closed" in journal.read_text(), 60, "the first window")
        replica.kill()
        try:
            first, second = stage.receipt()["steps"]
        finally:
            replica.start()
    assert first["outages"] == []
    assert [each["endpoint"] for each in second["outages"]] == [replica.endpoint.address]
    assert [each["share"] for each in second["addresses"]] == [1, 0]


def test_a_hot_standby_refuses_serializable_by_name(postgresql_pair):
    tipoc, _, standby = postgresql_pair
    level = settings(pressure__isolation="serializable")
    elsewhere = settings(
        target__read_url="[]",
        queries__mine__sql="SELECT COUNT(*) FROM broker",
        queries__mine__sessions=1,
        queries__mine__url=url_of(evolve(tipoc.endpoint, port=standby.endpoint.port)),
    )
    for said in (tipoc.refuses("run", *level), tipoc.refuses("run", *level, *elsewhere)):
        assert f'{standby.endpoint.address}: pressure.isolation is "serializable"' in said


def test_a_standby_gets_no_rows_of_an_unlogged_table_and_the_run_is_refused(postgresql_pair):
    tipoc, primary, _ = postgresql_pair
    in_world(primary, "ALTER TABLE sector SET UNLOGGED")
    try:
        assert "no rows of an UNLOGGED table: sector" in tipoc.refuses("run")
    finally:
        in_world(primary, "ALTER TABLE sector SET LOGGED")


def test_a_logical_subscriber_is_refused_without_the_long_wait(postgresql_pair, postgresql):
    tipoc, primary, _ = postgresql_pair
    source = f"host=127.0.0.1 port={primary.endpoint.port} dbname={DATABASE}"
    subscribe = f"CREATE SUBSCRIPTION s CONNECTION '{source}' PUBLICATION p"
    as_root(postgresql, f"CREATE DATABASE {DATABASE}")
    in_world(postgresql, f"{subscribe} WITH (connect = false, slot_name = NONE)")
    try:
        subscriber = url_of(evolve(postgresql.endpoint, database=DATABASE))
        said = tipoc.refuses("run", *settings(target__read_url=subscriber))
    finally:
        in_world(postgresql, "DROP SUBSCRIPTION s")
        as_root(postgresql, f"DROP DATABASE {DATABASE} WITH (FORCE)")
    assert f"{postgresql.endpoint.address} follows by logical replication" in said


def test_reads_that_conflict_with_a_standbys_recovery_are_tried_again(postgresql_pair):
    tipoc, primary, standby = postgresql_pair
    conflicts = f"SELECT conflicts FROM pg_stat_database WHERE datname = '{DATABASE}'"
    slow = settings(
        queries__slow__sql="SELECT COUNT(*), pg_sleep(0.05) FROM sector", queries__slow__weight=50
    )

    def have_been_cancelled():
        in_world(primary, "BEGIN; LOCK TABLE sector; SELECT pg_current_xact_id(); COMMIT")
        return as_root(standby, conflicts)[0][0] >= 3

    standby.configure(max_standby_streaming_delay="0")
    try:
        with running(tipoc, "run", *UNTIL_FINISHED, *slow) as stage:
            stage.until_second(0)
            wait_until(have_been_cancelled)
            stage.until_working()
            receipt = stage.finish().receipt()
    finally:
        standby.configure(max_standby_streaming_delay="30s")
    assert sum(each["retries"] for each in receipt["transactions"].values()) > 0
    assert receipt["outcomes"]["errors"] == receipt["outcomes"]["blocked"] == 0


@on_each_family("pair")
def test_the_reads_of_a_killed_replica_move_to_the_primary(pair):
    tipoc, _, replica = pair
    with running(tipoc, "run", *UNTIL_FINISHED) as stage:
        before = stage.until_measured("trade_status", 20)["window"]["measured"]["trade_status"]
        replica.kill()
        stage.until_outage()
        stage.until_measured("trade_status", 2 * before["count"])
        receipt = stage.finish().receipt()
    [outage], (writer, reader) = receipt["outages"], receipt["addresses"]
    assert (outage["endpoint"], outage["recovery_seconds"]) == (replica.endpoint.address, None)
    writes = sum(receipt["transactions"][x]["count"] for x in ("trade_order", "trade_update"))
    assert writer["transactions"] > 2 * writes
    assert reader["transactions"] > 0
    assert reader["lag_seconds"][-1] is None
    assert receipt["outcomes"]["errors"] == receipt["outcomes"]["abandoned"] == 0
    assert "correct target.read_url" in tipoc.refuses("run")
    tipoc.passes("cleanup")
    assert_valid(tipoc.root)
