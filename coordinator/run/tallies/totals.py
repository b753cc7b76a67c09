"""The fleet's totals for a window: exact, or bounds where a lost worker took its last along."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from attrs import frozen

from coordinator.analysis.journal.replay import WindowRecord
from coordinator.evidence.window import StatementCount
from coordinator.run.shares.assignments import WorkerAssignment
from shared.protocol.leases import LeaseKind
from shared.protocol.tallies import AddressTally, Silence, Totals
from shared.protocol.wire import from_text, structure
from shared.workload.counters import Bound, WorkloadCounter
from shared.workload.observed import Observed, merge_observed
from shared.workload.statements import STATEMENT_IDS
from shared.workload.transaction_types import Declaration
from shared.world.trades import QUANTITIES

Name = TypeVar("Name")


@frozen
class FleetTotals:
    counters: dict[WorkloadCounter, Bound]
    by_worker: dict[str, Totals]
    lost_workers: list[str]

    @classmethod
    def of(cls, assignments: Iterable[WorkerAssignment], record: WindowRecord) -> "FleetTotals":
        assignments = list(assignments)
        by_worker = {
            assignment.member.id: from_text(assignment.totals or "{}", Totals)
            for assignment in assignments
        }
        lost = [x.member.id for x in assignments if not (x.status.final or x.is_active)]
        unreported = not all(each.status.final for each in assignments)
        known = _sum(totals.counters for totals in by_worker.values())
        doubt = _sum(totals.in_doubt for totals in by_worker.values())
        counters = {fact: Bound(known[fact], known[fact] + doubt[fact]) for fact in WorkloadCounter}
        return cls(_widened(counters, record) if unreported else counters, by_worker, lost)

    @property
    def statuses(self) -> Counter[str]:
        return _sum(totals.statuses for totals in self.by_worker.values())

    @property
    def problems(self) -> Counter[str]:
        return _sum(totals.problems for totals in self.by_worker.values())

    @property
    def reconnects(self) -> int:
        return sum(totals.reconnects for totals in self.by_worker.values())

    @property
    def planned_reconnects(self) -> int:
        return sum(totals.planned_reconnects for totals in self.by_worker.values())

    @property
    def cut_off(self) -> Counter[str]:
        return _sum(totals.cut_off for totals in self.by_worker.values())

    @property
    def silences(self) -> list[Silence]:
        found = (each for totals in self.by_worker.values() for each in totals.silences)
        return sorted(found, key=lambda silence: silence.sent_s)

    @property
    def addresses(self) -> dict[str, AddressTally]:
        found: dict[str, AddressTally] = defaultdict(AddressTally)
        for totals in self.by_worker.values():
            for address, tally in totals.addresses.items():
                found[address].transactions += tally.transactions
                found[address].stale_reads += tally.stale_reads
                found[address].latency.add(tally.latency)
        return dict(found)

    @property
    def observed(self) -> Observed:
        parts = (totals.observed or {} for totals in self.by_worker.values())
        return merge_observed(structure(part, Observed) for part in parts)

    def query_evidence(self, types: Iterable[Declaration]) -> dict[str, StatementCount]:
        declared = (name for each in types for name in each.statement_ids)
        ids = dict.fromkeys((*STATEMENT_IDS, *declared))  # The frozen ones keep their order.
        parts = [totals.statements for totals in self.by_worker.values()]
        counts = _sum({name: count for name, (count, _) in part.items()} for part in parts)
        rows = _sum({name: rows for name, (_, rows) in part.items()} for part in parts)
        return {name: StatementCount(counts[name], rows[name]) for name in ids}


def _sum(parts: Iterable[Mapping[Name, int]]) -> Counter[Name]:
    total: Counter[Name] = Counter()
    for part in parts:
        total.update(part)
    return total


def _widened(
    counters: dict[WorkloadCounter, Bound], record: WindowRecord
) -> dict[WorkloadCounter, Bound]:
    """A lost worker can't have used more than it was granted, which caps most of its counters."""
    tokens, ids = record.accounts[LeaseKind.CE_TOKENS], record.accounts[LeaseKind.TRADE_IDS]
    most_orders = ids.used + ids.written_off - counters[WorkloadCounter.ORDERS_ROLLED_BACK].low
    unreported = most_orders - counters[WorkloadCounter.ORDERS_COMMITTED].low
    highs = dict.fromkeys(
        (WorkloadCounter.TOKENS_CONSUMED, WorkloadCounter.TOKENS_HANDLED),
        tokens.used + tokens.written_off,
    )
    for fact in (
        WorkloadCounter.ORDERS_COMMITTED,
        WorkloadCounter.ORDERS_ROLLED_BACK,
        WorkloadCounter.SELL_ORDERS,
    ):
        highs[fact] = counters[fact].low + unreported
    for fact in (WorkloadCounter.BUY_QUANTITY, WorkloadCounter.SELL_QUANTITY):
        highs[fact] = counters[fact].low + unreported * max(QUANTITIES)
    stripes = record.opened.stripes
    stops = (each.stop for each in stripes.ids_below(stripes.first + ids.granted))
    id_span = max(stops, default=stripes.first) - stripes.first
    highs[WorkloadCounter.ORDER_ID_TOTAL] = (
        counters[WorkloadCounter.ORDER_ID_TOTAL].low + unreported * id_span
    )
    ends = (
        WorkloadCounter.RESULTS_FILLED,
        WorkloadCounter.RESULTS_CANCELLED,
        WorkloadCounter.CLEANUP_CANCELLED,
    )
    unsettled = most_orders - sum(counters[fact].low for fact in ends)
    for fact in (*ends, WorkloadCounter.SELLS_FILLED):
        highs[fact] = counters[fact].low + unsettled
    return {fact: Bound(bound.low, highs.get(fact)) for fact, bound in counters.items()}
