"""The reader's SQL, on MariaDB tables that have the columns which TiDB's manual gives."""

from coordinator.engines.tidb.reader import TidbReader
from coordinator.targets import reader
from shared.base.dialect import ServerKind
from shared.db.connections import DIALECTS, connect
from shared.db.queries import query, query_named

TABLES = {
    "CLUSTER_INFO": "'tikv' AS TYPE, 'kv:20160' AS INSTANCE, '8.5.0' AS VERSION",
    "CLUSTER_STATEMENTS_SUMMARY_HISTORY": """'world' AS SCHEMA_NAME, 'Select' AS STMT_TYPE,
        'db:10080' AS INSTANCE, NOW() AS SUMMARY_BEGIN_TIME, 10 AS EXEC_COUNT
        UNION SELECT 'shop', 'Update', 'db:10080', NOW(), 4""",
    "CLUSTER_PROCESSLIST": """1 AS ID, 'app' AS USER, 'h' AS HOST, 'world' AS DB,
        'Execute' AS COMMAND, 5 AS TIME, '' AS STATE, '/* tipoc:trade_result.f5.broker */' AS INFO
        UNION SELECT 2, 'dba', 'h', 'world', 'Sleep', 9, '', NULL""",
    "DATA_LOCK_WAITS": "101 AS TRX_ID, 102 AS CURRENT_HOLDING_TRX_ID",
    "CLUSTER_TIDB_TRX": "101 AS ID, 1 AS SESSION_ID UNION SELECT 102, 2",
}


def test_the_summary_the_topology_and_the_blocker_are_read(mariadb, monkeypatch):
    def in_this_database(connection, sql, args):
        return query_named(connection, sql.replace("information_schema.", ""), args)

    monkeypatch.setattr(reader, "query_named", in_this_database)
    monkeypatch.setattr(reader, "holders_of", lambda *_: [1])
    tidb = TidbReader(DIALECTS[ServerKind.TIDB], "world", lambda: ["name"])
    with connect(mariadb.new_database()) as connection:
        for name, rows in TABLES.items():
            query(connection, f"CREATE TABLE {name} AS SELECT {rows}")
        tidb.connected(connection)
        reading = tidb.read()
        assert reading.counters == {"other_statements": 0}
        assert (reading.blocker.session, reading.blocker.other_client) == (2, True)
        assert reading.blocker.statement == "trade_result.f5.broker"
        assert [node.role for node in tidb.nodes] == ["tikv"]

        query(connection, "DROP TABLE DATA_LOCK_WAITS")
        reading = tidb.read()
        assert (reading.blocker, reading.gauges.get("lock_waiting")) == (None, None)
        assert list(tidb.unreadable) == ["who blocks whom"]
