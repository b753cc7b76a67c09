"""Tries, on every address, what the later steps will need of it. Each problem names the address."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.scenario.derived import pressures, restores_first, sides_of
from coordinator.scenario.model import Scenario
from coordinator.targets import ownership
from coordinator.targets.global_keeper import global_problems
from coordinator.targets.standbys import standby_problems
from coordinator.targets.target import Target
from shared.base.errors import Refusal
from shared.base.waiting import polls
from shared.db.dialects.dialect import Dialect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault, tolerating
from shared.db.queries import Connection, query
from shared.db.session_settings import SessionValue
from shared.world.catalog import TABLES

SHARED_WITHIN_S = 5.0  # For a write at one address to show at the others.
_ONE_DATABASE = "List only front ends of one database, and its read-only standbys."


def address_problems(env: Environment, target: Target) -> list[str]:
    """The rehearsal leaves nothing behind. On an attached world it writes nothing."""
    scenario, attached = env.scenario, env.attempt.attached_to
    loads = not attached and (env.stage != "run" or restores_first(scenario))
    problems = target.engine.privilege_problems(env, loads=loads)
    for endpoint in dict.fromkeys(target.topology.writers):
        with target.connect_to(endpoint, select_database=False) as connection:
            found = target.engine.front_end_problems(connection, scenario) if loads else []
        if env.stage != "prepare":
            found += _session_problems(scenario, target, endpoint, writes=not env.only_reads)
        problems += (f"{endpoint.address}: {each}" for each in found)
    for endpoint in target.topology.replicas:
        found = _session_problems(scenario, target, endpoint, writes=False)
        problems += (f"{endpoint.address}: {each}" for each in found)
    if env.stage != "prepare":
        problems += global_problems(env, target)
    if not problems:
        problems += _unshared_problems(env, target) or standby_problems(env, target)
    if not problems and (attached or (env.stage == "run" and not loads)):
        problems += table_problems(target, scenario.pressure.index_hints)
    return problems


def _session_problems(
    scenario: Scenario, target: Target, endpoint: Endpoint, *, writes: bool
) -> list[str]:
    """Set a session up as pressure will. The server is the judge of its variables."""
    problems: list[str] = []
    sides = {(x, str(side.session)): side.session for x, side in sides_of(scenario)}  # Each once.
    for (side, _), variables in (sides or {("", ""): scenario.target.session}).items():
        with target.connect_to(endpoint, select_database=False) as connection:
            for name, value in variables.items():
                prefix = "" if scenario.target.session.get(name) == value else side
                problems += _setting_problems(target.dialect, connection, prefix, name, value)
            problems += target.engine.session_problems(connection, writes=writes)
    for pressure in (each for each in pressures(scenario) if each.level):
        with target.connect_to(endpoint, select_database=False) as connection:
            if why := pressure.level and target.dialect.level_problem(connection, pressure.level):
                problems.append(
                    f'pressure.isolation is "{pressure.isolation}", but {why.rstrip(".")}. '
                    "Choose another level."
                )
    return list(dict.fromkeys(problems))


def _setting_problems(
    dialect: Dialect, connection: Connection, prefix: str, name: str, value: SessionValue
) -> Iterator[str]:
    try:
        dialect.set_variable(connection, name, value)
    except DbError as error:
        yield (
            f"{prefix}target.session.{name}: the server says: {error.text}. "
            "Correct it, or leave it out."
        )


def _unshared_problems(env: Environment, target: Target) -> list[str]:
    """Every address that takes writes must show those of all the others."""
    writers = list(dict.fromkeys(target.topology.writers))
    if len(writers) == 1 or ownership.foreign_table_problems(target, env.attempt):
        return []  # Such a database is refused, and we write nothing in it.
    if not (env.attempt.attached_to or env.only_reads):
        with tolerating(Fault.DENIED):  # A run alone needs no CREATE.
            return _unseen_writes(env.attempt, env.console, target, writers)

    def has_tables(connection: Connection) -> bool:
        found = ownership.marks(target, connection)
        owners = {mark and mark.attempt_id for mark in map(found.get, TABLES)}
        return owners == {env.attempt.table_owner}

    return [
        f"{each.address} does not hold this attempt's tables in {target.database}. {_ONE_DATABASE}"
        for each in _not_showing(env.console, target, writers, has_tables)
    ]


def _unseen_writes(
    attempt: Attempt, console: Console, target: Target, writers: Sequence[Endpoint]
) -> list[str]:
    with ownership.probe_table(target, attempt) as name:
        table = target.dialect.quote(name)

        def holds(rows: int, link: Connection) -> bool:
            link.use(target.database)
            return query(link, f"SELECT COUNT(*) FROM {table}") == [(rows,)]

        for rows, writer in enumerate(writers, 1):
            with target.connect_to(writer) as connection:
                query(connection, f"INSERT INTO {table} VALUES ({rows})")
            # The first's write must reach all, and each other's must reach the first.
            readers = writers if rows == 1 else [writers[0], *writers[rows : rows + 1]]
            if blind := _not_showing(console, target, readers, partial(holds, rows)):
                return [
                    f"{each.address} does not show what was written at {writer.address}, though "
                    f"both accept writes. {_ONE_DATABASE}"
                    for each in blind
                ]
    return []


def _not_showing(
    console: Console,
    target: Target,
    endpoints: Sequence[Endpoint],
    shows: Callable[[Connection], bool],
) -> list[Endpoint]:
    def lacks(endpoint: Endpoint) -> bool:
        with target.connect_to(endpoint, select_database=False) as connection:
            try:
                return not shows(connection)
            except DbError as error:
                if error.fault is Fault.NO_TABLE:
                    return True
                raise Refusal(
                    f"{endpoint.address} cannot read the database: {error.text}. Wait until "
                    "it has joined its cluster, or take it out of target.url."
                ) from error

    with console.waiting("every address to show the same database", SHARED_WITHIN_S):
        for _ in polls(SHARED_WITHIN_S, 0.1):
            if not (endpoints := list(filter(lacks, endpoints))):
                break
    return list(endpoints)


def table_problems(target: Target, index_hints: bool) -> list[str]:
    """What the tables lack that the SQL needs."""
    problems: list[str] = []
    for endpoint in target.topology.primaries.one_for_each_server:
        with target.connect_to(endpoint) as connection:
            problems += (
                f"{endpoint.address}: {each}"
                for each in _unusable(connection, target.dialect, index_hints)
            )
            problems += (
                f"{endpoint.address}: Table {name} is in {engine}, which has no transactions. "
                "Put it back in InnoDB, or restore the world."
                for name, engine in target.engine.catalog.without_transactions(connection).items()
                if name in TABLES
            )
    return problems


def _unusable(connection: Connection, dialect: Dialect, index_hints: bool) -> Iterator[str]:
    """A hint fails on an index that is hidden, just as on one that was dropped."""
    for table in TABLES.values():
        select = f"SELECT {', '.join(map(dialect.quote, table.columns))} FROM {table.name}"
        hinted = [x for x in (*table.indexes, *table.late_indexes) if x.hinted]
        hints = {"": "", " FORCE INDEX (PRIMARY)": f"its primary key ({', '.join(table.key)})"}
        hints |= {f" FORCE INDEX ({x.name})": x.name for x in hinted}
        for hint, what in hints.items() if index_hints else [("", "")]:
            try:
                query(connection, dialect.expand(f"{select}{hint} LIMIT 0"))
            except DbError as error:
                if error.fault is Fault.NO_COLUMN:
                    yield f"Table {table.name} was altered: {error.text}. Put it back."
                    break
                if error.fault is not Fault.NO_INDEX:
                    raise
                sql = "".join(
                    f" Run: {dialect.add_index_sql(table, x)}" for x in hinted if x.name == what
                )
                yield (
                    f"Table {table.name} lacks {what}, an index that tipoc's SQL names, or hides "
                    f"it. Set pressure.index_hints = false, or put it back.{sql}"
                )
