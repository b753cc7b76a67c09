from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from coordinator.audit.tallies import judge_tallies
from shared.workload.counters import Bound, WorkloadCounter
from tests.coordinator.audit.spoils import detail_of_failed, failures


def feed_rate_passes(results, feeds, tickers):
    counters = {WorkloadCounter.RESULTS_SENT: results, WorkloadCounter.FEEDS_SENT: feeds}
    return "feed_rate" not in failures(judge_tallies(Counter(), counters, tickers))


def test_an_absent_fact_is_exactly_zero():
    assert failures(judge_tallies(Counter(), {}, tickers=1)) == {}
    detail = detail_of_failed(judge_tallies(Counter(walked=1), {}, tickers=1), "orders_stored")
    assert detail.endswith("The database has 1; the workers' tallies give 0.")


def test_a_lost_workers_tally_is_a_floor_and_says_so():
    counters = {WorkloadCounter.ORDERS_COMMITTED: Bound(1198, None)}
    [stored, *_] = judge_tallies(Counter(walked=1204), counters, tickers=1)
    assert stored.passed
    assert stored.detail.endswith("has 1,204; the workers' tallies give at least 1,198.")
    assert "orders_stored" in failures(judge_tallies(Counter(walked=1197), counters, tickers=1))


def test_unknown_commits_widen_a_sum_of_facts_by_no_more_than_their_number():
    counters = {
        WorkloadCounter.RESULTS_CANCELLED: Bound(3, 4),
        WorkloadCounter.CLEANUP_CANCELLED: Bound(10, 12),
    }
    passing = [
        n for n in range(20) if not failures(judge_tallies(Counter(cancelled=n), counters, 1))
    ]
    assert passing == [13, 14, 15, 16]


@given(st.lists(st.integers(0, 500), min_size=1, max_size=8))
def test_any_split_of_results_over_tickers_passes(results):
    feeds = Bound.exactly(sum(count // 10 for count in results))
    assert feed_rate_passes(Bound.exactly(sum(results)), feeds, len(results))


def test_only_feed_counts_that_tickers_can_send_pass():
    def passing(results, tickers):
        return [n for n in range(15) if feed_rate_passes(results, Bound.exactly(n), tickers)]

    assert passing(Bound.exactly(99), tickers=1) == [9]
    assert passing(Bound.exactly(100), tickers=1) == [10]
    assert passing(Bound.exactly(108), tickers=2) == [9, 10]
    assert passing(Bound.exactly(109), tickers=2) == [10]
    assert passing(Bound(130, None), tickers=1) == [13, 14]
