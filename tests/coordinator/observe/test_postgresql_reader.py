from contextlib import contextmanager

import pytest
from attrs import evolve

from coordinator.analysis.diagnosis.locks import blocker_phrase
from coordinator.engines.postgresql.counters import Checkpoints, Evictions
from coordinator.engines.postgresql.reader import PostgresqlReader
from coordinator.engines.postgresql.sessions import Session, vacuum_gauges
from coordinator.observe.plans import PlanKeeper
from coordinator.targets.process_list import running_in
from shared.db.connections import connect, dialect_at
from shared.db.queries import query
from shared.db.session_settings import SessionSettings
from shared.workload.statements import marked
from tests.support.observed import TRADES
from tests.support.servers import wait_until
from tests.support.targets import target_at


def session(sql, wait=(None, None), user="bench", database="ours", age=None):
    return Session(1, user, database, age, "active", *wait, 3, sql)


def test_only_another_clients_work_is_other_load():
    sessions = [
        session(marked(TRADES, "SELECT 1"), ("Lock", "transactionid")),
        session(marked(TRADES, "SELECT 1"), ("Client", "ClientRead")),
        session("BEGIN ISOLATION LEVEL REPEATABLE READ"),
        session("autovacuum: VACUUM public.trade", user=None),
        session("START_REPLICATION 0/3000000", database=None),
        session("SELECT pg_sleep(9)", ("Timeout", "PgSleep")),
        session("SELECT * FROM big WHERE card = '4111'"),
    ]
    running = running_in(map(Session.as_process, sessions), "ours")
    assert (running.own, running.table_lock_waits) == (1, 1)
    assert [each.sql for each in running.others] == ["SELECT * FROM big WHERE card = ..."]


def test_vacuum_is_held_back_by_this_database_and_by_standbys():
    sessions = [session("", user=None, age=900), session("", database="other", age=800)]
    sessions += [session("", database=None, age=70), session("", age=5)]
    assert vacuum_gauges(sessions, "ours") == {"vacuum_running": 1, "oldest_snapshot_age": 70}


@pytest.mark.parametrize(
    ("readings", "totals"),
    [
        ([(500, 0), (550, 0), (599, 0)], [0, 0, 0]),
        ([(500, 0), (550, 0), (620, 0), (630, 0)], [0, 0, 70, 80]),
        ([(500, 7), (510, 7), (530, 8)], [0, 0, 20]),
        ([(500, 0), (700, 0), (10, 0), (30, 0)], [0, 200, 200, 200]),
    ],
)
def test_a_miss_evicts_only_once_the_cache_is_proved_full(readings, totals):
    evictions = Evictions()
    rows = [{"buffer_pool_misses": x, "cleaned": y, "pool_blocks": 100} for x, y in readings]
    assert [evictions.total(row) for row in rows] == totals


def test_a_checkpoint_runs_from_its_first_block_to_the_end_of_its_sync():
    checkpoints, readings = Checkpoints(), [(5, 9), (5, 9), (8, 9), (8, 9), (8, 40), (8, 40)]
    found = [
        checkpoints.was_running({"checkpoint_blocks": x, "checkpoint_ms": y}) for x, y in readings
    ]
    assert found == [False, False, True, True, True, False]


@contextmanager
def reader_at(endpoint):
    with connect(endpoint, select_database=False) as connection:
        reader = PostgresqlReader(dialect_at(endpoint), endpoint.database, lambda: ["ours"])
        reader.connected(connection)
        yield reader


@pytest.fixture
def endpoint(postgresql):
    endpoint = postgresql.account()
    with connect(endpoint, select_database=False) as connection:
        query(connection, f"CREATE DATABASE {endpoint.database}")
    with connect(endpoint) as connection:
        query(connection, "CREATE TABLE item AS SELECT n AS code FROM generate_series(1, 20000) n")
        query(connection, "CREATE TABLE few AS SELECT n AS code FROM generate_series(1, 900) n")
        query(connection, "CREATE INDEX i ON item (code); ANALYZE item, few")
    return endpoint


@pytest.mark.full
def test_an_ordinary_role_names_the_holder_and_its_grant_shows_the_rest(postgresql, endpoint):
    with connect(endpoint) as ours, connect(evolve(endpoint, user="postgres")) as other:
        assert dialect_at(endpoint).take_name(ours, "ours")
        query(other, "BEGIN; SELECT * FROM item WHERE code = 1 FOR UPDATE")
        ours.pgconn.send_query(marked(TRADES, "DELETE FROM item WHERE code = 1").encode())
        with reader_at(endpoint) as reader:
            blocker = wait_until(lambda: reader.read().blocker)
            assert reader.read().wait_events == {"Lock:transactionid": 1}
        assert (blocker.other_client, blocker.statement) == (True, TRADES)
        assert "user postgres, whose statement tipoc may not see" in blocker_phrase(blocker)
        [unseen] = reader.unreadable.values()
        with connect(postgresql.endpoint) as admin:
            query(admin, unseen.grant)
        with reader_at(endpoint) as reader:
            assert "idle in its transaction" in blocker_phrase(reader.read().blocker)
        assert reader.unreadable == {}


@pytest.mark.full
def test_a_view_that_fails_costs_only_its_own_figures(endpoint):
    with connect(evolve(endpoint, user="postgres")) as admin:
        query(admin, "REVOKE SELECT ON pg_stat_wal FROM PUBLIC")
    with connect(endpoint) as connection:  # The privileges on views are this database's alone.
        reader = PostgresqlReader(dialect_at(endpoint), endpoint.database, list)
        reader.connected(connection)
        counters = reader.read().counters
    assert {"commits", "forced_checkpoints"} <= counters.keys()
    assert "redo_bytes" not in counters
    assert "permission denied" in reader.unreadable["pg_stat_wal"].reason


@pytest.mark.full
def test_a_scan_is_judged_by_its_table_and_not_by_the_rows_that_it_returns(endpoint):
    target = target_at(endpoint)
    keeper, sessions = PlanKeeper(target), SessionSettings(target.topology)
    examples = {x: marked(x, f"SELECT * FROM {x} WHERE code = 7") for x in ("item", "few")}
    plans, _ = keeper.explain(1, examples, sessions)
    assert [(bool(x.steps), x.problem) for x in plans.values()] == [(True, None)] * 2
    with connect(endpoint) as connection:
        query(connection, "DROP INDEX i")
    [changed] = keeper.explain(2, examples, sessions)[1]
    assert changed.change == "item is read by a scan, and was read by i in window 1"
    assert changed.problem == "scans all of item (about 20,000 rows)"
    assert target.engine.statement_counter(target.topology)() is None
