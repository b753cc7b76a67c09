"""A stand-in that lets everything through would prove nothing."""

import MySQLdb
import pytest

from shared.db.connections import connect
from shared.db.errors import DbError
from shared.db.queries import query
from tests.standins.tidb import Tidb
from tests.standins.tidb_csv import read_rows

IMPORT = "IMPORT INTO t FROM 's3://b/*.csv'"


@pytest.fixture(scope="module")
def endpoint(mariadb, tmp_path_factory):
    with Tidb(mariadb, tmp_path_factory.mktemp("tiup")) as tidb:
        endpoint = tidb.new_database()
        with connect(endpoint) as connection:
            query(connection, "CREATE TABLE t (n INT PRIMARY KEY)")
        yield endpoint


@pytest.mark.parametrize(
    ("sql", "number"),
    [
        ("SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE", 8048),
        ("SELECT * FROM t LOCK IN SHARE MODE", 1235),
        ("PREPARE s FROM 'SELECT * FROM t LOCK IN SHARE MODE'", 1235),
        ("START TRANSACTION READ ONLY", 1235),
        ("SET SESSION max_statement_time = 1", 1193),
        ("SELECT @@innodb_snapshot_isolation", 1193),
        ("CHECKSUM TABLE t", 1064),
        ("ANALYZE TABLE t PERSISTENT FOR ALL", 1064),
        (f"{IMPORT} WITH GLOBAL SORT", 1064),
        ("IMPORT INTO t FROM SELECT 1", 1064),
        (f"{IMPORT} FORMAT 'tsv'", 8157),
        (f"{IMPORT} WITH THREADS=8", 8163),
        (f"{IMPORT} WITH THREAD='8'", 8164),
        (f"{IMPORT} WITH DETACHED=1", 8164),
        (f"{IMPORT} WITH DETACHED, detached", 8165),
        ("IMPORT INTO t FROM 's3://b/*.csv?endpoint=host:9000'", 8158),
        (IMPORT, 8159),
        ("SHOW IMPORT JOB 7", 8170),
    ],
)
def test_it_refuses_what_tidb_refuses(endpoint, sql, number):
    with connect(endpoint) as connection:
        with pytest.raises(DbError) as refused:
            query(connection, sql)
        assert refused.value.number == number
        assert query(connection, "SELECT 'LOCK IN SHARE MODE; @@x'") == [
            ("LOCK IN SHARE MODE; @@x",)
        ]


def test_a_refusal_keeps_its_place_among_several_statements(endpoint):
    with connect(endpoint) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT VERSION(); SELECT 1 FROM t FOR SHARE; SELECT 3")
        assert cursor.fetchall() == (("8.0.11-TiDB-v8.5.6",),)
        with pytest.raises(MySQLdb.NotSupportedError, match="noop"):
            cursor.nextset()


def test_a_session_is_found_by_its_alias_and_killed(endpoint):
    find = "SELECT ID FROM information_schema.CLUSTER_PROCESSLIST WHERE SESSION_ALIAS = 'a-1'"
    with connect(endpoint) as victim, connect(endpoint) as fencer:
        query(victim, "SET SESSION time_zone = '+00:00', tidb_session_alias = 'a-1'")
        assert query(fencer, find) == [(victim.thread_id(),)]
        query(fencer, f"KILL TIDB {victim.thread_id()}")
        with pytest.raises(DbError):
            query(victim, "SELECT SLEEP(30)")


def test_the_snapshot_is_taken_at_begin(endpoint):
    with connect(endpoint) as reader, connect(endpoint) as writer:
        query(reader, "BEGIN")
        query(writer, "INSERT INTO t VALUES (1)")
        assert query(reader, "SELECT * FROM t") == []


def test_the_default_csv_dialect():
    text = '\\N,"\\N","\\\\N",,NULL\r\n\n"a""b","a\\"b\\n",1,"",\n'
    assert list(read_rows(text)) == [[None, None, "\\N", "", "NULL"], ['a"b', 'a"b\n', "1", "", ""]]
    with pytest.raises(ValueError, match="unexpected quote"):
        list(read_rows('a"b\n'))
