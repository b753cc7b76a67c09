"""Reads a PostgreSQL. It stays out of the attempt's database, which a restore may have to drop."""

from collections.abc import Sequence
from contextlib import suppress

import psutil
from attrs import evolve

from coordinator.engines.postgresql.counters import DATABASE, Checkpoints, Evictions, views_of
from coordinator.engines.postgresql.sessions import (
    SESSIONS,
    Session,
    own_at_work,
    vacuum_gauges,
    wait_events,
)
from coordinator.evidence.observation import Blocker, Unreadable
from coordinator.targets.process_list import first_blocker, running_in
from coordinator.targets.reader import Reader, Reading, values_of
from shared.db.queries import Connection

_RELEASE = "SELECT current_setting('server_version_num')::int / 10000"
_ROLE = "SELECT pg_has_role('pg_read_all_stats', 'USAGE'), quote_ident(current_user)"
_OTHERS = "the statements of other roles"
_BLOCKERS = "SELECT pid, pg_blocking_pids(pid) FROM pg_stat_activity WHERE pid IN %s"
_MOST_WAITERS = 20  # Each call holds up the server's locking. The oldest waits lead to the holder.
_LAG = """SELECT CASE WHEN pg_last_wal_receive_lsn() = pg_last_wal_replay_lsn() THEN 0
        ELSE extract(epoch FROM now() - pg_last_xact_replay_timestamp()) END::float8
    WHERE pg_is_in_recovery()"""
_OWN_PROCESS = """SELECT pid, extract(epoch FROM backend_start)::float8 AS started
    FROM pg_stat_activity WHERE pid = pg_backend_pid()"""
_SAME_START_S = 3  # The system knows a process's start only from the second in which it booted.


class PostgresqlReader(Reader):
    def connected(self, connection: Connection) -> None:
        super().connected(connection)
        releases = values_of(self._ask("its release", _RELEASE))
        self._views = views_of(releases[0][0] if releases else 0)
        self._evictions, self._checkpoints = Evictions(), Checkpoints()
        self._is_standby = True
        for sees_all, role in values_of(self._ask("its own privileges", _ROLE)):
            if not sees_all:
                reason, grant = "The role sees only its own.", f"GRANT pg_read_all_stats TO {role}"
                self.unreadable[_OTHERS] = Unreadable(_OTHERS, reason, grant)

    def process_id(self) -> int | None:
        """It tells no host name, so this session's process must be here, and have its age."""
        for pid, started in values_of(self._ask("its own process", _OWN_PROCESS)):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                is_as_old = abs(process.create_time() - (started or 0)) < _SAME_START_S
                if is_as_old and process.name().startswith(("postgres", "postmaster")):
                    return int(pid)
        return None

    def read(self) -> Reading:
        reading = Reading()
        self._add_sessions(reading)
        self._add_counters(reading)
        self._add_replica_lag(reading)
        return reading

    def _add_counters(self, reading: Reading) -> None:
        rows = self._ask("pg_stat_database", DATABASE, args=[self._database]) or []
        for view, sql in self._views.items():
            rows += self._ask(view, sql) or []
        counters = {name: int(x) for row in rows for name, x in row.items() if x is not None}
        if (evictions := self._evictions.total(counters)) is not None:
            counters["buffer_pool_evictions"] = evictions
        if (was_running := self._checkpoints.was_running(counters)) is not None:
            reading.gauges["checkpoint_running"] = int(was_running)
        reading.counters |= counters

    def _add_replica_lag(self, reading: Reading) -> None:
        rows = values_of(self._ask("replica lag", _LAG)) if self._is_standby else []
        self._is_standby = bool(rows)
        if rows and (lag_s := rows[0][0]) is not None:
            reading.gauges["replica_lag_s"] = round(lag_s, 3)

    def _add_sessions(self, reading: Reading) -> None:
        sessions = [Session(*row) for row in values_of(self._ask("pg_stat_activity", SESSIONS))]
        if not sessions:
            return
        own = own_at_work(sessions, self._database)
        # No counter has the waits for row locks. They are among the sessions' own.
        reading.add_sessions(running_in(map(Session.as_process, sessions), self._database), 0)
        reading.wait_events = wait_events(own)
        reading.gauges |= vacuum_gauges(sessions, self._database)
        if waiters := sorted((x for x in own if x.wait_type == "Lock"), key=lambda x: -x.seconds):
            reading.blocker = self._blocker(waiters[:_MOST_WAITERS], sessions)

    def _blocker(self, waiters: Sequence[Session], sessions: Sequence[Session]) -> Blocker | None:
        rows = self._ask("who blocks whom", _BLOCKERS, args=[[each.pid for each in waiters]])
        waits = [(waiter, holder) for waiter, holders in values_of(rows) for holder in holders]
        processes = map(Session.as_process, sessions)
        found = first_blocker(waits, processes, self._database, self._own_sessions)
        vacuums = {each.pid for each in sessions if each.is_vacuum}
        return found and evolve(found, is_vacuum=found.session in vacuums)
