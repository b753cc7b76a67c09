"""The audit of a run: its own trades, what they touched, and the workers' tallies."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial

from attrs import Factory, frozen

from coordinator.audit.balances import ACCOUNT_BALANCES, BROKER_BALANCES, BROKER_TRADES, Ledger
from coordinator.audit.catalog import (
    MAINTAINED_WALKS,
    REQUESTS_LEFT,
    ROWS_UNCHANGED,
    RUN_CHECKS,
    UNGRANTED_TRADES,
)
from coordinator.audit.holdings import LOT_HISTORIES, OPEN_LOTS, POSITIONS, lots_changed_by
from coordinator.audit.jobs import run_jobs
from coordinator.audit.references import QUOTES
from coordinator.audit.scope import (
    EVERYTHING,
    AuditSession,
    Span,
    key_lists,
    merged,
    spans_of,
    spans_within,
    through_index,
)
from coordinator.audit.snapshot import Snapshot, take_snapshot
from coordinator.audit.tallies import judge_tallies
from coordinator.audit.trades import COMPLETED, RUN_TRADES, SIGNED_QUANTITY, inspect_trades
from coordinator.audit.walk import Offenders, Walk, total
from coordinator.evidence.values import CheckResult
from coordinator.targets.target import Target
from shared.db.queries import Row
from shared.workload.counters import Bound, WorkloadCounter
from shared.world.key_ranges import KeyRange
from shared.world.scale import World

_TOUCHED_POSITIONS = "SELECT DISTINCT t_ca_id, t_s_symb FROM trade WHERE {scope[t_id]}"
_TOUCHED_LOTS = f"""
    SELECT hh_h_t_id FROM {through_index("holding_history", "hh_t_id")} WHERE {{scope[hh_t_id]}}
    UNION SELECT hh_h_t_id FROM holding_history WHERE {{scope[hh_h_t_id]}}
    UNION SELECT h_t_id FROM holding WHERE {{scope[h_t_id]}}"""


@frozen
class _Totals:
    """Of the run's trades, if a job adds any up."""

    brokers: list[Row] = Factory(list)
    accounts: list[Row] = Factory(list)


def audit_run(
    target: Target,
    world: World,
    snapshot: Snapshot,
    trade_ranges: Iterable[tuple[int, int]],
    counters: Mapping[WorkloadCounter, Bound],
    first_trade_id: int,
    tickers: int,
) -> tuple[list[CheckResult], Snapshot]:
    """Call it after Trade-Cleanup. `trade_ranges` holds the (first, stop) ids granted."""
    offenders = Offenders()
    first_new = snapshot.last_trade_id + 1
    granted = merged((max(first, first_new), stop) for first, stop in trade_ranges)
    ungranted = _gaps(first_new, granted)
    orders = _orders(first_trade_id)
    ledgers = {
        balance: Ledger(balance, amounts, snapshot.widths[balance])
        for balance, amounts in snapshot.amounts.items()
    }
    measures: Counter[str] = Counter()

    def collect(totals: _Totals) -> None:
        for balance in BROKER_BALANCES:
            ledgers[balance].post(totals.brokers, "ca_b_id")
        for balance in ACCOUNT_BALANCES:
            ledgers[balance].post(totals.accounts, "t_ca_id")
        measures.update({name: total(totals.accounts, name) for name in ("walked", *orders.totals)})

    inspections = (_trades, _lots, _positions, partial(_accounts, orders))
    spans = [*spans_within(granted), *ungranted]
    jobs = [partial(each, ids, offenders) for ids in spans for each in inspections]
    others = [(QUOTES, EVERYTHING), (REQUESTS_LEFT, EVERYTHING)]
    others += [(UNGRANTED_TRADES, ids) for ids in ungranted]
    for table, walk in MAINTAINED_WALKS.items():
        others += [(walk, span) for span in spans_of(table, world, snapshot.rows[table])]
    jobs += [partial(_checks_of, walk, span, offenders) for walk, span in others]
    run_jobs(target, jobs, collect)

    after = take_snapshot(target, world)
    for balance, ledger in ledgers.items():
        ledger.compare(after.amounts[balance], offenders)
    for table, rows in snapshot.rows.items():
        if after.rows[table] != rows:
            offenders.add(
                ROWS_UNCHANGED, {"table": table, "before": rows, "after": after.rows[table]}
            )
    credited = [sum(each.amounts[BROKER_TRADES].values()) for each in (snapshot, after)]
    measures["broker_trades"] = int(credited[1] - credited[0])
    measures["volume"] = after.volume - snapshot.volume
    return [*offenders.results(RUN_CHECKS), *judge_tallies(measures, counters, tickers)], after


def _gaps(first: int, ranges: list[tuple[int, int]]) -> list[Span]:
    """All ids from `first` on that the ascending `ranges` leave out."""
    starts = [first, *(stop for _, stop in ranges)]
    stops = [*(start for start, _ in ranges), None]
    return [
        Span(KeyRange(low, high)) for low, high in zip(starts, stops, strict=True) if low != high
    ]


def _orders(first_trade_id: int) -> Walk:
    """What the run's trades add up to, for each account."""
    return Walk(
        key="t_id",
        source="""trade
            LEFT JOIN trade_type ON tt_id = t_tt_id
            LEFT JOIN cash_transaction ON ct_t_id = t_id AND {scope[ct_t_id]}
            WHERE {scope[t_id]}""",
        checks=(),
        totals={
            "cash": "SUM(ct_amt)",
            "shares": f"SUM(CASE WHEN {COMPLETED} THEN {SIGNED_QUANTITY} ELSE 0 END)",
            "id_total": f"SUM(t_id - {first_trade_id:d})",
            "sells": "SUM(tt_is_sell)",
            "buy_quantity": "SUM(CASE WHEN tt_is_sell <> 0 THEN 0 ELSE t_qty END)",
            "sell_quantity": "SUM(CASE WHEN tt_is_sell <> 0 THEN t_qty ELSE 0 END)",
            "completed": f"SUM(@int[{COMPLETED}])",
            "completed_sells": f"SUM(@int[{COMPLETED} AND tt_is_sell <> 0])",
            "cancelled": "SUM(@int[t_st_id = 'CNCL'])",
            "cancelled_buys": "SUM(@int[t_st_id = 'CNCL' AND tt_is_sell = 0])",
        },
        totals_by="t_ca_id",
    )


def _trades(ids: Span, offenders: Offenders, session: AuditSession) -> _Totals:
    return _Totals(brokers=inspect_trades(RUN_TRADES, ids, offenders, session).brokers)


def _accounts(orders: Walk, ids: Span, offenders: Offenders, session: AuditSession) -> _Totals:
    return _Totals(accounts=orders.inspect(session, ids, offenders))


def _lots(ids: Span, offenders: Offenders, session: AuditSession) -> _Totals:
    # Keys come back to be listed in the SQL, so that no plan can turn into a scan.
    for lots in key_lists(session, _TOUCHED_LOTS.format(scope=ids)):
        for walk in (LOT_HISTORIES, OPEN_LOTS, lots_changed_by(ids)):
            walk.inspect(session, lots, offenders)
    return _Totals()


def _positions(ids: Span, offenders: Offenders, session: AuditSession) -> _Totals:
    for positions in key_lists(session, _TOUCHED_POSITIONS.format(scope=ids)):
        POSITIONS.inspect(session, positions, offenders)
    return _Totals()


def _checks_of(walk: Walk, span: Span, offenders: Offenders, session: AuditSession) -> _Totals:
    walk.inspect(session, span, offenders)
    return _Totals()
