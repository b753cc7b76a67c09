"""Reads a MariaDB or a MySQL. SHOW is preferred, since it needs no privilege and is not counted."""

import socket
from pathlib import Path

from attrs import evolve

from coordinator.evidence.observation import Blocker, Unreadable
from coordinator.targets.process_list import LONG_S, Process, first_blocker, running_in
from coordinator.targets.reader import POOL_PAGES, Reader, Reading, values_of
from shared.db.dialects.mysql.dialect import shown
from shared.db.queries import Connection

# Each figure is the sum of those of its status variables that the server has.
_COUNTERS = {
    "buffer_pool_reads": "Innodb_buffer_pool_read_requests",
    "buffer_pool_misses": "Innodb_buffer_pool_reads",
    POOL_PAGES: "Innodb_buffer_pool_pages_data",
    "rows_read": "Handler_read_first Handler_read_key Handler_read_last Handler_read_next "
    "Handler_read_prev Handler_read_rnd Handler_read_rnd_next",
    "temporary_tables": "Created_tmp_tables",
    "temporary_disk_tables": "Created_tmp_disk_tables",
    "sorts": "Sort_range Sort_scan",
    "sorted_rows": "Sort_rows",
    "lock_waits": "Innodb_row_lock_waits",
    "lock_wait_ms": "Innodb_row_lock_time",
    "deadlocks": "Innodb_deadlocks",
    "redo_bytes": "Innodb_os_log_written",
    "redo_writes": "Innodb_log_writes",
    "flushes": "Innodb_data_fsyncs",
}
_GAUGES = {
    "threads_running": "Threads_running",
    "lock_waiting": "Innodb_row_lock_current_waits",
    "purge_lag": "Innodb_history_list_length",
    "redo_used": "Innodb_checkpoint_age Innodb_redo_log_logical_size",
    "redo_room": "Innodb_checkpoint_max_age Innodb_redo_log_capacity_resized",
}
_NAMES = " ".join([*_COUNTERS.values(), *_GAUGES.values()]).split()
_METRICS = """SELECT NAME, COUNT FROM information_schema.INNODB_METRICS
    WHERE NAME IN ('lock_deadlocks', 'trx_rseg_history_len')"""
_WAITS = """SELECT waiter.trx_mysql_thread_id AS waiter, holder.trx_mysql_thread_id AS holder
    FROM {0} JOIN information_schema.INNODB_TRX AS waiter ON waiter.trx_id = requesting_{1}_id
    JOIN information_schema.INNODB_TRX AS holder ON holder.trx_id = blocking_{1}_id
    ORDER BY holder.trx_started LIMIT 500"""
_TRANSACTIONS = """SELECT trx_mysql_thread_id, trx_state = 'LOCK WAIT' AS waits
    FROM information_schema.INNODB_TRX WHERE trx_rows_locked ORDER BY trx_started LIMIT 500"""
_PROCESS = "GRANT PROCESS ON *.*"
_OTHERS = "other users' sessions and transactions"
_MOST_SESSIONS = 2**20  # A count of waits beyond it has wrapped around zero.


class InnodbReader(Reader):
    """As it stands, it suits MariaDB."""

    _waits_sql = _WAITS.format("information_schema.INNODB_LOCK_WAITS", "trx")
    _waits_grant = _PROCESS
    _replica_grant = "GRANT REPLICA MONITOR ON *.*"

    def connected(self, connection: Connection) -> None:
        super().connected(connection)
        self._is_replica = True
        self._ask(_OTHERS, _TRANSACTIONS, _PROCESS)
        self._lock_waits()

    def read(self) -> Reading:
        sql = "SHOW GLOBAL STATUS WHERE Variable_name IN %s"
        status = dict(values_of(self._ask("the server's counters", sql, args=[_NAMES])))
        gauges = _sums(_GAUGES, status)
        used, room = gauges.pop("redo_used", None), gauges.pop("redo_room", None)
        waiting = gauges.pop("lock_waiting", None)
        reading = Reading(_sums(_COUNTERS, status), dict(gauges))
        if used is not None and room:
            reading.gauges["checkpoint_share"] = round(used / room, 4)
        self._add_replica_lag(reading)
        self._add_sessions(reading, 0 if waiting and not 0 < waiting < _MOST_SESSIONS else waiting)
        return reading

    def pid_file(self) -> Path | None:
        found = shown(self._connection, "GLOBAL VARIABLES", ("hostname", "pid_file", "datadir"))
        if found.get("hostname") != socket.gethostname() or not found.get("pid_file"):
            return None
        return Path(found.get("datadir", ""), found["pid_file"])

    def _add_replica_lag(self, reading: Reading) -> None:
        if not self._is_replica:
            return
        rows = self._ask("replica lag", "SHOW REPLICA STATUS", self._replica_grant)
        self._is_replica = bool(rows)
        lags = [x.get("Seconds_Behind_Source", x.get("Seconds_Behind_Master")) for x in rows or ()]
        if known := [float(lag) for lag in lags if lag is not None]:
            reading.gauges["replica_lag_s"] = max(known)

    def _add_sessions(self, reading: Reading, waiting: int | None) -> None:
        if (rows := self._ask("the process list", "SHOW PROCESSLIST")) is None:
            return
        processes = self._processes(rows)
        running = running_in(processes, self._database)
        reading.add_sessions(running, waiting)
        is_long = running.longest_s >= LONG_S
        if (waiting or is_long) and _OTHERS not in self.unreadable:
            waits = self._lock_waits()
            reading.blocker = first_blocker(waits, processes, self._database, self._own_sessions)
            if waiting and is_long and not waits:
                reading.blocker = self._oldest_transaction(processes)

    def _lock_waits(self) -> list[tuple[int, int]]:
        what, grant = "who blocks whom", self._waits_grant
        if refused := self.unreadable.get(_OTHERS):
            self.unreadable[what] = Unreadable(what, refused.reason, refused.grant and grant)
        rows = self._ask(what, self._waits_sql, grant)
        return [(int(waiter), int(holder)) for waiter, holder in values_of(rows)]

    def _oldest_transaction(self, processes: list[Process]) -> Blocker | None:
        """For a MySQL without its performance schema, which shows only who waits."""
        rows = values_of(self._ask(_OTHERS, _TRANSACTIONS, _PROCESS))
        holders = [int(session) for session, waits in rows if not waits][:1]
        pairs = [(int(session), holder) for session, waits in rows if waits for holder in holders]
        found = first_blocker(pairs, processes, self._database, self._own_sessions)
        return found and evolve(found, proven=False)


class MysqlReader(InnodbReader):
    _waits_sql = _WAITS.format("performance_schema.data_lock_waits", "engine_transaction")
    _waits_grant = f"{_PROCESS}; GRANT SELECT ON performance_schema.data_lock_waits"
    _replica_grant = "GRANT REPLICATION CLIENT ON *.*"

    def read(self) -> Reading:
        reading = super().read()
        for name, count in values_of(self._ask("deadlocks and purge lag", _METRICS, _PROCESS)):
            if name == "lock_deadlocks":
                reading.counters["deadlocks"] = count
            else:
                reading.gauges["purge_lag"] = count
        return reading


def _sums(figures: dict[str, str], status: dict[str, str]) -> dict[str, int]:
    found = {
        figure: [int(status[name]) for name in names.split() if name in status]
        for figure, names in figures.items()
    }
    return {figure: sum(values) for figure, values in found.items() if values}
