"""The audit of a freshly loaded world: every row of every table."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from MySQLdb.connections import Connection

from coordinator.audit.balances import BROKER_BALANCES, Ledger, read_amounts
from coordinator.audit.checks import Check, CheckResult, Findings
from coordinator.audit.holdings import LOT_HISTORIES, OPEN_LOTS, POSITIONS, TRADED_POSITIONS
from coordinator.audit.jobs import Job, run_jobs
from coordinator.audit.quotes import QUOTES
from coordinator.audit.references import reference_walk
from coordinator.audit.scope import EVERYTHING, Span, spans_of
from coordinator.audit.trades import LOADED_TRADES, ORPHANS, Seen, inspect_trades
from coordinator.audit.walk import Walk, total
from coordinator.targets.target import Target
from shared.database import query
from shared.world.catalog import TABLES
from shared.world.scale import World

_TABLES_EXIST = Check("tables_exist", f"All {len(TABLES)} tables exist.")
_ROW_COUNTS = Check("row_counts", "Each table has as many rows as were generated.")
_EMPTY = Check("only_requests_empty", "trade_request is the only empty table.")
# The walks over trades and lots count the other tables, and check their references.
_REFERENCES = {
    table: reference_walk(table) for table in TABLES if table not in ("trade", "holding", *ORPHANS)
}
_WALKS = (
    LOADED_TRADES,
    LOT_HISTORIES,
    OPEN_LOTS,
    POSITIONS,
    TRADED_POSITIONS,
    QUOTES,
    *ORPHANS.values(),
    *_REFERENCES.values(),
)
_CHECKS = (
    _TABLES_EXIST,
    _ROW_COUNTS,
    _EMPTY,
    *BROKER_BALANCES,
    *(check for walk in _WALKS for check in walk.checks),
)
LOAD_CHECK_NAMES = tuple(check.name for check in _CHECKS)


def audit_load(
    target: Target,
    world: World,
    rows: Mapping[str, int],
    advance: Callable[[int], None] = lambda _: None,
) -> list[CheckResult]:
    """`rows` is what the generator wrote. `advance` hears of rows as they are audited."""
    findings = Findings()
    with target.connect() as connection:
        missing = TABLES.keys() - {name for (name,) in query(connection, "SHOW TABLES")}
    if missing:
        for table in sorted(missing):
            findings.add(_TABLES_EXIST, {"table": table})
        not_run = [check.result(False, "Not run: a table is missing.") for check in _CHECKS[1:]]
        return [*findings.results([_TABLES_EXIST]), *not_run]

    stored: Counter[str] = Counter()
    ledgers = [Ledger(balance, opening={}) for balance in BROKER_BALANCES]

    def collect(seen: Seen) -> None:
        stored.update(seen.rows)
        for ledger in ledgers:
            ledger.post(seen.brokers, "ca_b_id")
        advance(sum(seen.rows.values()))

    run_jobs(target, _jobs(world, rows, findings), collect)
    with target.connect() as connection:
        for ledger in ledgers:
            ledger.compare(read_amounts(connection, ledger.balance), findings)
    for table in TABLES:
        counted = {"table": table, "rows": stored[table]}
        if stored[table] != rows.get(table, 0):
            findings.add(_ROW_COUNTS, counted | {"generated": rows.get(table, 0)})
        if (stored[table] == 0) != (table == "trade_request"):
            findings.add(_EMPTY, counted)
    return findings.results(_CHECKS)


def _jobs(world: World, rows: Mapping[str, int], findings: Findings) -> Iterator[Job[Seen]]:
    def inspect(walk: Walk, span: Span, counts: str | None, connection: Connection) -> Seen:
        walked = total(walk.inspect(connection, span, findings), "walked")
        return Seen({counts: walked} if counts else {})

    # Walks over the same trades follow each other, while those pages are still in memory.
    for ids in spans_of("trade", world, world.loaded_trades):
        yield partial(inspect_trades, LOADED_TRADES, ids, findings)
        yield partial(inspect, LOT_HISTORIES, ids, None)
        yield partial(inspect, OPEN_LOTS, ids, "holding")
    for accounts in spans_of("customer_account", world, world.loaded_trades):
        yield partial(inspect, TRADED_POSITIONS, accounts, None)
        yield partial(inspect, POSITIONS, accounts, None)
    yield partial(inspect, QUOTES, EVERYTHING, None)
    for table, walk in _REFERENCES.items():
        for span in spans_of(table, world, rows.get(table, 0)):
            yield partial(inspect, walk, span, table)
