"""The dialect of PostgreSQL."""

from collections.abc import Sequence
from datetime import date
from hashlib import sha256
from typing import Any

from shared.base.errors import Refusal
from shared.base.waiting import polls
from shared.db.dialects.dialect import Dialect, ObjectName, SessionValue
from shared.db.dialects.postgresql import ddl
from shared.db.dialects.postgresql.definition import parts_of, sql_of
from shared.db.dialects.postgresql.digest import digest_sql
from shared.db.dialects.postgresql.faults import db_error
from shared.db.dialects.postgresql.session_setup import APPLICATION_NAME
from shared.db.endpoint import Endpoint
from shared.db.queries import Connection, Queryable, query
from shared.workload.queries import QueryStatement
from shared.workload.statements import without_hints
from shared.workload.transaction_types import Isolation
from shared.world.catalog import TABLES
from shared.world.key_ranges import KeyRange
from shared.world.schema import Index, Table

NO_CLIENT = (
    "PostgreSQL's client library, psycopg, is not installed. In tipoc's folder, run "
    '`pip install ".[postgresql]"`, on every machine that runs tipoc or its workers.'
)
_PRODUCT = "PostgreSQL"
_MACROS = {
    "div": "/",
    "same_as": "IS NOT DISTINCT FROM",
    "day": "(CAST({} AS DATE) - DATE '1970-01-01')",
    "epoch_ms": "CAST(FLOOR(EXTRACT(EPOCH FROM {}) * 1000) AS BIGINT)",
    "hash": "(CAST(hashtext({}) AS BIGINT) & 4294967295)",
    "int": "CAST({} AS INTEGER)",
    "time": "CAST({} AS TIMESTAMP(3))",
}
# An advisory lock is local to its database, but pg_locks shows those of all, and to every role.
_HOLDERS = """
    SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
    AND (classid::bigint << 32 | objid::bigint) IN %s"""
