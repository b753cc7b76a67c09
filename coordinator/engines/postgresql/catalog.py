"""A database's tables, as the system catalogs tell of them: those on the role's search path."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from coordinator.analysis.table_schema import OPTIONS, PRIMARY_KEY, Schema
from coordinator.engines.postgresql.contact import own
from coordinator.engines.postgresql.contents import other_objects
from coordinator.engines.postgresql.proofs import has_database
from coordinator.targets.engine import Catalog
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.base.phrases import some
from shared.db.connections import connect
from shared.db.dialects.postgresql.ddl import column_type, quote_name
from shared.db.dialects.postgresql.definition import Part, parts_of, sql_of
from shared.db.dialects.postgresql.faults import IN_USE
from shared.db.errors import DbError, Fault, tolerating
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

NO_WAY_OUT = "this role may not connect to the database postgres, from where that is done"
# An extension's views, such as pg_stat_statements, are no one's tables.
_COMMENTS = """
    SELECT relname, obj_description(c.oid, 'pg_class') FROM pg_class c
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND pg_table_is_visible(c.oid)
    AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
    AND NOT EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid) = (c.tableoid, c.oid) AND deptype = 'e')
    ORDER BY 1"""
_COLUMN = "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass(%s) AND attname = %s"
_INDEXES = """
    SELECT relname, ARRAY(
        SELECT pg_get_indexdef(indexrelid, n, true) FROM generate_series(1, indnkeyatts) n)
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    WHERE indrelid = to_regclass(%s) AND indisvalid"""
_FOREIGN_KEYS = """
    SELECT conrelid::regclass::text, confrelid::regclass::text, conname FROM pg_constraint
    WHERE contype = 'f'"""
_VIEWS = """
    SELECT DISTINCT ev_class::regclass::text FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
    WHERE classid = r.tableoid AND refclassid = 'pg_class'::regclass
    AND refobjid::regclass::text IN %s AND ev_class <> refobjid ORDER BY 1"""


class PostgresqlCatalog(Catalog):
    """A session sees only its own database, so one from outside it is joined by one within."""

    def __init__(self, target: Target) -> None:
        self._target, self._database = target, target.database

    def comments(self, connection: Connection) -> dict[str, str | None]:
        return dict(self._read(connection, _COMMENTS))

    def set_comment(self, connection: Connection, table: str, comment: str) -> None:
        self._change(connection, self._target.dialect.comment_sql(comment, table))

    def has_column(self, connection: Connection, table: str, column: str) -> bool:
        return bool(self._read(connection, _COLUMN, [table, column]))

    def indexes(self, connection: Connection, table: str) -> dict[str, tuple[str, ...]]:
        return {name: tuple(keys) for name, keys in self._read(connection, _INDEXES, [table])}

    def definitions(self, connection: Connection) -> dict[str, str]:
        return {table: sql_of(parts) for table, parts in self._parts(connection).items()}

    def schema(self, connection: Connection) -> Schema:
        schema: Schema = {}
        for table, parts in self._parts(connection).items():
            for part in (each for each in parts if each.kind not in ("table", "comment")):
                key, text = (table, _name_of(part)), _standard_form(table, part)
                schema[key] = f"{schema[key]} {text}" if key in schema else text
        return schema

    def without_transactions(self, connection: Connection) -> dict[str, str]:
        return {}

    def references(self, connection: Connection) -> list[tuple[str, str]]:
        return [(table, parent) for table, parent, _ in self._read(connection, _FOREIGN_KEYS)]

    def release(self, connection: Connection, tables: Collection[str]) -> None:
        if views := [name for (name,) in self._read(connection, _VIEWS, [list(tables)])]:
            raise Failure(
                f"No table was dropped, since a view depends on them: {some(views)}. Drop it, "
                "and run the stage again."
            )
        for table, _, name in self._read(connection, _FOREIGN_KEYS):
            if table in tables:
                self._change(connection, f"ALTER TABLE {table} DROP CONSTRAINT {quote_name(name)}")

    def drop_table(self, connection: Connection, table: str) -> None:
        self._change(connection, f"DROP TABLE {quote_name(table)}")

    def has_database(self, connection: Connection) -> bool:
        return has_database(connection, self._database)

    def drop_database(self, connection: Connection) -> str | None:
        if own(connection).database == self._database:
            return NO_WAY_OUT
        with self._inside(connection) as inside:
            if others := other_objects(inside) if inside else []:
                return f"it holds {some(others)}"
        try:
            query(connection, f"DROP DATABASE IF EXISTS {quote_name(self._database)}")
        except DbError as error:
            if error.sqlstate != IN_USE and error.fault is not Fault.DENIED:
                raise
            return f"the server says: {error.text}"
        return None

    def _parts(self, connection: Connection) -> dict[str, list[Part]]:
        with self._inside(connection) as inside:
            return parts_of(inside, TABLES) if inside else {}

    def _read(
        self, connection: Connection, sql: str, args: Sequence[Any] | None = None
    ) -> list[Any]:
        with self._inside(connection) as inside:
            return query(inside, sql, args) if inside else []

    def _change(self, connection: Connection, sql: str) -> None:
        """Through the target, which says what the statement waits for, and ends it on Ctrl-C."""
        at = own(connection)
        with self._target.connect_to(at.endpoint, read_timeout=at.timeout_s) as inside:
            query(inside, sql)

    @contextmanager
    def _inside(self, connection: Connection) -> Iterator[Connection | None]:
        """None if that server lacks the database."""
        at = own(connection)
        inside = connection if at.database == self._database else None
        with ExitStack() as stack:
            if not inside and self.has_database(connection):
                with tolerating(Fault.NO_TABLE):  # A standby may be replaying its DROP.
                    inside = stack.enter_context(connect(at.endpoint, read_timeout=at.timeout_s))
            yield inside


def _name_of(part: Part) -> str:
    return {"option": OPTIONS, PRIMARY_KEY: PRIMARY_KEY}.get(part.kind, f"{part.kind} {part.name}")


def _standard_form(table: str, part: Part) -> str:
    """What tipoc itself made reads the same on every server, and so has the same digest."""
    text = part.text.removeprefix("PRIMARY KEY ").replace(", ", ",")
    if part.kind == "column" and (declared := TABLES[table].columns.get(part.name)):
        return text.replace(column_type(declared), declared.sql_type, 1)
    return text
