"""The audit of a world, freshly loaded or evolved: every row, or a sample with whole totals."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from attrs import frozen

from coordinator.attempt.console import Console
from coordinator.audit.balances import BROKER_BALANCES, Ledger, read_amounts
from coordinator.audit.catalog import (
    EVOLVED_CHECKS,
    LOAD_CHECKS,
    ONLY_REQUESTS_EMPTY,
    REFERENCE_WALKS,
    ROWS_GENERATED,
    TABLES_EXIST,
)
from coordinator.audit.holdings import LOT_HISTORIES, OPEN_LOTS, POSITIONS, TRADED_POSITIONS
from coordinator.audit.jobs import Job, run_jobs
from coordinator.audit.references import QUOTES
from coordinator.audit.sample import sample_of, sampled_spans, trades_covered
from coordinator.audit.scope import EVERYTHING, ROWS_IN_A_RANGE, AuditSession, Span, spans_of
from coordinator.audit.snapshot import FIXED_TABLES
from coordinator.audit.trades import LOADED_TRADES, RUN_TRADES, TRADE_TOTALS, Seen, inspect_trades
from coordinator.audit.walk import Offenders, Walk, total
from coordinator.evidence.load import TableSample
from coordinator.evidence.values import CheckResult
from coordinator.targets.target import Target
from shared.world.catalog import TABLES
from shared.world.scale import World


@frozen
class Sample:
    """Only for tables whose digests have just matched. Those have counted every row."""

    tables: Mapping[str, TableSample]
    digested_rows: Mapping[str, int]


_EVERY_ROW = Sample({}, {})


def audit_shown(
    target: Target,
    world: World,
    rows: Mapping[str, int],
    console: Console,
    *,
    evolved: bool = False,
    sample: Sample = _EVERY_ROW,
) -> list[CheckResult]:
    with console.progress("audit", _rows_to_read(rows, sample.tables), "rows") as bar:
        return audit_load(target, world, rows, bar.advance, evolved=evolved, sample=sample)


def _rows_to_read(rows: Mapping[str, int], sampled: Mapping[str, TableSample]) -> int:
    read = rows["trade"] if "trade" in sampled else 0  # For the totals.
    for table, count in rows.items():
        part = sample_of(table, sampled)
        read += count * len(part.audited) // part.key_ranges if part else count
    return read


def audit_load(
    target: Target,
    world: World,
    rows: Mapping[str, int],
    advance: Callable[[int], None] = lambda _: None,
    *,
    evolved: bool = False,
    sample: Sample = _EVERY_ROW,
) -> list[CheckResult]:
    """`rows` is what the generator wrote. `advance` hears of rows as they are audited."""
    checks = EVOLVED_CHECKS if evolved else LOAD_CHECKS
    offenders = Offenders()
    with target.connect() as connection:
        missing = TABLES.keys() - target.engine.catalog.comments(connection).keys()
    if missing:
        for table in sorted(missing):
            offenders.add(TABLES_EXIST, {"table": table})
        not_run = [check.result(False, "Not run: a table is missing.") for check in checks[1:]]
        return [*offenders.results([TABLES_EXIST]), *not_run]

    stored: Counter[str] = Counter()
    ledgers = [Ledger(balance, opening={}) for balance in BROKER_BALANCES]
    checksum = 0

    def collect(seen: Seen) -> None:
        nonlocal checksum
        checksum += seen.checksum
        stored.update(seen.rows)
        for ledger in ledgers:
            ledger.post(seen.brokers, "ca_b_id")
        advance(sum(seen.rows.values()) or total(seen.brokers, "walked"))

    trades = RUN_TRADES if evolved else LOADED_TRADES
    at_once = target.engine.trades_in_an_audit_range() or ROWS_IN_A_RANGE
    run_jobs(target, _jobs(world, rows, sample.tables, trades, at_once, offenders), collect)
    if checksum:
        accounts = spans_of("customer_account", world, world.loaded_trades)
        inspect = partial(TRADED_POSITIONS.inspect, offenders=offenders)
        run_jobs(target, (partial(inspect, scope=span) for span in accounts))
    with target.connect() as connection:
        for ledger in ledgers:
            amounts = read_amounts(AuditSession(connection, target.dialect), ledger.balance)
            ledger.compare(amounts, offenders)
    if "trade" in sample.tables and stored["trade"] != trades_covered(world, sample.tables):
        offenders.add(ROWS_GENERATED, {"table": "trade", "rows_in_the_sample": stored["trade"]})
    for table in TABLES:
        if sample_of(table, sample.tables):
            stored[table] = sample.digested_rows[table]
        counted = {"table": table, "rows": stored[table]}
        if stored[table] != rows.get(table, 0) and (table in FIXED_TABLES or not evolved):
            offenders.add(ROWS_GENERATED, counted | {"generated": rows.get(table, 0)})
        if (stored[table] == 0) != (table == "trade_request"):
            offenders.add(ONLY_REQUESTS_EMPTY, counted)
    return offenders.results(checks)


def _jobs(
    world: World,
    rows: Mapping[str, int],
    sampled: Mapping[str, TableSample],
    trades: Walk,
    at_once: int,
    offenders: Offenders,
) -> Iterator[Job[Seen]]:
    def spans(table: str, count: int, at_once: int = ROWS_IN_A_RANGE) -> Iterable[Span]:
        if table in sampled:
            return sampled_spans(table, world, sampled[table])
        return spans_of(table, world, count, at_once)

    def check_trades(ids: Span, session: AuditSession) -> Seen:
        seen = inspect_trades(trades, ids, offenders, session)
        return Seen(seen.rows) if "trade" in sampled else seen

    def add_up_trades(ids: Span, session: AuditSession) -> Seen:
        brokers = TRADE_TOTALS.inspect(session, ids, offenders)
        return Seen({}, brokers, total(brokers, "checksum"))

    def inspect(walk: Walk, span: Span, counts: str | None, session: AuditSession) -> Seen:
        groups = walk.inspect(session, span, offenders)
        held = total(groups, "checksum") if walk is POSITIONS else 0
        return Seen({counts: total(groups, "walked")} if counts else {}, checksum=-held)

    if "trade" in sampled:
        yield from (partial(add_up_trades, x) for x in spans_of("trade", world, rows["trade"]))
    # Walks over the same trades follow each other, while those pages are still in memory.
    for ids in spans("trade", world.loaded_trades, at_once):
        yield partial(check_trades, ids)
        yield partial(inspect, LOT_HISTORIES, ids, None)
        yield partial(inspect, OPEN_LOTS, ids, "holding")
    for accounts in spans_of("customer_account", world, world.loaded_trades):
        yield partial(inspect, POSITIONS, accounts, None)
    yield partial(inspect, QUOTES, EVERYTHING, None)
    for table, walk in REFERENCE_WALKS.items():
        for span in spans(table, rows.get(table, 0)):
            yield partial(inspect, walk, span, table)
