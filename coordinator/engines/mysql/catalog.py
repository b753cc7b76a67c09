"""A database's tables, as information_schema and SHOW tell of them."""

import uuid

from MySQLdb.constants import ER

from coordinator.analysis.table_schema import Schema, schema_of
from coordinator.targets.engine import Catalog
from shared.db.dialects.dialect import Dialect
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import DbError, Fault, tolerating
from shared.db.queries import Connection, query, query_named
from shared.world.catalog import TABLES

_COMMENTS = """
    SELECT table_name, table_comment FROM information_schema.tables
    WHERE table_schema = %s ORDER BY 1"""
_COLUMN = """
    SELECT 1 FROM information_schema.columns
    WHERE table_schema = %s AND table_name = %s AND column_name = %s"""
_WITHOUT_TRANSACTIONS = """
    SELECT table_name, engine FROM information_schema.tables WHERE table_schema = %s
    AND engine IN (SELECT engine FROM information_schema.engines WHERE transactions = 'NO')"""
_REFERENCES = """
    SELECT table_name, referenced_table_name FROM information_schema.referential_constraints
    WHERE constraint_schema = %s AND unique_constraint_schema = constraint_schema"""
_TRIGGERS = """
    SELECT event_object_table, trigger_name, action_timing, event_manipulation, action_statement
    FROM information_schema.triggers WHERE event_object_schema = %s"""


class MysqlCatalog(Catalog):
    def __init__(self, dialect: Dialect, database: str) -> None:
        self._dialect, self._database = dialect, database

    def comments(self, connection: Connection) -> dict[str, str | None]:
        return dict(query(connection, _COMMENTS, [self._database]))

    def set_comment(self, connection: Connection, table: str, comment: str) -> None:
        self._change(connection, self._dialect.comment_sql(comment, self._database, table))

    def has_column(self, connection: Connection, table: str, column: str) -> bool:
        return bool(query(connection, _COLUMN, [self._database, table, column]))

    def indexes(self, connection: Connection, table: str) -> dict[str, tuple[str, ...]]:
        found: dict[str, tuple[str, ...]] = {}
        rows = query_named(connection, f"SHOW INDEX FROM {self._named(table)}")
        for row in sorted(rows, key=lambda row: int(row["Seq_in_index"])):
            found[row["Key_name"]] = (*found.get(row["Key_name"], ()), row["Column_name"])
        return found

    def definitions(self, connection: Connection) -> dict[str, str]:
        found = {}
        for name in TABLES:
            with tolerating(Fault.NO_TABLE):
                found[name] = self._dialect.definition_of(connection, self._database, name)
        return found

    def schema(self, connection: Connection) -> Schema:
        schema: Schema = {}
        for table, definition in self.definitions(connection).items():
            schema |= schema_of(table, definition)
        for table, name, *words in query(connection, _TRIGGERS, [self._database]):
            if table in TABLES:
                texts = (x.decode(errors="replace") if isinstance(x, bytes) else x for x in words)
                schema[table, f"trigger {name}"] = " ".join(filter(None, texts))
        return schema

    def without_transactions(self, connection: Connection) -> dict[str, str]:
        return dict(query(connection, _WITHOUT_TRANSACTIONS, [self._database]))

    def references(self, connection: Connection) -> list[tuple[str, str]]:
        return query(connection, _REFERENCES, [self._database])

    def drop_table(self, connection: Connection, table: str) -> None:
        self._change(connection, f"DROP TABLE {self._named(table)}")

    def has_database(self, connection: Connection) -> bool:
        sql = "SELECT 1 FROM information_schema.schemata WHERE schema_name = %s"
        return bool(query(connection, sql, [self._database]))

    def drop_database(self, connection: Connection) -> str | None:
        if not (reason := self._reason_to_keep(connection)):
            query(connection, f"DROP DATABASE IF EXISTS {quote_name(self._database)}")
        return reason

    def _reason_to_keep(self, connection: Connection) -> str | None:
        for view, column in (("routines", "routine_schema"), ("events", "event_schema")):
            sql = f"SELECT 1 FROM information_schema.{view} WHERE {column} = %s"
            if query(connection, sql, [self._database]):
                return f"it holds {view}"
        if _sees_routines_and_events(connection, self._database):
            return None
        return (
            "without the EVENT and ALTER ROUTINE privileges, this account cannot see "
            "whether it holds events or routines"
        )

    def _named(self, table: str) -> str:
        return self._dialect.quote(self._database, table)

    def _change(self, connection: Connection, sql: str) -> None:
        query(connection, sql)


def _sees_routines_and_events(connection: Connection, database: str) -> bool:
    """information_schema silently leaves out what the account may not see."""
    name = quote_name(database)
    try:
        query(connection, f"SHOW EVENTS FROM {name}")
        # A server checks the privilege before it finds the procedure missing.
        query(connection, f"DROP PROCEDURE {name}.tipoc_absent_{uuid.uuid4().hex}")
    except DbError as error:
        return error.number == ER.SP_DOES_NOT_EXIST
    return False
