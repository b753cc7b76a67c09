from types import SimpleNamespace

import msgspec

from coordinator.analysis.journal.replay import WindowRecord
from coordinator.evidence.window import RangeAccount
from coordinator.run.tallies.totals import FleetTotals
from shared.protocol.leases import LeaseKind
from shared.protocol.wire import to_text
from shared.workload.counters import Bound, WorkloadCounter
from tests.support.receipts import window_opened


def assignment(name, final, counters, in_doubt=None):
    return SimpleNamespace(
        member=SimpleNamespace(id=name),
        status=SimpleNamespace(final=final),
        is_active=False,
        totals=to_text({"counters": counters, "in_doubt": in_doubt or {}}),
    )


def test_totals_are_exact_but_for_commits_of_unknown_outcome():
    assignments = [
        assignment("w1", True, {"orders_committed": 40, "results_filled": 7}),
        assignment("w2", True, {"orders_committed": 2}, {"orders_committed": 1}),
    ]
    totals = FleetTotals.of(assignments, WindowRecord(window_opened()))
    assert totals.counters[WorkloadCounter.ORDERS_COMMITTED] == Bound(42, 43)
    assert totals.counters[WorkloadCounter.RESULTS_FILLED] == Bound(7, 7)
    assert totals.lost_workers == []


def test_a_lost_worker_is_bounded_by_what_it_was_granted():
    record = WindowRecord(window_opened())
    record.accounts[LeaseKind.CE_TOKENS] = RangeAccount(2, 1780, 500, 390, written_off=890)
    record.accounts[LeaseKind.TRADE_IDS] = RangeAccount(2, 2000, 51, 949, written_off=1000)
    kept = {"tokens_consumed": 500, "orders_committed": 50, "orders_rolled_back": 1}
    lost = {"tokens_consumed": 100, "orders_committed": 10, "results_filled": 30}
    totals = FleetTotals.of([assignment("w1", True, kept), assignment("w2", False, lost)], record)
    assert totals.lost_workers == ["w2"]
    assert totals.counters[WorkloadCounter.TOKENS_CONSUMED] == Bound(600, 1390)
    assert totals.counters[WorkloadCounter.ORDERS_COMMITTED] == Bound(60, 1050)
    assert totals.counters[WorkloadCounter.RESULTS_FILLED] == Bound(30, 1050)
    assert totals.counters[WorkloadCounter.FEEDS_SENT] == Bound(0, None)


def test_a_lost_workers_orders_may_lie_in_the_last_stripe():
    opened = msgspec.structs.replace(window_opened(), trade_id_stripes=16)
    record = WindowRecord(opened)
    record.accounts[LeaseKind.TRADE_IDS] = RangeAccount(1, 1000, 0, 0, written_off=1000)
    totals = FleetTotals.of([assignment("w1", False, {})], record)
    first = opened.first_trade_id
    all_placed = sum(opened.stripes.id_of(first + number) - first for number in range(1000))
    assert all_placed in totals.counters[WorkloadCounter.ORDER_ID_TOTAL]
