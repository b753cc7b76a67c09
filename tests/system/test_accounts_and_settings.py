"""Accounts and servers that are set up in ways that tipoc does not need, or cannot use."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from attrs import evolve

from coordinator.engines.contact import choose_routes, probe_servers, target_of
from coordinator.scenario.model import TargetSettings
from coordinator.targets.database_lock import DatabaseLock
from shared.base.errors import Refusal
from shared.db.connections import connect
from shared.db.dialects.mysql import session_setup
from shared.db.queries import query
from shared.workload.statements import STATEMENT_IDS, marked
from tests.support.cli import Tipoc
from tests.support.replication import as_root
from tests.support.servers import SqlServer, databases, global_settings, url_of, wait_until


def account(server, options=""):
    endpoint = evolve(server.new_database(), user=f"u{uuid.uuid4().hex[:8]}")
    name = f"{endpoint.user}@'127.0.0.1'"
    as_root(
        server, f"CREATE USER {name} {options}", f"GRANT ALL ON {endpoint.database}.* TO {name}"
    )
    return endpoint


def refusal_at(endpoint):
    with pytest.raises(Refusal) as refused:
        probe_servers([x.control for x in choose_routes(TargetSettings(url=(url_of(endpoint),)))])
    return str(refused.value)


@pytest.mark.parametrize(
    ("options", "cure"), [("PASSWORD EXPIRE", "has expired"), ("ACCOUNT LOCK", "ACCOUNT UNLOCK")]
)
def test_an_account_that_cannot_be_used_is_given_its_own_cure(sql_server, options, cure):
    said = refusal_at(account(sql_server, options))
    assert cure in said
    assert "Start the server" not in said


@pytest.mark.full
def test_a_harmless_variable_that_the_account_may_not_set_is_left(mysql):
    endpoint = account(mysql)
    with (
        global_settings(mysql, character_set_filesystem="latin1", div_precision_increment=9),
        connect(endpoint) as connection,
    ):
        found = query(connection, "SELECT @@character_set_filesystem, @@div_precision_increment")
    assert found == [("latin1", 4)]


def test_a_variable_that_bears_on_results_and_cannot_be_set_is_named(mariadb, monkeypatch):
    monkeypatch.setitem(session_setup.PINNED, "max_user_connections", 5)  # It is read-only.
    said = refusal_at(mariadb.unused_database())
    assert "max_user_connections is '0', and tipoc needs '5'" in said
    assert "Start the server" not in said


@pytest.fixture(scope="module")
def caseless(tmp_path_factory):
    options = ["--lower-case-table-names=1", "--innodb-buffer-pool-size=32M"]
    with SqlServer(tmp_path_factory.mktemp("caseless"), options=options) as server:
        as_root(server, "CREATE DATABASE BenchDB")
        yield server


@pytest.mark.full
def test_its_own_sql_is_known_however_the_database_is_spelled(caseless):
    endpoint = evolve(caseless.endpoint, database="BenchDB")
    reader = target_of(*probe_servers([endpoint])).engine.readers(list)[endpoint]
    with connect(endpoint) as holder, connect(endpoint) as own, ThreadPoolExecutor() as pool:
        query(holder, "CREATE TABLE t (a INT PRIMARY KEY) SELECT 1 AS a")
        query(holder, "BEGIN")
        query(holder, "DELETE FROM t")
        pool.submit(query, own, marked(next(iter(STATEMENT_IDS)), "SELECT a FROM t FOR UPDATE"))
        try:
            with connect(endpoint, select_database=False) as observer:
                reader.connected(observer)
                wait_until(lambda: reader.read().gauges["lock_waiting"])
                reading = reader.read()
        finally:
            query(holder, "ROLLBACK")
    assert (reading.gauges["own_running"], reading.others) == (1, [])


@pytest.mark.full
def test_two_spellings_of_one_database_share_its_lock(caseless):
    def lock(name):
        return DatabaseLock(lambda: evolve(caseless.endpoint, database=name), pytest.fail)

    with lock("BenchDB"), pytest.raises(Refusal, match="Another tipoc stage"), lock("benchdb"):
        pass


@pytest.mark.full
def test_a_server_that_enforces_an_engine_without_transactions_is_refused(caseless, tmp_path):
    endpoint = caseless.unused_database()
    tipoc = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url_of(endpoint)}"')
    with global_settings(caseless, enforce_storage_engine="MyISAM"):
        assert "enforce_storage_engine is MyISAM" in tipoc.refuses("init")
    assert endpoint.database not in databases(caseless)


def test_a_scratch_table_has_transactions_whatever_the_default_engine(mariadb):
    """Galera would not replicate it otherwise, and its nodes would seem to be strangers."""
    endpoint = mariadb.new_database()
    with global_settings(mariadb, default_storage_engine="MyISAM"), connect(endpoint) as link:
        query(link, "CREATE TABLE t (a INT)")
        assert "ENGINE=InnoDB" in query(link, "SHOW CREATE TABLE t")[0][1]
