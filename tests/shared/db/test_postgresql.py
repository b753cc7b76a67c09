"""PostgreSQL's connection and dialect, on a real server."""

import sys

import pytest
from attrs import evolve

from shared.base.errors import Refusal
from shared.db.connections import connect, dialect_at
from shared.db.dialects.postgresql.copy_format import copy_sql, for_copy
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.queries import query
from shared.db.session_tags import end_named
from shared.world import schema
from tests.support.ports import free_port


def error_of(call, *arguments, **options):
    with pytest.raises(DbError) as raised:
        call(*arguments, **options)
    return raised.value


def test_without_psycopg_the_refusal_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "shared.db.dialects.postgresql.client", raising=False)
    with pytest.raises(Refusal, match=r'pip install "\.\[postgresql\]"'):
        connect(Endpoint("u", "d", port=free_port(), protocol="postgresql"))


@pytest.mark.full
def test_errors_of_logins_and_of_statements_have_their_faults(postgresql):
    endpoint = postgresql.new_database()
    assert error_of(connect, evolve(endpoint, port=free_port())).fault is Fault.NO_ANSWER
    assert error_of(connect, postgresql.unused_database()).fault is Fault.NO_TABLE
    assert error_of(connect, evolve(endpoint, user="absent")).text == 'role "absent" does not exist'
    with connect(endpoint) as one, connect(endpoint, multi_statements=False) as other:
        query(one, "CREATE TABLE t (a INT PRIMARY KEY); INSERT INTO t VALUES (1)")
        for sql, fault in {
            "SELECT * FROM absent": Fault.NO_TABLE,
            "SELECT absent FROM t": Fault.NO_COLUMN,
            "CREATE TABLE t (a INT)": Fault.EXISTS,
            "SELECT 1; SELECT 2": Fault.REJECTED,
        }.items():
            assert error_of(query, other, sql).fault is fault
        query(other, "BEGIN ISOLATION LEVEL REPEATABLE READ")
        assert query(other, "SELECT a, %s FROM t WHERE a IN %s", ["%'\\", [1, 2]]) == [(1, "%'\\")]
        query(one, "UPDATE t SET a = 2")
        conflict = error_of(query, other, "DELETE FROM t")
        assert (conflict.fault, conflict.code) == (Fault.CONFLICT, "40001")
        assert "rolled it back" in error_of(query, other, "COMMIT").text


@pytest.mark.full
@pytest.mark.parametrize("in_a_file", [False, True], ids=["variables", "service"])
def test_libpqs_environment_chooses_neither_the_server_nor_a_setting(
    postgresql, monkeypatch, tmp_path, in_a_file
):
    wrong = {"hostaddr": "127.0.0.1", "options": "-csynchronous_commit=off"}
    if in_a_file:
        lines = "".join(f"{name}={value}\n" for name, value in wrong.items())
        (tmp_path / "services").write_text(f"[other]\n{lines}")
        wrong = {"service": "other", "servicefile": str(tmp_path / "services")}
    for name, value in wrong.items():
        monkeypatch.setenv(f"PG{name.upper()}", value)
    with connect(evolve(postgresql.endpoint, unix_socket=str(postgresql.socket))) as connection:
        sql = "SELECT inet_client_addr(), current_setting('synchronous_commit')"
        assert query(connection, sql) == [(None, "on")]


@pytest.mark.full
def test_a_silent_server_is_given_up(postgresql):
    with connect(postgresql.endpoint) as holder, connect(postgresql.endpoint) as waiter:
        query(holder, "SELECT pg_advisory_lock(7)")
        waiter.timeout_s = 0.05
        assert error_of(query, waiter, "SELECT pg_advisory_lock(7)").fault is Fault.NO_ANSWER
        assert error_of(query, waiter, "SELECT 1").fault is Fault.NO_ANSWER


@pytest.mark.full
def test_locks_and_names_reach_across_databases(postgresql):
    first, second = postgresql.new_database(), postgresql.new_database()
    dialect = dialect_at(first)
    with connect(first) as one, connect(second) as other:
        assert dialect.take_lock(one, first.database, 0)
        assert not dialect.take_lock(other, first.database, 0)
        assert dialect.lock_holder(other, first.database) == dialect.session_id(one)
        assert end_named([second], dialect, [first.database], 60)
        assert error_of(one.require_alive).fault is Fault.NO_ANSWER
        assert dialect.take_lock(other, first.database, 0)


@pytest.mark.full
def test_copy_would_store_an_escaped_line_end_as_two_characters(postgresql):
    table = schema.Table("t", ("id",), {"id": schema.INT, "words": schema.text(9)})
    endpoint = postgresql.new_database()
    with connect(endpoint) as connection:
        query(connection, dialect_at(endpoint).create_table_sql(table, 1))
        data = [b'1,"a\\nb"\n', for_copy(table, b'2,"a\\nb"\n3,"a\\\\nb"\n')]
        assert connection.copy_in(copy_sql(table), data) == 3
        stored = query(connection, "SELECT words FROM t ORDER BY id")
        assert stored == [("a\\nb",), ("a\nb",), ("a\\nb",)]
        assert error_of(connection.copy_in, copy_sql(table), data).code == "23505"
        connection.require_alive()
