"""The server's own count of statements, which a receipt shows beside the driver's."""

from collections.abc import Sequence

from shared.base.dialect import ServerKind
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import query
from shared.db.topology import Topology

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


def server_statement_count(topology: Topology) -> int | None:
    """SELECT, INSERT, UPDATE and DELETE so far, over all front ends; None if a server won't say.

    Only a difference means anything, and a negative one means that the count was reset.
    MySQL and MariaDB count for the whole server, and TiDB for this database.
    """
    primaries, lagging = topology.primaries.one_for_each_server, topology.lagging
    replicas = [each for each in topology.of_replicas.one_for_each_server if each in lagging]
    try:
        if topology.kind is ServerKind.TIDB:
            return _tidb_count(primaries[0])
        # A replica may count the writes that it applies, which the primary has counted.
        reads = sum(_mysql_count(each, ["Com_select"]) for each in replicas)
        return reads + sum(_mysql_count(each, _MYSQL_COUNTERS) for each in primaries)
    except DbError:
        return None


def _tidb_count(endpoint: Endpoint) -> int | None:
    with connect(endpoint, select_database=False, read_timeout=_READ_TIMEOUT_S) as connection:
        [(enabled,)] = query(connection, "SELECT @@global.tidb_enable_stmt_summary")
        if str(enabled).upper() not in ("1", "ON"):
            return None
        [(count,)] = query(connection, _TIDB_SUMMARY, [endpoint.database])
    return int(count or 0)


def _mysql_count(endpoint: Endpoint, names: Sequence[str]) -> int:
    with connect(endpoint, select_database=False, read_timeout=_READ_TIMEOUT_S) as connection:
        # SHOW, unlike SELECT, stays out of the count on MariaDB and MySQL alike.
        rows = query(connection, "SHOW GLOBAL STATUS WHERE Variable_name IN %s", [names])
    return sum(int(value) for _, value in rows)
