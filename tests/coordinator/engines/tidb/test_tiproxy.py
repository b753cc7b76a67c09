"""Behind TiProxy, the greeting, the process list and Ssl_cipher each speak of something else."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from attrs import evolve

from coordinator.targets import waits
from shared.base.dialect import ServerKind
from shared.db.connections import connect
from shared.db.errors import DbError
from shared.db.queries import query
from tests.support.servers import wait_until
from tests.support.sessions import Rig
from tests.support.targets import target_at
from tests.worker.sessions.bank import Bank, deposit
from worker.sessions.engine import JobStatus


@pytest.fixture
def bank(standin):
    standin.put_behind_tiproxy()
    with Bank(standin) as bank:
        yield bank


def test_an_ended_statement_is_killed_in_the_server(standin, bank):
    target = target_at(bank.endpoint, version=standin.version())
    sql = "UPDATE account SET balance = 1 WHERE id = 1"
    running = "SELECT 1 FROM information_schema.PROCESSLIST WHERE INFO = %s AND DB = %s"
    with bank.lock(1), ThreadPoolExecutor(1) as pool, target.connect() as connection:
        query(connection, "SET innodb_lock_wait_timeout = 600")
        pool.submit(query, connection, sql)
        wait_until(lambda: standin.ask(running, [sql, target.database]))
        [(session,)] = standin.ask(running.replace("1", "ID"), [sql, target.database])
        target.end_statements()
        assert standin.killed == [session]


def test_a_wait_on_another_node_is_told_with_its_holder(standin, bank, monkeypatch):
    monkeypatch.setattr(waits, "SILENT_WAIT_S", 0)
    monkeypatch.setattr(waits, "_LOOK_EVERY_S", 0.05)
    target, said = target_at(bank.endpoint, version=standin.version()), []
    with ThreadPoolExecutor(1) as pool, target.connect() as connection:
        with bank.lock(1) as holder, waits.WaitWatcher(target, said.append):
            standin.play.metadata_lock_holders = [*query(holder, "SELECT CONNECTION_ID()")[0]]
            dropping = pool.submit(query, connection, "DROP TABLE account")
            wait_until(lambda: said, 20)
        dropping.result()
    assert f"Look at connection {standin.play.metadata_lock_holders[0]} (root@" in said[0]


def test_tls_behind_the_proxy_does_not_stop_the_tuned_transport(bank):
    with Rig([bank.endpoint], ServerKind.TIDB) as rig:
        rig.until(lambda: rig.events or rig.engine.connected(rig))
        assert rig.events == []
        assert rig.run(deposit(1)).status is JobStatus.DONE


def test_tls_behind_the_proxy_does_not_pass_for_the_clients(bank):
    with pytest.raises(DbError) as refused:
        connect(evolve(bank.endpoint, tls="required"))
    assert refused.value.number == 2026
