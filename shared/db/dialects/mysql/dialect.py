"""The dialects of MySQL, MariaDB and TiDB."""

from collections.abc import Iterable, Sequence
from typing import Any

from shared.db.dialects.dialect import Dialect, ObjectName, SessionValue
from shared.db.dialects.mysql.ddl import name_list, quote_name, table_definitions
from shared.db.dialects.mysql.digest import DynamicColumnSums, HexSums, row_hash_sql
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import Connection, Queryable, query
from shared.workload.queries import QueryStatement
from shared.workload.transaction_types import Isolation
from shared.world.catalog import HASH_COLUMN, LOADED_WATERMARK, TABLES, WATERMARK_COLUMN
from shared.world.key_ranges import KeyRange
from shared.world.schema import Index, Table

_NO_SUCH_SESSION = 1094
_TOO_MANY_PREPARED = 1461
_UNNAMED_HOLDER = 1  # TiDB says only that there is one.
# A privileged account may write in spite of some of these, and would then fork the database.
_READ_ONLY = ("innodb_read_only", "read_only", "super_read_only", "tidb_super_read_only")
_MULTI_PRIMARY_CHECKS = "group_replication_enforce_update_everywhere_checks"
_TRIGGERS_TABLE = """
    SELECT event_object_table FROM information_schema.triggers
    WHERE trigger_schema = DATABASE() AND trigger_name = %s"""
_MACROS = {
    "div": "DIV",
    "same_as": "<=>",
    "day": "TO_DAYS({})",
    "epoch_ms": "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {}) DIV 1000)",  # In any time zone.
    # One CRC is linear, so errors in two rows could cancel. That of its digits is not.
    "hash": "CAST(CRC32(CRC32({})) AS SIGNED)",
    "int": "({})",
    "time": "CAST({} AS DATETIME(3))",
}


def shown(connection: Queryable, what: str, names: Iterable[str]) -> dict[str, str]:
    """Those of these variables that the server has. SHOW stays out of its count of statements."""
    return dict(query(connection, f"SHOW {what} WHERE Variable_name IN %s", [list(names)]))


def is_on(value: object) -> bool:
    return str(value).upper() in ("1", "ON")


