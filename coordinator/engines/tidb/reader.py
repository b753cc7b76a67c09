"""Reads a TiDB cluster through one address. Each cluster table asks every node, so it is seldom."""

from functools import cached_property

from coordinator.engines.tidb.cluster_load import ClusterLoad
from coordinator.engines.tidb.summary import OF_OTHER_SCHEMAS, RunningTotal, is_whole
from coordinator.evidence.observation import ClusterNode
from coordinator.targets.process_list import first_blocker, running_in
from coordinator.targets.reader import Reader, Reading, values_of
from shared.db.endpoint import Endpoint
from shared.db.queries import Connection

PROCESS = "GRANT PROCESS ON *.*"
NODES = "SELECT TYPE, INSTANCE, VERSION FROM information_schema.CLUSTER_INFO ORDER BY 1, 2"
_PROCESSES = """SELECT ID, USER, HOST, DB, COMMAND, TIME, STATE, LEFT(INFO, 100)
    FROM information_schema.CLUSTER_PROCESSLIST"""
_WAITS = "SELECT TRX_ID, CURRENT_HOLDING_TRX_ID FROM information_schema.DATA_LOCK_WAITS LIMIT 500"
_TRANSACTIONS = "SELECT ID, SESSION_ID FROM information_schema.CLUSTER_TIDB_TRX"


class TidbReader(Reader):
    """It gives no rows read: TiDB has only a rounded average, of the coprocessor's keys."""

    every_s = 10

    @cached_property
    def _others(self) -> RunningTotal:
        return RunningTotal()

    def connected(self, connection: Connection) -> None:
        super().connected(connection)
        if rows := values_of(self._ask("the cluster's topology", NODES, PROCESS)):
            self.nodes = [ClusterNode(*map(str, row)) for row in rows]

    def host_source(self, endpoint: Endpoint) -> ClusterLoad:
        return ClusterLoad(endpoint, PROCESS)

    def read(self) -> Reading:
        reading = Reading()
        rows = self._ask("the statement summary", OF_OTHER_SCHEMAS, PROCESS, [self._database])
        if rows is not None and is_whole(self._connection):
            others = self._others.add(values_of(rows))
            reading.counters = {} if others is None else {"other_statements": others}
        waits = self._ask("who blocks whom", _WAITS, PROCESS)
        if (rows := self._ask("the process list", _PROCESSES, PROCESS)) is not None:
            processes = self._processes(rows)
            running = running_in(processes, self._database)
            reading.add_sessions(running, None if waits is None else len(waits))
            reading.gauges["threads_running"] = running.own + len(running.others)
            if waits:
                session = dict(values_of(self._ask("transactions", _TRANSACTIONS, PROCESS)))
                pairs = [
                    (int(session[waiter]), int(session[holder]))
                    for waiter, holder in values_of(waits)
                    if waiter in session and holder in session
                ]
                own = self._own_sessions
                reading.blocker = first_blocker(pairs, processes, self._database, own)
        self.selects = 0  # They name no database, and TiDB's count is that of tipoc's.
        return reading
