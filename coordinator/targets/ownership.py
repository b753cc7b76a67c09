"""Which tables are this attempt's, by its id in their comments, and whether their load passed."""

import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum

from attrs import frozen

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.evidence.findings import note
from coordinator.scenario.derived import restores_first
from coordinator.scenario.row_keys import TableOptions, by_table
from coordinator.targets.last_seen import record_seen, was_seen_at
from coordinator.targets.target import Target
from shared.base.errors import Failure, Refusal, refuse_for
from shared.base.finding_codes import Code
from shared.base.phrases import some
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

# It is empty after a load, and no user has TiDB cache it, which would bar an ALTER.
PROOF_TABLE = "trade_request"
DROP_LIMIT_S = 600  # TiDB waits for a metadata lock without any limit of its own.
_MARK = re.compile(r"tipoc format \d+ attempt (\w+)(?: size (\d+) seed (\d+))?")
_PROBE_TABLE = re.compile(r"tipoc_probe_[0-9a-f]{16}")


class LoadState(StrEnum):
    BEGUN = "load begun"
    PASSED = "load passed"


def comment_of(mark: str, table: str, state: LoadState = LoadState.BEGUN) -> str:
    return f"{mark} {state}" if table == PROOF_TABLE else mark


@frozen
class Mark:
    attempt_id: str
    size: int | None  # The first release did not record these two.
    seed: int | None


def mark_of(attempt: Attempt) -> str:
    world = attempt.world
    return f"tipoc format 1 attempt {attempt.id} size {world.size} seed {world.seed}"


def load_state(target: Target, connection: Connection) -> LoadState | None:
    """None for tables that a release before 0.3.0 loaded."""
    comment = target.engine.catalog.comments(connection)[PROOF_TABLE] or ""
    return next((state for state in LoadState if comment.endswith(state)), None)


def record_load(target: Target, attempt: Attempt, state: LoadState) -> None:
    """For `init --attach`, which has only the database to go by."""
    if PROOF_TABLE in owned_tables(target, attempt):
        comment = comment_of(mark_of(attempt), PROOF_TABLE, state)
        with target.connect() as connection:
            target.engine.catalog.set_comment(connection, PROOF_TABLE, comment)


def marks(target: Target, connection: Connection) -> dict[str, Mark | None]:
    """For each table and view in the database, tipoc's mark if it has one."""

    def mark(comment: str | None) -> Mark | None:
        found = _MARK.match(comment or "")
        if not found:
            return None
        size, seed = (None if x is None else int(x) for x in (found[2], found[3]))
        return Mark(found[1], size, seed)

    comments = target.engine.catalog.comments(connection)
    return {name: mark(text) for name, text in comments.items() if not _PROBE_TABLE.fullmatch(name)}


def _owners(target: Target) -> dict[str, str | None]:
    with target.connect(select_database=False) as connection:
        found = marks(target, connection)
    return {name: mark.attempt_id if mark else None for name, mark in found.items()}


@contextmanager
def probe_table(target: Target, attempt: Attempt, unique: bool = False) -> Iterator[str]:
    """A scratch table for a rehearsal, and its database if need be. Both go again."""
    name = f"tipoc_probe_{uuid.uuid4().hex[:16] if unique else attempt.id}"
    had_database = database_exists(target)
    create_database(target)
    try:
        with target.connect() as connection:
            query(connection, f"CREATE TABLE {target.dialect.quote(name)} (id INT PRIMARY KEY)")
        yield name
    finally:
        drop_probe_tables(target)
        if not had_database:
            drop_database_if_empty(target)


def drop_probe_tables(target: Target) -> None:
    """Call this holding the database's lock: any that is not ours is then a killed stage's."""
    with target.connect(select_database=False) as connection:
        for name in filter(_PROBE_TABLE.fullmatch, target.engine.catalog.comments(connection)):
            target.engine.catalog.drop_table(connection, name)


def owned_tables(target: Target, attempt: Attempt) -> list[str]:
    owners = _owners(target)
    return [name for name in TABLES if owners.get(name) == attempt.table_owner]


def foreign_table_problems(target: Target, attempt: Attempt) -> list[str]:
    """A world starts in an empty database. Tables that join it later may stay, if they bear none
    of its names and do not depend on its rows."""
    owners = _owners(target)
    foreign = {name: owner for name, owner in owners.items() if owner != attempt.table_owner}
    if attempt.table_owner in map(owners.get, TABLES) or was_seen_at(attempt, target):
        foreign = {name: owner for name, owner in foreign.items() if name in TABLES}
    if not foreign:
        return _dependent_problems(target) if owners.keys() - TABLES.keys() else []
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


def _dependent_problems(target: Target) -> list[str]:
    with target.connect(select_database=False) as connection:
        references = target.engine.catalog.references(connection)
    return [
        f"Table {table} has a foreign key to {parent}, so tipoc's writes would change it or be "
        "refused. Drop that key."
        for table, parent in references
        if table not in TABLES and parent in TABLES
    ]


def _note_other_tables(env: Environment, target: Target) -> None:
    if others := [name for name in _owners(target) if name not in TABLES]:
        text = f"Database {target.database} also holds {some(others)}, which tipoc leaves alone."
        env.findings.add(note(Code.OTHER_TABLES, text))
        env.console.say(text)


def admit(env: Environment, target: Target) -> None:
    """Refuse a database in which this stage has no business."""
    if not (env.only_reads or (env.attempt.attached_to and env.stage == "init")):
        drop_probe_tables(target)
    if env.stage == "cleanup" or (env.stage == "init" and not env.attempt.attached_to):
        return  # One reports strangers among its other problems, and the other steps around them.
    refuse_for(foreign_table_problems(target, env.attempt))
    _note_other_tables(env, target)
    if env.stage == "init":
        return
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
        return target.engine.catalog.has_database(connection)


def create_database(target: Target) -> None:
    if not database_exists(target):
        with target.connect(select_database=False) as connection:
            query(connection, f"CREATE DATABASE {target.dialect.quote(target.database)}")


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
            own = by_table(options).get(name, "")
            sql = target.dialect.create_table_sql(TABLES[name], attempt.layout, comment, own)
            if definitions and name in definitions:
                query(connection, definitions[name])
            elif own:
                _create_with_options(connection, name, sql)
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
        return target.engine.catalog.drop_database(connection)


def drop_tables(target: Target, attempt: Attempt, names: Iterable[str] = TABLES) -> list[str]:
    """Drop those that carry this attempt's mark, and return their names."""
    present = owned_tables(target, attempt)
    doomed = [name for name in names if name in present]
    with target.connect(select_database=False, read_timeout=DROP_LIMIT_S) as connection:
        if doomed:
            target.engine.catalog.release(connection, doomed)
        for name in doomed:
            try:
                target.engine.catalog.drop_table(connection, name)
            except DbError as error:
                if error.fault not in (Fault.LOCK_TIMEOUT, Fault.NO_ANSWER):
                    raise
                raise Failure(
                    f"Table {name} could not be dropped: {error.text}. If another client "
                    "has a transaction open on it, end that. Then run the stage again."
                ) from error
    return doomed
