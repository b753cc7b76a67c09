import time
from types import SimpleNamespace

import pytest
from attrs import evolve

from coordinator.audit.jobs import run_jobs
from coordinator.engines.contact import choose_routes
from coordinator.scenario.model import TargetSettings
from coordinator.targets import database_lock
from coordinator.targets.database_lock import DatabaseLock, lock_name
from coordinator.targets.resource_estimate import AUDIT_SESSIONS
from shared.base.errors import Refusal
from shared.db.connections import connect
from shared.db.errors import DbError
from shared.db.queries import query
from tests.support.servers import SqlServer, url_of, wait_until
from tests.support.targets import target_at


def holder(endpoint):
    with connect(endpoint, select_database=False) as connection:
        return query(connection, "SELECT IS_USED_LOCK(%s)", (lock_name(endpoint.database),))[0][0]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(database_lock, "_PATIENCE_S", 0)
    monkeypatch.setattr(database_lock, "_CHECK_EVERY_S", 0.05)


def test_parallel_keeps_order_and_its_first_error_ends_the_rest(sql_server):
    endpoint = sql_server.new_database()
    target = target_at(endpoint)
    rows = target.parallel(query, ["SELECT 1 + SLEEP(0.1)", "SELECT 2"], 2)
    assert rows == [[(1,)], [(2,)]]

    def running():
        with connect(endpoint) as connection:
            return any("SLEEP(901)" in str(row) for row in query(connection, "SHOW PROCESSLIST"))

    def work(connection, sql):
        if "absent" in sql:
            wait_until(running)
        query(connection, sql)

    with pytest.raises(DbError, match="absent"):
        target.parallel(work, ["SELECT SLEEP(901)", "SELECT * FROM absent"], 2)
    wait_until(lambda: not running())


def test_a_connection_waits_for_the_place_of_one_that_is_closing(mariadb, monkeypatch):
    endpoint = mariadb.unused_database()
    endpoint = evolve(endpoint, user=endpoint.database)
    with connect(mariadb.endpoint) as admin:
        query(admin, f"CREATE USER {endpoint.user}@localhost WITH MAX_USER_CONNECTIONS 1")
    target, closing = (
        target_at(endpoint, version="MariaDB"),
        [connect(endpoint, select_database=False)],
    )
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: closing.clear())
    monkeypatch.setattr("shared.base.waiting.time", clock)
    with target.connect(select_database=False):
        assert not closing
        monkeypatch.setattr("coordinator.targets.target._ROOM_PATIENCE_S", 0)
        with pytest.raises(DbError, match="max_user_connections"):
            target.connect(select_database=False)


def test_the_demand_counts_the_sessions_that_an_audit_opens(mariadb, monkeypatch):
    target, asked = target_at(mariadb.endpoint, mariadb.endpoint, version="MariaDB"), []
    monkeypatch.setattr(target, "parallel", lambda work, jobs, threads, **_: asked.append(threads))
    run_jobs(target, [print])
    assert asked == [2 * AUDIT_SESSIONS]


def test_a_missing_tls_file_is_named(mariadb, tmp_path):
    settings = TargetSettings((url_of(mariadb.unused_database()),), "verify", f"{tmp_path}/absent")
    with pytest.raises(Refusal, match=r"target\.tls_ca: cannot read .*absent"):
        choose_routes(settings)


def test_the_lock_keeps_a_second_stage_out_even_after_a_restart(tmp_path, impatient):
    lost = []
    with SqlServer(tmp_path / "server") as server:
        endpoint = server.unused_database()
        with DatabaseLock(lambda: endpoint, lost.append):
            server.kill()
            server.start()
            wait_until(lambda: holder(endpoint))
            with pytest.raises(Refusal, match="Another tipoc stage"):
                DatabaseLock(lambda: endpoint, lost.append).__enter__()
        wait_until(lambda: not holder(endpoint))
    assert not lost


def test_a_lock_lost_to_another_stage_is_reported(mariadb, impatient):
    endpoint, lost = mariadb.unused_database(), []
    with DatabaseLock(lambda: endpoint, lost.append), connect(mariadb.endpoint) as other:
        other.send_query(f"SELECT GET_LOCK('{lock_name(endpoint.database)}', 60)")
        with connect(mariadb.endpoint) as admin:
            wait_until(lambda: "User lock" in str(query(admin, "SHOW PROCESSLIST")))
            query(admin, f"KILL {holder(endpoint)}")
        assert "did not have it to itself" in wait_until(lambda: lost)[0]
