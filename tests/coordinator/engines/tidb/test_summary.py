"""What tipoc takes from TiDB's statement summary, as the stand-in keeps it."""

import pytest
from attrs import evolve

from shared.db.connections import connect
from shared.db.queries import query
from shared.workload.statements import marked
from tests.standins.statement_summary import HISTORY_SIZE
from tests.support.targets import target_at

COUNT = "SELECT COUNT(*) FROM trade WHERE t_id > "
COALESCE = "SELECT COALESCE(SUM(t_id), 0) FROM trade WHERE t_id > "


@pytest.fixture
def endpoint(standin):
    """Of a database with capitals in its name."""
    name = f"Bench{standin.unused_database().database}"
    standin.ask(f"CREATE DATABASE {name}")
    standin.ask(f"CREATE TABLE {name}.trade (t_id INT)")
    return evolve(standin.endpoint, database=name)


@pytest.fixture
def engine(standin, endpoint):
    return target_at(endpoint, version=standin.version()).engine


@pytest.fixture
def count(engine):
    return engine.statement_counter(engine._target.topology)


def send(endpoint, times):
    with connect(endpoint) as connection:
        for _ in range(times):
            query(connection, f"{COUNT}1")


def execute(endpoint, id, sql, times):
    with connect(endpoint) as connection:
        query(connection, "PREPARE s FROM %s", [marked(id, f"{sql}?")])
        for _ in range(times):
            query(connection, "EXECUTE s USING 1")


def test_a_database_with_capitals_is_counted(endpoint, count):
    before = count()
    send(endpoint, 7)
    assert count() - before == 7


def test_its_statements_are_not_other_clients(standin, endpoint, engine):
    [reader], other = engine.readers(list).values(), standin.new_database()
    with connect(endpoint, select_database=False) as own, connect(other) as connection:
        reader.connected(own)
        before = reader.read().counters
        send(endpoint, 7)
        query(connection, "SELECT 1")
        after = reader.read().counters
    assert {name: after[name] - before[name] for name in after} == {"other_statements": 1}


def test_the_count_does_not_fall_when_the_history_drops_its_oldest(standin, endpoint, count):
    for _ in range(HISTORY_SIZE):
        standin.summary.next_interval()
        send(endpoint, 3)
    before = count()
    send(endpoint, 1)
    standin.summary.next_interval()
    send(endpoint, 1)
    assert count() - before == 2


@pytest.mark.parametrize("loss", ["restart", "long window", "silent node"])
def test_there_is_no_count_if_the_summary_lost_some_of_it(standin, endpoint, count, loss):
    send(endpoint, 3)
    assert count() is not None
    if loss == "restart":
        standin.summary.restart()
    elif loss == "silent node":
        standin.play.silent_nodes = {"tidb"}
    for _ in range(HISTORY_SIZE if loss == "long window" else 1):
        standin.summary.next_interval()
        send(endpoint, 5)
    assert count() is None


def test_other_statements_do_not_hide_an_evicted_one(standin, endpoint, count):
    send(endpoint, 3)
    assert count() is not None
    standin.summary.evict(COUNT)
    execute(endpoint, "c.coalesce", COALESCE, 5)
    assert count() is None


def test_plan_cache_hits_are_those_since_the_start(standin, endpoint, engine):
    execute(endpoint, "a.cached", COUNT, 9)
    cache = engine.plan_cache()
    execute(endpoint, "a.cached", COUNT, 3)
    standin.summary.next_interval()
    execute(endpoint, "b.same_sql", COUNT, 2)
    execute(endpoint, "c.coalesce", COALESCE, 4)
    cache.finish()

    def use(id, example):
        found = cache.use(id, example and marked(id, example))
        return found.hits, found.executions

    assert use("a.cached", f"{COUNT}-5") == use("b.same_sql", f"{COUNT}'it''s'") == (3, 5)
    assert use("c.coalesce", None) == (0, 4)
    assert use("d.never_sent", "SELECT 1 FROM trade") == (None, None)
    assert "no row" in cache.use("d.never_sent", None).reason


def test_a_summary_that_is_off_gives_a_reason(standin, engine):
    standin.play.variables["tidb_enable_stmt_summary"] = "OFF"
    cache = engine.plan_cache()
    cache.finish()
    assert "tidb_enable_stmt_summary" in cache.use("a", None).reason
