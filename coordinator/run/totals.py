"""The fleet's totals for a window: exact, or bounds where a lost worker took its last along."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeVar

from attrs import frozen

from coordinator.fleet.replay import WindowRecord
from coordinator.run.seats import Seat
from shared.facts import Bound, Fact
from shared.leases import LeaseKind
from shared.tallies import Totals
from shared.wire import from_text, structure
from shared.workload.observed import Observed, merge_observed
from shared.workload.statements import STATEMENT_IDS
from shared.world.trades import QUANTITIES

Key = TypeVar("Key")


@frozen
class FleetTotals:
    facts: dict[Fact, Bound]
    by_worker: dict[str, Totals]
    lost_workers: list[str]

    @classmethod
    def of(cls, seats: Iterable[Seat], record: WindowRecord) -> "FleetTotals":
        seats = list(seats)
        by_worker = {seat.member.id: from_text(seat.totals or "{}", Totals) for seat in seats}
        lost = [seat.member.id for seat in seats if not seat.status.final]
        known = _sum(totals.facts for totals in by_worker.values())
        doubt = _sum(totals.in_doubt for totals in by_worker.values())
        facts = {fact: Bound(known[fact], known[fact] + doubt[fact]) for fact in Fact}
        return cls(_widened(facts, record) if lost else facts, by_worker, lost)

    @property
    def endings(self) -> Counter[str]:
        return _sum(totals.endings for totals in self.by_worker.values())

    @property
    def problems(self) -> Counter[str]:
        return _sum(totals.problems for totals in self.by_worker.values())

    @property
    def observed(self) -> Observed:
        parts = (totals.observed or {} for totals in self.by_worker.values())
        return merge_observed(structure(part, Observed) for part in parts)

    @property
    def query_evidence(self) -> dict[str, dict[str, int]]:
        evidence = {identity: {"count": 0, "rows": 0} for identity in STATEMENT_IDS}
        for totals in self.by_worker.values():
            for identity, (count, rows) in totals.statements.items():
                evidence[identity]["count"] += count
                evidence[identity]["rows"] += rows
        return evidence


def _sum(parts: Iterable[Mapping[Key, int]]) -> Counter[Key]:
    total: Counter[Key] = Counter()
    for part in parts:
        total.update(part)
    return total


def _widened(facts: dict[Fact, Bound], record: WindowRecord) -> dict[Fact, Bound]:
    """A lost worker can't have used more than it was granted, and that caps most of its facts."""
    tokens, ids = record.accounts[LeaseKind.CE_TOKENS], record.accounts[LeaseKind.TRADE_IDS]
    most_orders = ids.used + ids.written_off - facts[Fact.ORDERS_ROLLED_BACK].low
    unreported = most_orders - facts[Fact.ORDERS_COMMITTED].low
    highs = dict.fromkeys(
        (Fact.TOKENS_CONSUMED, Fact.TOKENS_HANDLED), tokens.used + tokens.written_off
    )
    for fact in (Fact.ORDERS_COMMITTED, Fact.ORDERS_ROLLED_BACK, Fact.SELL_ORDERS):
        highs[fact] = facts[fact].low + unreported
    for fact in (Fact.BUY_QUANTITY, Fact.SELL_QUANTITY):
        highs[fact] = facts[fact].low + unreported * max(QUANTITIES)
    highs[Fact.ORDER_ID_TOTAL] = facts[Fact.ORDER_ID_TOTAL].low + unreported * ids.granted
    ends = (Fact.RESULTS_FILLED, Fact.RESULTS_CANCELLED, Fact.CLEANUP_CANCELLED)
    unsettled = most_orders - sum(facts[fact].low for fact in ends)
    for fact in (*ends, Fact.SELLS_FILLED):
        highs[fact] = facts[fact].low + unsettled
    return {fact: Bound(bound.low, highs.get(fact)) for fact, bound in facts.items()}
