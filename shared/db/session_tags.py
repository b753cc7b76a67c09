"""Each pressure session carries a name, by which it can be ended and proved gone.

Connection ids recur after a restart, so they can't serve. The name is a named lock, or on TiDB
the session's alias. A server drops either only once the session's transaction is over.
"""

import hashlib
import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import MySQLdb
from MySQLdb.connections import Connection

from shared.base.dialect import ServerKind
from shared.db.connections import CONNECT_TIMEOUT_S, connect, error_number
from shared.db.endpoint import Endpoint
from shared.db.queries import Queryable, query
from shared.db.topology import Topology

_NO_SUCH_SESSION = 1094
NAMES_IN_A_QUERY = 500
_LOOK_AGAIN_S = 0.05


def session_name(tag: str, slot: int) -> str:
    """The tag is hashed because a lock's name and an alias hold only 64 characters."""
    return f"tipoc-{hashlib.sha256(tag.encode()).hexdigest()[:24]}-{slot}"


def take_name(connection: Queryable, kind: ServerKind, name: str) -> bool:
    """False if an earlier session still holds the name."""
    if kind is ServerKind.TIDB:
        query(connection, "SET SESSION tidb_session_alias = %s", [name])
        return True
    return bool(query(connection, "SELECT GET_LOCK(%s, 0)", [name])[0][0])


def end_sessions(topology: Topology, tag: str, slots: int, timeout_s: float) -> bool:
    """Kill the sessions in a tag's first `slots` slots. True once they are proved gone.

    Names are local to a server, so each that accepts writes must answer for itself.
    """
    names = [session_name(tag, slot) for slot in range(slots)]
    servers = topology.primaries.by_server().values()
    proved = [end_named(endpoints, topology.kind, names, timeout_s) for endpoints in servers]
    return bool(proved) and all(proved)


def end_named(
    endpoints: Sequence[Endpoint], kind: ServerKind, names: Sequence[str], timeout_s: float
) -> bool:
    """The endpoints lead to one server, so those that answer speak for one that is down."""
    deadline_s = time.monotonic() + timeout_s
    with ThreadPoolExecutor(len(endpoints)) as pool:
        while True:
            verdicts = set(pool.map(lambda at: _clear(at, kind, names, deadline_s), endpoints))
            if verdicts - {None} == {True}:
                return True
            if time.monotonic() >= deadline_s:
                return False
            time.sleep(_LOOK_AGAIN_S)


def _clear(
    endpoint: Endpoint, kind: ServerKind, names: Sequence[str], deadline_s: float
) -> bool | None:
    """Whether the names are free at this front end, or None if it can't be reached."""
    patience_s = min(max(1, math.ceil(deadline_s - time.monotonic())), CONNECT_TIMEOUT_S)
    try:
        connection = connect(
            endpoint, select_database=False, connect_timeout=patience_s, read_timeout=patience_s
        )
    except MySQLdb.Error:
        return None
    with connection:
        try:
            while holders := holders_of(connection, kind, names):
                for holder in holders:
                    _kill(connection, holder)
                if time.monotonic() >= deadline_s:
                    return False
                time.sleep(_LOOK_AGAIN_S)
        except MySQLdb.Error:
            return False
    return holders is not None


def holders_of(connection: Connection, kind: ServerKind, names: Sequence[str]) -> list[int] | None:
    """The ids of the sessions that hold these names, or None if the server can't see them all."""
    holders: list[int] = []
    for start in range(0, len(names), NAMES_IN_A_QUERY):
        some = names[start : start + NAMES_IN_A_QUERY]
        if kind is ServerKind.TIDB:
            marks = ", ".join(["%s"] * len(some))
            sql = "SELECT ID FROM information_schema.CLUSTER_PROCESSLIST WHERE SESSION_ALIAS IN"
            found = [row[0] for row in query(connection, f"{sql} ({marks})", some)]
            if not found and query(connection, "SHOW WARNINGS"):  # A TiDB node did not answer.
                return None
        else:
            lookups = ", ".join(["IS_USED_LOCK(%s)"] * len(some))
            found = query(connection, f"SELECT {lookups}", some)[0]
        holders += [int(holder) for holder in found if holder is not None]
    return holders


def _kill(connection: Connection, holder: int) -> None:
    try:
        query(connection, f"KILL CONNECTION {holder}")  # The protocol's own kill has 32-bit ids.
    except MySQLdb.Error as error:
        if error_number(error) != _NO_SUCH_SESSION:
            raise
