"""What tipoc relies on, proved by how the server behaves.

A pooler or a relative of PostgreSQL may accept a statement, report success, and do something else.
"""

import uuid
from collections.abc import Iterator

from shared.base.errors import Refusal
from shared.db.connections import connect, dialect_at
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import CONNECT_TIMEOUT_S, Connection, query

_SETTING = "tipoc.proof"
_LOOKS = 3  # A pooler that goes round its connections may come back to the first by chance.
_SEES_NEW_COMMITS = {"READ COMMITTED": True, "REPEATABLE READ": False}


def bare_connection(endpoint: Endpoint, select_database: bool = True) -> Connection:
    """With the server's own settings. A pooler would hand any of ours on to other clients."""
    return connect(
        endpoint, select_database=select_database, read_timeout=CONNECT_TIMEOUT_S, set_up=False
    )


def has_database(connection: Connection, name: str) -> bool:
    return bool(query(connection, "SELECT 1 FROM pg_database WHERE datname = %s", [name]))


def require_own_sessions(endpoint: Endpoint) -> None:
    """Call it before the stage takes its lock. A pooler has a mode for each database."""
    with bare_connection(endpoint, select_database=False) as outside:
        places = (False, True) if has_database(outside, endpoint.database) else (False,)
    for inside in places:
        with bare_connection(endpoint, inside) as one, bare_connection(endpoint, inside) as other:
            if not _keeps_settings(one, other):
                raise Refusal(
                    f"A session at {endpoint.address} does not keep its settings to itself, as "
                    "happens behind a pooler in transaction or statement mode. tipoc's locks and "
                    "fencing need sessions of their own. Set PgBouncer's pool_mode to session, or "
                    "give target.url the server's own address."
                )
            if not _locks_exclude(endpoint, one, other):
                raise Refusal(
                    f"The advisory locks at {endpoint.address} do not keep a second session out, "
                    "or pg_locks does not show them. tipoc needs them to have the database to "
                    "itself, and to fence a lost worker. Use a server that has such locks."
                )


def _keeps_settings(one: Connection, other: Connection) -> bool:
    token = uuid.uuid4().hex

    def has_it(connection: Connection) -> bool:
        return query(connection, "SELECT current_setting(%s, true)", [_SETTING]) == [(token,)]

    query(one, "SELECT set_config(%s, %s, false)", [_SETTING, token])
    if has_it(other) or not all(has_it(one) for _ in range(_LOOKS)):
        return False
    query(other, "BEGIN")  # This keeps one of a pooler's connections from the first session.
    is_kept = not has_it(other) and has_it(one)
    query(other, "ROLLBACK")
    return is_kept


def _locks_exclude(endpoint: Endpoint, one: Connection, other: Connection) -> bool:
    dialect, name = dialect_at(endpoint), f"tipoc.proof.{uuid.uuid4().hex}"
    try:
        is_exclusive = dialect.take_name(one, name) and not dialect.take_name(other, name)
        return is_exclusive and dialect.sessions_named(other, [name]) == [dialect.session_id(one)]
    except DbError as error:
        if error.is_of_connection:
            raise
        return False


def isolation_problems(reader: Connection, writer: Connection, table: str) -> Iterator[str]:
    """`table` is an empty one, with one column of integers."""
    count = f"SELECT COUNT(*) FROM {table}"
    for number, (level, should_see) in enumerate(_SEES_NEW_COMMITS.items()):
        query(reader, f"BEGIN ISOLATION LEVEL {level}")
        before = query(reader, count)
        query(writer, f"INSERT INTO {table} VALUES ({number})")
        sees = query(reader, count) != before
        query(reader, "ROLLBACK")
        if sees != should_see:
            yield (
                f"A transaction at {level} {'sees' if sees else 'does not see'} what others commit "
                "while it runs, so the server gives it another level than it asks for. Turn "
                f"{level} on in the server's settings."
            )