class MysqlDialect(Dialect):
    protocol = parser_dialect = "mysql"
    level_variables = ("transaction_isolation", "tx_isolation")
    macros = _MACROS
    _sums = HexSums()
    _after_key = ""
    _begin_reading = "START TRANSACTION READ ONLY"

    def connect(self, endpoint: Endpoint, **options: Any) -> Connection:
        from shared.db.dialects.mysql.client import connect  # Judging needs no client library.

        return connect(endpoint, **options)

    def quote(self, *names: str) -> str:
        return ".".join(map(quote_name, names))

    def create_table_sql(
        self, table: Table, layout: int, comment: str = "", options: str = ""
    ) -> str:
        parts = table_definitions(table, layout, self._after_key)
        return (
            f"CREATE TABLE {quote_name(table.name)} ({', '.join(parts)}) "
            f"ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin "
            f"COMMENT='{comment}' {options}"
        ).rstrip()

    def add_index_sql(self, table: Table, index: Index) -> str:
        return (
            f"ALTER TABLE {quote_name(table.name)} "
            f"ADD INDEX {quote_name(index.name)} ({name_list(index.columns)})"
        )

    def comment_sql(self, comment: str, *names: str) -> str:
        return f"ALTER TABLE {self.quote(*names)} COMMENT='{comment}'"

    def definition_of(self, connection: Queryable, *names: str) -> str:
        return str(query(connection, f"SHOW CREATE TABLE {self.quote(*names)}")[0][1])

    def digest_sql(self, table: Table, key_range: KeyRange) -> str:
        summable = self._sums.summable(row_hash_sql(table), is_hex=True)
        # The LIMIT stops the server from merging the two queries and hashing once for each limb.
        return (
            f"SELECT COUNT(*), {self._sums.sums('h')} "
            f"FROM (SELECT CAST({summable} AS BINARY({self._sums.length})) AS h "
            f"FROM {_rows_in(table, key_range)} LIMIT {2**63 - 1}) AS hashed"
        )

    def stored_digest_sql(self, table: Table, key_range: KeyRange) -> str:
        sums = self._sums.sums(self._sums.summable(quote_name(HASH_COLUMN), is_hex=False))
        moved = f"COUNT(NULLIF({quote_name(WATERMARK_COLUMN)}, TIMESTAMP '{LOADED_WATERMARK}'))"
        return f"SELECT COUNT(*), {sums}, {moved} FROM {_rows_in(table, key_range)}"

    def is_read_only(self, connection: Queryable) -> bool:
        switches = shown(connection, "GLOBAL VARIABLES", _READ_ONLY)
        return any(str(value).upper() not in ("OFF", "0") for value in switches.values())

    def foreign_object(self, connection: Queryable, name: ObjectName) -> str | None:
        """Only a trigger can be named without its table."""
        tables = {table for (table,) in query(connection, _TRIGGERS_TABLE, [name.name])}
        return f"trigger {name.name}" if tables - TABLES.keys() else None

    def ignores_case(self, connection: Queryable) -> bool:
        name = "lower_case_table_names"
        return str(shown(connection, "GLOBAL VARIABLES", [name]).get(name, 0)) != "0"

    def level_problem(self, connection: Queryable, level: Isolation) -> str | None:
        checks = shown(connection, "GLOBAL VARIABLES", [_MULTI_PRIMARY_CHECKS])
        if level is Isolation.SERIALIZABLE and any(map(is_on, checks.values())):
            return f"with {_MULTI_PRIMARY_CHECKS}, the server commits no write at that level"
        return super().level_problem(connection, level)

    def try_statement(
        self, connection: Connection, statement: QueryStatement, values: Sequence[Any]
    ) -> None:
        """EXPLAIN may execute a constant subquery, so it is the second choice."""
        try:
            query(connection, "PREPARE tried FROM %s", ["?".join(statement.pieces)])
        except DbError as error:
            if error.number != _TOO_MANY_PREPARED:
                raise
            query(connection, f"EXPLAIN {statement.with_values([*map(connection.as_sql, values)])}")
        else:
            query(connection, "DEALLOCATE PREPARE tried")

    def begin_reading(self, level: Isolation | None) -> tuple[str, ...]:
        setting = [f"SET TRANSACTION ISOLATION LEVEL {level}"] if level else []
        return (*setting, self._begin_reading)

    def session_id(self, connection: Queryable) -> int:
        """The handshake's id may be a proxy's own."""
        return int(query(connection, "SELECT CONNECTION_ID()")[0][0])

    def end_session(self, connection: Queryable, session: int) -> None:
        try:
            query(connection, f"KILL CONNECTION {session:d}")  # The protocol's kill has 32-bit ids.
        except DbError as error:
            if error.number != _NO_SUCH_SESSION:
                raise

    def take_name(self, connection: Queryable, name: str) -> bool:
        return self.take_lock(connection, name, 0)

    def sessions_named(self, connection: Queryable, names: Sequence[str]) -> list[int] | None:
        [found] = query(connection, f"SELECT {', '.join(['IS_USED_LOCK(%s)'] * len(names))}", names)
        return [int(holder) for holder in found if holder is not None]

    def take_lock(self, connection: Queryable, name: str, wait_s: int) -> bool:
        return bool(query(connection, "SELECT GET_LOCK(%s, %s)", (name, wait_s))[0][0] == 1)

    def renew_lock(self, connection: Queryable, name: str) -> bool:
        sql = "SELECT RELEASE_LOCK(%s), GET_LOCK(%s, 0)"
        return bool(query(connection, sql, (name, name))[0][1] == 1)

    def lock_holder(self, connection: Queryable, name: str) -> int | None:
        [(holder,)] = query(connection, "SELECT IS_USED_LOCK(%s)", (name,))
        return 0 if holder == _UNNAMED_HOLDER else holder


class MariadbDialect(MysqlDialect):
    _sums = DynamicColumnSums()


class TidbDialect(MysqlDialect):
    caches_prepared_plans = True
    _after_key = " /*T![clustered_index] CLUSTERED */"
    _begin_reading = "START TRANSACTION"  # It rejects READ ONLY, which it would not enforce.

    def level_problem(self, connection: Queryable, level: Isolation) -> str | None:
        """With tidb_skip_isolation_level_check, TiDB would accept the level and not apply it."""
        return f"TiDB has no {level}" if level is Isolation.SERIALIZABLE else None

    def pressure_variables(self, prepared: bool) -> dict[str, SessionValue]:
        if prepared:
            return {"tidb_session_plan_cache_size": 256}  # Its default of 100 would evict.
        return {"tidb_enable_non_prepared_plan_cache": True}

    def take_name(self, connection: Queryable, name: str) -> bool:
        query(connection, "SET SESSION tidb_session_alias = %s", [name])
        return True

    def sessions_named(self, connection: Queryable, names: Sequence[str]) -> list[int] | None:
        sql = "SELECT ID FROM information_schema.CLUSTER_PROCESSLIST WHERE SESSION_ALIAS IN"
        found = query(connection, f"{sql} ({', '.join(['%s'] * len(names))})", names)
        if not found and query(connection, "SHOW WARNINGS"):  # A node did not answer.
            return None
        return [int(holder) for (holder,) in found]


def _rows_in(table: Table, key_range: KeyRange) -> str:
    return f"{quote_name(table.name)} WHERE {key_range.condition_on(quote_name(table.key[0]))}"
