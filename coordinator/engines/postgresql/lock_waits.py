"""What the coordinator's own statements wait for, and who holds it."""

from shared.base.phrases import some
from shared.db.dialects.postgresql.session_setup import LOCK_WAIT_S
from shared.db.endpoint import Endpoint
from shared.db.queries import Connection, query

# A wait is timed from its own start: a long COPY meets many brief ones as its table grows.
_WAITING = """
    SELECT pid, query, wait_event = 'SyncRep', ARRAY(
        SELECT format('%%s (%%s)', pid, COALESCE(usename, 'the server')) FROM pg_stat_activity
        WHERE pid = ANY (pg_blocking_pids(waiter.pid)) ORDER BY pid)
    FROM pg_stat_activity waiter
    WHERE pid IN %s AND clock_timestamp() - %s * interval '1 second' >= CASE
        WHEN wait_event = 'SyncRep' THEN query_start
        WHEN wait_event_type = 'Lock' AND wait_event <> 'extend'
        THEN (SELECT min(waitstart) FROM pg_locks WHERE pid = waiter.pid) END"""
_NAMES_ITS_OBJECT = ("ALTER", "COPY", "CREATE", "DROP", "TRUNCATE", "VACUUM")


def lock_waits(
    connection: Connection, at: Endpoint, sessions: list[int], longer_than_s: float
) -> dict[int, str]:
    found = {}
    for pid, sql, awaits_standby, holders in query(connection, _WAITING, [sessions, longer_than_s]):
        verb, *rest = sql.split()
        what = " ".join([verb, *rest[:2]]).partition(" (")[0] if verb in _NAMES_ITS_OBJECT else verb
        waiting = f"{what} is waiting at {at.address} for"
        if awaits_standby:
            found[pid] = (
                f"{waiting} a synchronous standby. Start it, or empty synchronous_standby_names."
            )
        elif holders:
            found[pid] = (
                f"{waiting} a lock, for up to {LOCK_WAIT_S} s. Look at connection {some(holders)}: "
                "end its transaction, or pass it to pg_terminate_backend."
            )
    return found
