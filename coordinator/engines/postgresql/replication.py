"""What PostgreSQL's replication does not carry, and so is no use waiting for."""

from shared.base.phrases import some
from shared.db.errors import OF_STATEMENTS, tolerating
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

_HAS_NO_SOURCE = """
    SELECT CASE WHEN pg_is_in_recovery()
        THEN current_setting('primary_conninfo') = '' AND current_setting('restore_command') = ''
        ELSE NOT EXISTS (SELECT subname FROM pg_subscription) END"""
_UNLOGGED = """
    SELECT relname FROM pg_class
    WHERE relname IN %s AND relpersistence = 'u' AND pg_table_is_visible(oid) ORDER BY 1"""
_SUBSCRIPTIONS = """
    SELECT subname FROM pg_subscription JOIN pg_database d ON d.oid = subdbid
    WHERE datname = %s AND NOT pg_is_in_recovery()"""


def has_no_source(connection: Connection) -> bool:
    with tolerating(*OF_STATEMENTS):
        return query(connection, _HAS_NO_SOURCE) == [(True,)]
    return False


def source_problems(primary: Connection) -> list[str]:
    if not (unlogged := [name for (name,) in query(primary, _UNLOGGED, [list(TABLES)])]):
        return []
    return [
        f"A standby gets no rows of an UNLOGGED table: {some(unlogged)}. Run ALTER TABLE with "
        "SET LOGGED, or run without replicas and standbys."
    ]


def is_subscriber(connection: Connection, database: str) -> bool:
    with tolerating(*OF_STATEMENTS):
        return bool(query(connection, _SUBSCRIPTIONS, [database]))
    return False
