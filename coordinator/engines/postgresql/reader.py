"""Reads a PostgreSQL: who is at work, and who blocks whom."""

from contextlib import suppress

import psutil

from coordinator.targets.process_list import Process, first_blocker, running_in
from coordinator.targets.reader import Reader, Reading, values_of

_SESSIONS = """SELECT pid, usename, datname, CASE state WHEN 'active' THEN 'Query' END AS command,
        COALESCE(floor(extract(epoch FROM clock_timestamp() - query_start))::int, 0) AS seconds,
        '' AS state, CASE state WHEN 'active' THEN query ELSE '' END AS sql,
        CASE wait_event_type WHEN 'Lock' THEN pg_blocking_pids(pid) ELSE '{}' END AS holders
    FROM pg_stat_activity WHERE usename IS NOT NULL AND datname IS NOT NULL"""
_OWN_PROCESS = """SELECT pid, extract(epoch FROM backend_start)::float8 AS started
    FROM pg_stat_activity WHERE pid = pg_backend_pid()"""
_SAME_START_S = 3  # The system knows a process's start only from the second in which it booted.


class PostgresqlReader(Reader):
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
        if rows := values_of(self._ask("pg_stat_activity", _SESSIONS)):
            processes = [Process(*row[:-1]) for row in rows]
            waits = [(row[0], holder) for row in rows for holder in row[-1]]
            reading.add_sessions(running_in(processes, self._database), len(dict(waits)))
            reading.blocker = first_blocker(waits, processes, self._database, self._own_sessions)
        return reading
