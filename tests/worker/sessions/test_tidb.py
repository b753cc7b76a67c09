"""Naming and ending sessions on TiDB, and its passing faults, against the stand-in."""

import pytest

from shared.base.dialect import ServerKind
from shared.db.connections import connect
from shared.db.queries import query
from shared.db.session_tags import end_sessions
from shared.db.topology import Topology
from tests.standins.tidb import Fault, Tidb
from tests.support.sessions import Rig
from tests.worker.sessions.bank import FORMS, Bank, deposit
from worker.sessions.engine import JobStatus

NAMED = "SELECT ID FROM information_schema.CLUSTER_PROCESSLIST WHERE SESSION_ALIAS LIKE 'tipoc-%'"


@pytest.mark.parametrize("form", FORMS)
def test_sessions_are_ended_by_their_alias_and_come_back(mariadb, tmp_path, form):
    with (
        Tidb(mariadb, tmp_path) as tidb,
        Bank(tidb) as bank,
        Rig([bank.endpoint], ServerKind.TIDB, sessions=2, **FORMS[form]) as rig,
        connect(bank.endpoint) as watcher,
    ):
        rig.until_connected(2)
        assert rig.run(deposit(1)).status is JobStatus.DONE
        assert len(query(watcher, NAMED)) == 2
        assert end_sessions(
            Topology.of_one_server(ServerKind.TIDB, [bank.endpoint]), rig.tag, 2, 60
        )
        assert query(watcher, NAMED) == []
        assert rig.run(deposit(2)).status is JobStatus.DONE
        assert (rig.events, rig.engine.reconnects > 0) == ([], True)
        assert bank.state() == ([2, 0, 0], [1, 2])


@pytest.fixture(params=["tuned-text", "plain-text"])
def deposit_under(request, mariadb, tmp_path):
    """Makes one deposit that meets a fault, and returns its status and the bank's state."""

    def deposit_under(fault):
        with (
            Tidb(mariadb, tmp_path) as tidb,
            Bank(tidb) as bank,
            Rig([bank.endpoint], ServerKind.TIDB, **FORMS[request.param]) as rig,
        ):
            tidb.play.faults.append(fault)
            status = rig.run(deposit(1)).status
            assert tidb.play.faults == []
            return status, bank.state()

    return deposit_under


ONCE = (JobStatus.DONE, ([1, 0, 0], [1]))


@pytest.mark.parametrize(
    ("number", "message"),
    [
        (1105, "pessimistic lock retry limit reached"),
        (8005, "Write conflict, txnStartTS 1 is stale"),
        (8229, "TTL manager has timed out"),
        (8252, "Exceeded resource group quota limitation"),
        (9008, "Store token is up to the limit"),
    ],
)
def test_a_passing_fault_is_retried(deposit_under, number, message):
    assert deposit_under(Fault("INSERT INTO note", number, message)) == ONCE


def test_any_other_1105_is_still_a_rejection(deposit_under):
    fault = Fault("INSERT INTO note", 1105, "runtime error: index out of range")
    assert deposit_under(fault) == (JobStatus.BLOCKED, ([0, 0, 0], []))


@pytest.mark.parametrize("landed", [True, False])
@pytest.mark.parametrize("number", [8252, 9008])
def test_a_throttled_commit_is_looked_up_before_any_retry(deposit_under, number, landed):
    assert deposit_under(Fault("COMMIT$", number, "throttled", after_the_work=landed)) == ONCE
