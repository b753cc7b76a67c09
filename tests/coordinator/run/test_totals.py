from types import SimpleNamespace

from coordinator.fleet.replay import RangeAccount, WindowRecord
from coordinator.run.totals import FleetTotals
from shared.facts import Bound, Fact
from shared.leases import LeaseKind
from shared.wire import to_text


def seat(name, final, facts, in_doubt=None):
    return SimpleNamespace(
        member=SimpleNamespace(id=name),
        status=SimpleNamespace(final=final),
        totals=to_text({"facts": facts, "in_doubt": in_doubt or {}}),
    )


def test_totals_are_exact_but_for_commits_of_unknown_outcome():
    seats = [
        seat("w1", True, {"orders_committed": 40, "results_filled": 7}),
        seat("w2", True, {"orders_committed": 2}, {"orders_committed": 1}),
    ]
    totals = FleetTotals.of(seats, WindowRecord({}))
    assert totals.facts[Fact.ORDERS_COMMITTED] == Bound(42, 43)
    assert totals.facts[Fact.RESULTS_FILLED] == Bound(7, 7)
    assert totals.lost_workers == []


def test_a_lost_worker_is_bounded_by_what_it_was_granted():
    record = WindowRecord({})
    record.accounts[LeaseKind.CE_TOKENS] = RangeAccount(2, 1780, 500, 390, written_off=890)
    record.accounts[LeaseKind.TRADE_IDS] = RangeAccount(2, 2000, 51, 949, written_off=1000)
    kept = {"tokens_consumed": 500, "orders_committed": 50, "orders_rolled_back": 1}
    lost = {"tokens_consumed": 100, "orders_committed": 10, "results_filled": 30}
    totals = FleetTotals.of([seat("w1", True, kept), seat("w2", False, lost)], record)
    assert totals.lost_workers == ["w2"]
    assert totals.facts[Fact.TOKENS_CONSUMED] == Bound(600, 1390)
    assert totals.facts[Fact.ORDERS_COMMITTED] == Bound(60, 1050)
    assert totals.facts[Fact.RESULTS_FILLED] == Bound(30, 1050)
    assert totals.facts[Fact.FEEDS_SENT] == Bound(0, None)