# A pid may have passed to another client, above all behind a pooler.
_TERMINATE = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE pid = %s AND pid <> pg_backend_pid() AND application_name = %s"""
_FOREIGN_OBJECT = """
    SELECT pg_describe_object(class, id, 0) FROM (
        SELECT c.tableoid, c.oid, relname, relnamespace, pg_table_is_visible(c.oid),
            COALESCE(indrelid, c.oid)
        FROM pg_class c LEFT JOIN pg_index ON indexrelid = c.oid
        UNION ALL SELECT tableoid, oid, stxname, stxnamespace, pg_statistics_obj_is_visible(oid),
            stxrelid
        FROM pg_statistic_ext) AS objects (class, id, name, schema, is_visible, of_table)
    WHERE name = %s::name AND COALESCE(schema::regnamespace::text = %s, is_visible)
    AND of_table NOT IN (
        SELECT oid FROM pg_class WHERE relname IN %s AND pg_table_is_visible(oid))"""


def lock_key(name: str) -> int:
    return int.from_bytes(sha256(name.encode()).digest()[:8]) >> 1


def _type_of(value: object) -> str:
    if isinstance(value, int):
        return "int4" if abs(value) < 2**31 else "int8"
    return "date" if isinstance(value, date) else "unknown"


class PostgresqlDialect(Dialect):
    protocol = "postgresql"
    parser_dialect = "postgres"
    level_variables = ("default_transaction_isolation",)
    macros = _MACROS
    caches_prepared_plans = True

    def connect(self, endpoint: Endpoint, **options: Any) -> Connection:
        try:
            from shared.db.dialects.postgresql.client import connect  # An extra, and slow to load.
        except ImportError as error:
            raise Refusal(NO_CLIENT) from error
        return connect(endpoint, **options)

    def version(self, connection: Queryable) -> str:
        """Without the compiler. A relative that does not name PostgreSQL is shown as both."""
        sql = "SELECT version(), current_setting('server_version')"
        [(said, release)] = query(connection, sql)
        own = str(said).partition(" on ")[0]
        return own if own.startswith(_PRODUCT) else f"{_PRODUCT} {release} ({own})"

    def quote(self, *names: str) -> str:
        """The session's database needs no naming, and no other can be named."""
        return ddl.quote_name(names[-1])

    def expand(self, sql: str) -> str:
        return super().expand(without_hints(sql))

    def create_table_sql(
        self, table: Table, layout: int, comment: str = "", options: str = ""
    ) -> str:
        return ddl.as_one_statement(
            [
                f"{ddl.create_table(table)} {options}",
                *(ddl.create_index(table, index) for index in table.indexes),
                self.comment_sql(comment, table.name),
            ]
        )

    def add_index_sql(self, table: Table, index: Index) -> str:
        return ddl.create_index(table, index)

    def comment_sql(self, comment: str, *names: str) -> str:
        return f"COMMENT ON TABLE {self.quote(*names)} IS {ddl.quote_text(comment)}"

    def definition_of(self, connection: Queryable, *names: str) -> str:
        if not (parts := parts_of(connection, names[-1:])):
            raise db_error("42P01", f"relation {self.quote(*names)} does not exist")
        return sql_of(parts[names[-1]])

    def comment_of(self, connection: Queryable, table: str) -> str:
        sql = "SELECT obj_description(%s::regclass, 'pg_class')"
        return query(connection, sql, [self.quote(table)])[0][0] or ""

    def digest_sql(self, table: Table, key_range: KeyRange) -> str:
        return digest_sql(table, key_range)

    def stored_digest_sql(self, table: Table, key_range: KeyRange) -> str:
        raise Refusal("PostgreSQL has no layout 2. Use layout 1.")

    def foreign_object(self, connection: Queryable, name: ObjectName) -> str | None:
        found = query(connection, _FOREIGN_OBJECT, [*name, list(TABLES)])
        return next((words for (words,) in found), None)

    def set_variable(self, connection: Queryable, name: str, value: SessionValue) -> None:
        """The server takes any name that has a dot, but lists only those that it acts on."""
        super().set_variable(connection, name, value)
        listed = "SELECT 1 FROM pg_settings WHERE lower(name) = lower(%s)"
        if "." in name and not query(connection, listed, [name]):
            raise db_error("42704", f"no library that a new session loads has the setting {name}")

    def is_read_only(self, connection: Queryable) -> bool:
        """A standby, or a primary that default_transaction_read_only has fenced off."""
        sql = "SELECT current_setting('transaction_read_only') = 'on'"
        return bool(query(connection, sql)[0][0])

    def ignores_case(self, connection: Queryable) -> bool:
        return False

    def level_problem(self, connection: Queryable, level: Isolation) -> str | None:
        """A relative may give another level without a word."""
        query(connection, "BEGIN")
        problem = super().level_problem(connection, level)
        if not problem:
            [(given,)] = query(connection, "SHOW transaction_isolation")
            problem = None if given.upper() == level else f"the server gives {given.upper()} for it"
        query(connection, "ROLLBACK")
        return problem

    def own_schemas(self, endpoint: Endpoint) -> tuple[str, ...]:
        """Those of the default search_path."""
        return endpoint.user, "public"

    def try_statement(
        self, connection: Connection, statement: QueryStatement, values: Sequence[Any]
    ) -> None:
        """PREPARE settles the types, and EXPLAIN the privileges."""
        markers = {x: f"${number}" for number, x in enumerate(dict.fromkeys(statement.inputs), 1)}
        used = [values[place] for place in markers]
        types = f"({', '.join(map(_type_of, used))})" if used else ""
        query(connection, f"PREPARE tried{types} AS {statement.with_values(markers)}")
        try:
            query(connection, f"EXPLAIN EXECUTE tried{connection.as_sql(used) if used else ''}")
        finally:
            query(connection, "DEALLOCATE tried")

    def session_id(self, connection: Queryable) -> int:
        """The id that came with the login may be a pooler's own."""
        return int(query(connection, "SELECT pg_backend_pid()")[0][0])

    def end_session(self, connection: Queryable, session: int) -> None:
        query(connection, _TERMINATE, [session, APPLICATION_NAME])

    def take_name(self, connection: Queryable, name: str) -> bool:
        return bool(query(connection, "SELECT pg_try_advisory_lock(%s)", [lock_key(name)])[0][0])

    def sessions_named(self, connection: Queryable, names: Sequence[str]) -> list[int]:
        return [pid for (pid,) in query(connection, _HOLDERS, [list(map(lock_key, names))])]

    def take_lock(self, connection: Queryable, name: str, wait_s: int) -> bool:
        """It excludes the sessions of other databases too."""
        for _ in polls(wait_s, 0.1):
            if self.take_name(connection, name):
                if len(self.sessions_named(connection, [name])) <= 1:
                    return True
                query(connection, "SELECT pg_advisory_unlock(%s)", [lock_key(name)])
        return False

    def renew_lock(self, connection: Queryable, name: str) -> bool:
        return self.lock_holder(connection, name) == self.session_id(connection)

    def lock_holder(self, connection: Queryable, name: str) -> int | None:
        return next(iter(self.sessions_named(connection, [name])), None)
