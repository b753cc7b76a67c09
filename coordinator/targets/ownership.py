"""Which tables are this attempt's. Each carries the attempt's id in its comment."""

import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from attrs import frozen
from MySQLdb.constants import ER

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.scenario.derived import restores_first
from coordinator.scenario.row_keys import TableOptions, by_table
from coordinator.targets.last_seen import record_seen
from coordinator.targets.load_proof import PROOF_TABLE, LoadState, comment_of
from coordinator.targets.table_modes import send_once_open
from coordinator.targets.target import Target
from shared.base.dialect import ServerKind
from shared.base.errors import Failure, Refusal
from shared.base.finding_codes import Code
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import DbError
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

_MARK = re.compile(r"tipoc format \d+ attempt (\w+)(?: size (\d+) seed (\d+))?")
_PROBE_TABLE = re.compile(r"tipoc_probe_[0-9a-f]{16}")


@frozen
class Mark:
    attempt_id: str
    size: int | None  # The first release did not record these two.
    seed: int | None


def mark_of(attempt: Attempt) -> str:
    world = attempt.world
    return f"tipoc format 1 attempt {attempt.id} size {world.size} seed {world.seed}"


def record_load(target: Target, attempt: Attempt, state: LoadState) -> None:
    """For `init --attach`, which has only the database to go by."""
    if PROOF_TABLE in owned_tables(target, attempt):
        comment = comment_of(mark_of(attempt), PROOF_TABLE, state)
        with target.connect() as connection:
            send_once_open(connection, f"ALTER TABLE {quote_name(PROOF_TABLE)} COMMENT='{comment}'")


def _comments(connection: Connection, database: str) -> dict[str, str | None]:
    sql = "SELECT table_name, table_comment FROM information_schema.tables WHERE table_schema = %s"
    return dict(query(connection, f"{sql} ORDER BY 1", (database,)))


def has_table(connection: Connection, database: str, name: str) -> bool:
    return name in _comments(connection, database)


def marks(connection: Connection, database: str) -> dict[str, Mark | None]:
    """For each table and view in the database, tipoc's mark if it has one."""

    def mark(comment: str | None) -> Mark | None:
        found = _MARK.match(comment or "")
        if not found:
            return None
        size, seed = (None if x is None else int(x) for x in (found[2], found[3]))
        return Mark(found[1], size, seed)

    comments = _comments(connection, database)
    return {name: mark(text) for name, text in comments.items() if not _PROBE_TABLE.fullmatch(name)}


def _owners(target: Target) -> dict[str, str | None]:
    with target.connect(select_database=False) as connection:
        found = marks(connection, target.database)
    return {name: mark.attempt_id if mark else None for name, mark in found.items()}


@contextmanager
def probe_table(target: Target, attempt: Attempt, unique: bool = False) -> Iterator[str]:
    """A scratch table for a rehearsal, and its database if need be. Both go again."""
    name = f"tipoc_probe_{uuid.uuid4().hex[:16] if unique else attempt.id}"
    had_database = database_exists(target)
    create_database(target)
    try:
        with target.connect() as connection:
            query(connection, f"CREATE TABLE {quote_name(name)} (id INT PRIMARY KEY)")
        yield name
    finally:
        drop_probe_tables(target)
        if not had_database:
            drop_database_if_empty(target)


def drop_probe_tables(target: Target) -> None:
    """Call this holding the database's lock: any that is not ours is then a killed stage's."""
    with target.connect(select_database=False) as connection:
        for name in filter(_PROBE_TABLE.fullmatch, _comments(connection, target.database)):
            send_once_open(
                connection, f"DROP TABLE {quote_name(target.database)}.{quote_name(name)}"
            )


def owned_tables(target: Target, attempt: Attempt) -> list[str]:
    owners = _owners(target)
    return [name for name in TABLES if owners.get(name) == attempt.table_owner]


def foreign_table_problems(target: Target, attempt: Attempt) -> list[str]:
    foreign = {
        name: owner for name, owner in _owners(target).items() if owner != attempt.table_owner
    }
    if not foreign:
        return []
    names = ", ".join(list(foreign)[:5]) + (", ..." if len(foreign) > 5 else "")
    cure = "Point target.url at an empty database"
    if other := next(filter(None, foreign.values()), None):
        cure += f", or run `tipoc cleanup` on attempt {other}, which made them"
        if foreign.keys() == TABLES.keys():
            cure += ", or use them as they are with `tipoc init --attach`"
    return [
        f"Database {target.database} holds tables that are not this attempt's "
        f"({len(foreign)}: {names}). {cure}."
    ]


def admit(env: Environment, target: Target) -> None:
    """Refuse a database in which this stage has no business."""
    if not (env.only_reads or (env.attempt.attached_to and env.stage == "init")):
        drop_probe_tables(target)
    if env.stage in ("init", "cleanup"):
        return  # One reports strangers among its other problems, and the other steps around them.
    if problems := foreign_table_problems(target, env.attempt):
        raise Refusal(*problems)
    found = len(owned_tables(target, env.attempt))
    if env.stage == "run" and found < len(TABLES) and not restores_first(env.scenario):
        restore = ", or bring the world back with --set pressure.restore=true"
        raise Refusal(
            f"Database {target.database} at {target.topology.writers[0].address} holds {found} of "
            f"this attempt's {len(TABLES)} tables. "
            f"Check target.url{'' if env.attempt.attached_to else restore}."
        )
    if found:
        record_seen(env.attempt, target)
    create_database(target)


def database_exists(target: Target) -> bool:
    with target.connect(select_database=False) as connection:
        sql = "SELECT 1 FROM information_schema.schemata WHERE schema_name = %s"
        return bool(query(connection, sql, (target.database,)))


def create_database(target: Target) -> None:
    if not database_exists(target):
        with target.connect(select_database=False) as connection:
            query(connection, f"CREATE DATABASE {quote_name(target.database)}")


def create_tables(
    target: Target,
    attempt: Attempt,
    names: Iterable[str] = TABLES,
    options: TableOptions = None,
    definitions: Mapping[str, str] | None = None,
) -> None:
    """Create those that are missing, empty and without the late indexes, or as in `definitions`."""
    create_database(target)
    record_seen(attempt, target)
    present = owned_tables(target, attempt)
    with target.connect(multi_statements=False) as connection:
        for name in (name for name in names if name not in present):
            comment = comment_of(mark_of(attempt), name)
            sql = target.dialect.create_table_sql(TABLES[name], attempt.layout, comment)
            if definitions and name in definitions:
                query(connection, definitions[name])
            elif own := by_table(options).get(name):
                _create_with_options(connection, name, f"{sql} {own}")
            else:
                query(connection, sql)


def _create_with_options(connection: Connection, name: str, sql: str) -> None:
    try:
        query(connection, sql)
    except DbError as error:
        if error.is_of_connection:
            raise
        raise Failure(
            f"schema.table_options: the server won't create table {name}: {error.text}. "
            "Correct the options.",
            code=Code.BAD_TABLE_OPTIONS,
        ) from error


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
    except DbError as error:
        return error.number == ER.SP_DOES_NOT_EXIST
    return False
