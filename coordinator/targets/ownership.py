"""Which tables are this attempt's. Each carries the attempt's id in its comment."""

import re
import uuid
from collections.abc import Iterable

import MySQLdb
from MySQLdb.connections import Connection
from MySQLdb.constants import ER

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.scenario.derived import restores_first
from coordinator.targets.last_seen import record_seen
from coordinator.targets.target import Target
from shared.base.dialect import ServerKind, quote_name
from shared.base.errors import Refusal
from shared.db.connections import error_number
from shared.db.queries import query
from shared.world.catalog import TABLES, create_table_sql

_MARK = re.compile(r"tipoc format (\d+) attempt (\w+)")


def mark_of(attempt: Attempt) -> str:
    return f"tipoc format 1 attempt {attempt.id}"


def _owners(target: Target) -> dict[str, str | None]:
    """For each table and view in the database, the attempt that made it."""
    with target.connect(select_database=False) as connection:
        rows = query(
            connection,
            "SELECT table_name, table_comment FROM information_schema.tables"
            " WHERE table_schema = %s ORDER BY 1",
            (target.database,),
        )
    return {name: mark[2] if (mark := _MARK.match(note or "")) else None for name, note in rows}


def owned_tables(target: Target, attempt: Attempt) -> list[str]:
    owners = _owners(target)
    return [name for name in TABLES if owners.get(name) == attempt.id]


def foreign_table_problems(target: Target, attempt: Attempt) -> list[str]:
    foreign = {name: owner for name, owner in _owners(target).items() if owner != attempt.id}
    if not foreign:
        return []
    names = ", ".join(list(foreign)[:5]) + (", ..." if len(foreign) > 5 else "")
    cure = "Point target.url at an empty database"
    if other := next(filter(None, foreign.values()), None):
        cure += f", or run `tipoc cleanup` on attempt {other}, which made them"
    return [
        f"Database {target.database} holds tables that are not this attempt's "
        f"({len(foreign)}: {names}). {cure}."
    ]


def admit(env: Environment, target: Target) -> None:
    """Refuse a database in which this stage has no business."""
    if env.stage in ("init", "cleanup"):
        return  # One reports strangers among its other problems, and the other steps around them.
    if problems := foreign_table_problems(target, env.attempt):
        raise Refusal(*problems)
    found = len(owned_tables(target, env.attempt))
    if env.stage == "run" and found < len(TABLES) and not restores_first(env.scenario):
        raise Refusal(
            f"Database {target.database} holds {found} of this attempt's {len(TABLES)} tables. "
            "Check target.url, or bring the world back with --set pressure.restore=true."
        )
    if found:
        record_seen(env.attempt, target.topology.endpoints)
    create_database(target)


def database_exists(target: Target) -> bool:
    with target.connect(select_database=False) as connection:
        sql = "SELECT 1 FROM information_schema.schemata WHERE schema_name = %s"
        return bool(query(connection, sql, (target.database,)))


def create_database(target: Target) -> None:
    if not database_exists(target):
        with target.connect(select_database=False) as connection:
            query(connection, f"CREATE DATABASE {quote_name(target.database)}")


def create_tables(target: Target, attempt: Attempt, names: Iterable[str] = TABLES) -> None:
    """Create those that are missing, empty and without the late indexes."""
    create_database(target)
    record_seen(attempt, target.topology.endpoints)
    present = owned_tables(target, attempt)
    with target.connect() as connection:
        for name in names:
            if name not in present:
                sql = create_table_sql(TABLES[name], target.kind, attempt.layout)
                query(connection, f"{sql} COMMENT='{mark_of(attempt)}'")


def drop_database_if_empty(target: Target) -> str | None:
    """Returns why it stays, unless it was proved empty."""
    with target.connect(select_database=False) as connection:
        if _owners(target):
            return "it holds other tables"
        if target.kind is not ServerKind.TIDB:  # TiDB has neither routines nor events.
            for view, column in (("routines", "routine_schema"), ("events", "event_schema")):
                sql = f"SELECT 1 FROM information_schema.{view} WHERE {column} = %s"
                if query(connection, sql, (target.database,)):
                    return f"it holds {view}"
            if not _sees_routines_and_events(connection, target.database):
                return (
                    "without the EVENT and ALTER ROUTINE privileges, this account cannot see "
                    "whether it holds events or routines"
                )
        query(connection, f"DROP DATABASE IF EXISTS {quote_name(target.database)}")
    return None


def _sees_routines_and_events(connection: Connection, database: str) -> bool:
    """information_schema silently leaves out what the account may not see."""
    name = quote_name(database)
    try:
        query(connection, f"SHOW EVENTS FROM {name}")
        # A server checks the privilege before it finds the procedure missing.
        query(connection, f"DROP PROCEDURE {name}.tipoc_absent_{uuid.uuid4().hex}")
    except MySQLdb.Error as error:
        return error_number(error) == ER.SP_DOES_NOT_EXIST
    return False
