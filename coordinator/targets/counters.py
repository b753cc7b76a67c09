"""The server's own count of statements, which a receipt shows beside the driver's."""

from collections.abc import Sequence
from typing import Protocol

import MySQLdb

from shared.database import Endpoint, ServerKind, connect, query

_MYSQL_COUNTERS = (
    "Com_select",
    "Com_insert",
    "Com_insert_select",
    "Com_update",
    "Com_update_multi",
    "Com_delete",
    "Com_delete_multi",
)
# The history holds the current window too, so the sum does not drop when a window ends.
_TIDB_SUMMARY = """
    SELECT SUM(EXEC_COUNT) FROM information_schema.CLUSTER_STATEMENTS_SUMMARY_HISTORY
    WHERE SCHEMA_NAME = %s AND STMT_TYPE IN ('Select', 'Insert', 'Update', 'Delete')"""
_READ_TIMEOUT_S = 10


class Counted(Protocol):
    @property
    def endpoints(self) -> Sequence[Endpoint]: ...

    @property
    def kind(self) -> ServerKind: ...


def server_statement_count(target: Counted) -> int | None:
    """SELECT, INSERT, UPDATE and DELETE so far, over all front ends; None if a server won't say.

    Only a difference means anything, and a negative one means that the count was reset.
    MySQL and MariaDB count for the whole server, and TiDB for this database.
    """
    try:
        if target.kind is ServerKind.TIDB:
            return _tidb_count(target.endpoints[0])
        # Two addresses may lead to one server, which must count once.
        return sum(dict(_mysql_count(endpoint) for endpoint in target.endpoints).values())
    except MySQLdb.Error:
        return None


def _tidb_count(endpoint: Endpoint) -> int | None:
    with connect(endpoint, select_database=False, read_timeout=_READ_TIMEOUT_S) as connection:
        [(enabled,)] = query(connection, "SELECT @@global.tidb_enable_stmt_summary")
        if str(enabled).upper() not in ("1", "ON"):
            return None
        [(count,)] = query(connection, _TIDB_SUMMARY, [endpoint.database])
    return int(count or 0)


def _mysql_count(endpoint: Endpoint) -> tuple[object, int]:
    with connect(endpoint, select_database=False, read_timeout=_READ_TIMEOUT_S) as connection:
        # SHOW, unlike SELECT, stays out of the count on MariaDB and MySQL alike.
        names = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('hostname', 'port', 'datadir')"
        identity = tuple(query(connection, names))
        rows = query(connection, "SHOW GLOBAL STATUS WHERE Variable_name IN %s", [_MYSQL_COUNTERS])
    return identity, sum(int(value) for _, value in rows)
