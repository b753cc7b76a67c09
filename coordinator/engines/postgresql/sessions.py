"""The rows of pg_stat_activity, in the terms of any server's process list. There is no I/O here."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from coordinator.evidence.observation import HIDDEN_SQL, ON_CPU
from coordinator.targets.process_list import Process, own_id

# Of another role's session, or the server's own, an ordinary role sees the first four columns.
SESSIONS = """SELECT pid, usename, datname,
        GREATEST(age(backend_xmin), age(backend_xid)) AS age, state, wait_event_type, wait_event,
        COALESCE(floor(extract(epoch FROM clock_timestamp() - query_start))::int, 0) AS seconds,
        query
    FROM pg_stat_activity WHERE (usename IS NOT NULL OR datname IS NOT NULL)
    AND COALESCE(leader_pid, pid) = pid"""
_NOT_SHOWN = "<insufficient privilege>"
_STATES = {"Timeout:PgSleep": "User sleep", "Lock:advisory": "User lock"}


class Session(NamedTuple):
    pid: int
    user: str | None
    database: str | None
    age: int | None  # Of its snapshot or its transaction, in transactions.
    state: str | None
    wait_type: str | None
    wait: str | None
    seconds: int
    sql: str | None

    @property
    def is_vacuum(self) -> bool:
        """No other process of the server is in a database without a role."""
        return self.user is None

    @property
    def wait_event(self) -> str:
        return f"{self.wait_type}:{self.wait}" if self.wait_type else ON_CPU

    @property
    def is_at_work(self) -> bool:
        """In a pipeline, a session also counts as active while it waits for the next message."""
        is_idle = self.wait_type == "Activity" or self.wait == "ClientRead"
        is_client = not self.is_vacuum and self.database is not None
        return self.state == "active" and is_client and not is_idle

    def as_process(self) -> Process:
        state = "Waiting for a lock" if self.wait_type == "Lock" else ""
        unseen = HIDDEN_SQL if self.sql == _NOT_SHOWN else ""
        return Process(
            self.pid,
            self.user or "",
            self.database,
            "Query" if self.is_at_work else "",
            self.seconds,
            _STATES.get(self.wait_event, state),
            (self.sql or "") if self.is_at_work else unseen,
        )


def own_at_work(sessions: Sequence[Session], database: str) -> list[Session]:
    return [x for x in sessions if x.is_at_work and own_id(x.as_process(), database)]


def wait_events(sessions: Sequence[Session]) -> dict[str, int]:
    return dict(Counter(each.wait_event for each in sessions))


def vacuum_gauges(sessions: Sequence[Session], database: str) -> dict[str, float]:
    """A standby's feedback holds vacuum back too, through a session that is in no database."""
    ages = (x.age or 0 for x in sessions if x.database in (database, None) and not x.is_vacuum)
    return {
        "vacuum_running": sum(x.is_vacuum and x.database == database for x in sessions),
        "oldest_snapshot_age": max(ages, default=0),
    }
