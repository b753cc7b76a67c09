"""Each pressure session carries a name, by which it can be ended and proved gone.

Connection ids recur after a restart, so they can't serve. A server drops the name only once the
session's transaction is over.
"""

import hashlib
import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from shared.base.waiting import polls
from shared.db.connections import connect
from shared.db.dialects.dialect import Dialect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import CONNECT_TIMEOUT_S, Connection
from shared.db.topology import Topology

NAMES_IN_A_QUERY = 500
_LOOK_AGAIN_S = 0.05


def session_name(tag: str, slot: int) -> str:
    """The tag is hashed because a lock's name and an alias hold only 64 characters."""
    return f"tipoc-{hashlib.sha256(tag.encode()).hexdigest()[:24]}-{slot}"


def end_sessions(topology: Topology, tag: str, slots: int, timeout_s: float) -> bool:
    """Kill the sessions in a tag's first `slots` slots. True once they are proved gone.

    Names are local to a server, so each that accepts writes must answer for itself.
    """
    names = [session_name(tag, slot) for slot in range(slots)]
    servers = topology.primaries.by_server().values()
    proved = [end_named(endpoints, topology.dialect, names, timeout_s) for endpoints in servers]
    return bool(proved) and all(proved)


def end_named(
    endpoints: Sequence[Endpoint], dialect: Dialect, names: Sequence[str], timeout_s: float
) -> bool:
    """The endpoints lead to one server, so those that answer speak for one that is down."""
    deadline_s = time.monotonic() + timeout_s
    with ThreadPoolExecutor(len(endpoints)) as pool:
        for _ in polls(timeout_s, _LOOK_AGAIN_S):
            verdicts = set(pool.map(lambda at: _clear(at, dialect, names, deadline_s), endpoints))
            if verdicts - {None} == {True}:
                return True
    return False


def _clear(
    endpoint: Endpoint, dialect: Dialect, names: Sequence[str], deadline_s: float
) -> bool | None:
    """Whether the names are free at this front end, or None if it can't be reached."""
    patience_s = min(max(1, math.ceil(deadline_s - time.monotonic())), CONNECT_TIMEOUT_S)
    try:
        connection = connect(
            endpoint, select_database=False, connect_timeout=patience_s, read_timeout=patience_s
        )
    except DbError:
        return None
    with connection, suppress(DbError):
        for _ in polls(deadline_s - time.monotonic(), _LOOK_AGAIN_S):
            if not (holders := holders_of(connection, dialect, names)):
                return holders is not None
            for holder in holders:
                dialect.end_session(connection, holder)
    return False


def holders_of(connection: Connection, dialect: Dialect, names: Sequence[str]) -> list[int] | None:
    """The ids of the sessions that hold these names, or None if the server can't see them all."""
    holders: list[int] = []
    for start in range(0, len(names), NAMES_IN_A_QUERY):
        found = dialect.sessions_named(connection, names[start : start + NAMES_IN_A_QUERY])
        if found is None:
            return None
        holders += found
    return holders
