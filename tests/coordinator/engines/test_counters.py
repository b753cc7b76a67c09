from attrs import evolve

from shared.db.connections import connect
from shared.db.queries import query
from tests.standins.tidb import Tidb
from tests.support.servers import free_port
from tests.support.targets import target_at

COUNTED = [
    "INSERT INTO t VALUES (1)",
    "SELECT * FROM t",
    "UPDATE t SET n = 2",
    "UPDATE t JOIN t AS u USING (n) SET t.n = 3",
    "DELETE FROM t",
]


def counter(target):
    return target.engine.statement_counter(target.topology)


def rise(*endpoints):
    count = counter(target_at(*endpoints))
    with connect(endpoints[0]) as connection:
        query(connection, "CREATE TABLE t (n INT)")
        before = count()
        for sql in ["SET @x = 1", "BEGIN", *COUNTED, "COMMIT"] * 10:
            query(connection, sql)
    return count() - before


def test_only_reads_and_writes_count_and_one_server_counts_once(sql_server):
    endpoint = sql_server.new_database()
    assert rise(endpoint, evolve(endpoint, host="localhost")) == 50


def test_tidb_is_counted_from_its_statement_summary(mariadb, tmp_path):
    with Tidb(mariadb, tmp_path) as tidb:
        assert rise(tidb.new_database()) == 50
        tidb.play.variables["tidb_enable_stmt_summary"] = "OFF"
        assert counter(target_at(tidb.endpoint, version=tidb.version()))() is None


def test_a_silent_server_has_no_count(mariadb):
    endpoint = evolve(mariadb.endpoint, port=free_port())
    assert counter(target_at(endpoint, version="9.1.0"))() is None
