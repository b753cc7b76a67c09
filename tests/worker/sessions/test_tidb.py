"""Naming and ending sessions the way TiDB wants it, against the stand-in."""

import pytest

from shared.base.dialect import ServerKind
from shared.db.connections import connect
from shared.db.queries import query
from shared.db.session_tags import end_sessions
from shared.db.topology import Topology
from tests.standins.tidb import Tidb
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
