"""init --attach: an attempt on tables that another attempt has loaded. It only reads them."""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path

from attrs import frozen

from coordinator.attempt.console import Console
from coordinator.attempt.folder import Attempt
from coordinator.audit.load import audit_shown
from coordinator.audit.snapshot import take_snapshot
from coordinator.engines.contact import choose_routes, probe_servers, target_of
from coordinator.evidence.manifest import Attachment
from coordinator.evidence.world_state import WorldState
from coordinator.scenario.derived import only_reads
from coordinator.scenario.entries import Entry
from coordinator.scenario.model import Scenario
from coordinator.targets import ownership
from coordinator.targets.ownership import LoadState, load_state
from coordinator.targets.target import Target
from shared.base.errors import Refusal, refuse_for
from shared.base.phrases import format_size, some
from shared.db.queries import Connection, query
from shared.world.catalog import HASH_COLUMN, HASHED_LAYOUT, TABLES
from shared.world.customers import tax_status
from shared.world.scale import World
from shared.world.sizing import estimated_rows, exact_rows

_SOURCE = "the tables' mark"
_ACCOUNTS_SAMPLED = 500  # Another seed gets fewer than half of their tax statuses right.
_FINISH = "Finish `tipoc prepare` of the attempt that made them, or point target.url elsewhere."


@frozen
class LoadedTables:
    mark: ownership.Mark
    layout: int

    def entries(self) -> list[Entry]:
        known = {
            "size": self.mark.size,
            "seed": self.mark.seed,
            "prepare.layout_version": self.layout,
        }
        return [Entry(key, x, _SOURCE, Path.cwd()) for key, x in known.items() if x is not None]


def find_tables(scenario: Scenario) -> LoadedTables:
    """Raises Refusal unless the database holds one attempt's tables, all of them."""
    if not scenario.target.url:
        raise Refusal("--attach needs target.url: the database that holds the prepared tables.")
    endpoints = [route.control for route in choose_routes(scenario.target)]
    target = target_of(*probe_servers(endpoints, writes=not only_reads(scenario)))
    endpoint = target.topology.writers[0]
    where = f"Database {endpoint.database} at {endpoint.address}"
    with target.connect_to(endpoint, select_database=False) as connection:
        marks = ownership.marks(target, connection)
        is_hashed = target.engine.catalog.has_column(connection, "trade", HASH_COLUMN)
    if not marks:
        raise Refusal(f"{where} holds no tables. Check target.url, or leave --attach out.")
    mark = next(filter(None, map(marks.get, TABLES)), None)
    foreign = [name for name, x in marks.items() if not mark or (name in TABLES and x != mark)]
    if foreign or not mark:
        raise Refusal(
            f"{where} holds tables that are no part of one tipoc world ({some(foreign)}). "
            "Point target.url at a database that tipoc prepared."
        )
    if missing := [name for name in TABLES if name not in marks]:
        raise Refusal(f"{where} lacks the tables {some(missing)}. {_FINISH}")
    return LoadedTables(mark, HASHED_LAYOUT if is_hashed else 1)


def require_as_marked(tables: LoadedTables, scenario: Scenario) -> None:
    given = {entry.key: attrgetter(entry.key)(scenario) for entry in tables.entries()}

    def shown(key: str, value: int) -> str:
        return format_size(value) if key == "size" else str(value)

    problems = [
        f"The tables hold a world of {x.key} {shown(x.key, x.value)}, and the scenario says "
        f"{shown(x.key, given[x.key])}. Leave {x.key} out, or correct it."
        for x in tables.entries()
        if given[x.key] != x.value
    ]
    refuse_for(problems)


def check_world(attempt: Attempt, console: Console, target: Target) -> Attachment:
    """Raises Refusal unless the rows are those of the scenario's size and seed, and sound."""
    world = attempt.world
    with target.connect() as connection:
        state = load_state(target, connection)
        if state is LoadState.BEGUN or not (state or _has_late_indexes(target, connection)):
            raise Refusal(
                f"The tables in {target.database} were never fully loaded, or their load or "
                f"restore failed its checks. {_FINISH}"
            )
        differences = list(_differences(connection, world))
    if not differences:
        console.say("Counting the rows of the tables to which no run adds.")
        rows = take_snapshot(target, world).rows
        differences = [
            f"table {table} has {rows[table]:,} rows, not {count:,}"
            for table, count in exact_rows(world).items()
            if table != "trade_request" and rows.get(table, count) != count
        ]
    if differences:
        raise Refusal(
            f"Database {target.database} does not hold the world of size {format_size(world.size)} "
            f"and seed {world.seed}: {some(differences, 3)}. Give the size and the seed with which "
            "it was loaded."
        )
    if state is LoadState.PASSED:
        return Attachment(attempt.table_owner, rows, "load_passed")
    _require_audit_passed(attempt, console, target, estimated_rows(world) | rows)
    return Attachment(attempt.table_owner, rows, "full_audit")


def _has_late_indexes(target: Target, connection: Connection) -> bool:
    """A load adds them only once its import is whole."""
    indexes = partial(target.engine.catalog.indexes, connection)
    return any(x.name in indexes(name) for name, each in TABLES.items() for x in each.late_indexes)


def _require_audit_passed(
    attempt: Attempt, console: Console, target: Target, rows: dict[str, int]
) -> None:
    console.say("An earlier release left no proof that its load passed. Auditing every row.")
    checks = audit_shown(target, attempt.world, rows, console, evolved=True)
    if failed := [each for each in checks if not each.passed]:
        names = some([each.name for each in failed], 3)
        raise Refusal(
            f"The tables in {target.database} fail the audit ({names}). "
            f"{failed[0].detail} Have the attempt that made them finish `tipoc prepare` or restore "
            "its baseline, or point target.url elsewhere."
        )


def _differences(connection: Connection, world: World) -> Iterator[str]:
    sql = "SELECT MAX(t_id) FROM trade WHERE t_id < %s"
    if query(connection, sql, [WorldState().first_trade_id(world)]) != [
        (world.last_loaded_trade_id,)
    ]:
        yield "its loaded trades are those of another size"
    sql = f"SELECT ca_id, ca_tax_st FROM customer_account ORDER BY ca_id LIMIT {_ACCOUNTS_SAMPLED}"
    if any(found != tax_status(world.seed, account) for account, found in query(connection, sql)):
        yield "its accounts are those of another seed"
