"""The engine's own checks and messages."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from shared.db.connections import connect
from shared.db.queries import query
from shared.world.catalog import TABLES
from tests.support.servers import wait_until
from tests.support.targets import target_at

pytestmark = pytest.mark.full


@pytest.fixture
def target(postgresql):
    target = target_at(postgresql.new_database())
    options = "WITH (autovacuum_enabled = off)"
    with target.connect() as connection:
        query(connection, target.dialect.create_table_sql(TABLES["sector"], 1, options=options))
    return target


def test_statistics_pass_only_once_the_rows_have_been_analyzed(target):
    statistics = target.engine.statistics()
    with target.connect() as connection:

        def problem():
            return statistics.validate(connection, {"sector": 1})["sector"].problem

        query(connection, "INSERT INTO sector VALUES ('EN', 'Energy')")
        assert "an empty table's" in problem()
        query(connection, "VACUUM sector")
        assert "no statistics for its column sc_id" in problem()
        statistics.analyze(connection, "sector")
        assert problem() is None


@pytest.fixture
def contention(target):
    """Our connection, another client's, a watcher's, and a thread in which ours can wait."""
    with (
        ThreadPoolExecutor(1) as pool,
        target.connect() as ours,
        target.connect(select_database=False) as watcher,
        connect(target.topology.writers[0]) as theirs,
    ):
        yield ours, theirs, watcher, pool


def test_a_wait_for_a_lock_names_its_holder(target, contention):
    [endpoint] = target.topology.writers
    ours, theirs, watcher, pool = contention
    session, holder = map(target.dialect.session_id, (ours, theirs))
    query(theirs, "BEGIN; SELECT * FROM sector")
    dropping = pool.submit(query, ours, "DROP TABLE sector")
    waits = wait_until(lambda: target.engine.lock_waits(watcher, endpoint, [session], 0))
    query(theirs, "COMMIT")
    dropping.result()
    assert waits[session].startswith("DROP TABLE sector is waiting")
    assert f"connection {holder} (postgres)" in waits[session]


def test_a_long_statement_that_has_only_just_met_a_lock_is_not_told(target, contention):
    [endpoint] = target.topology.writers
    ours, theirs, watcher, pool = contention
    session = target.dialect.session_id(ours)
    query(theirs, "SELECT pg_advisory_lock(1)")
    waiting = pool.submit(query, ours, "SELECT pg_sleep(4); SELECT pg_advisory_lock(1)")
    wait_until(lambda: target.engine.lock_waits(watcher, endpoint, [session], 0))
    age = "SELECT extract(epoch FROM now() - query_start) FROM pg_stat_activity WHERE pid = %s"
    [(age_s,)] = query(watcher, age, [session])
    told = target.engine.lock_waits(watcher, endpoint, [session], float(age_s))
    query(theirs, "SELECT pg_advisory_unlock(1)")
    waiting.result()
    assert told == {}
