"""The open loop's schedule, on a clock that the test moves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.protocol.latency import Histogram
from shared.workload.counters import WorkloadCounter
from shared.workload.deck import DECK_TYPES, STANDARD_MIX, shuffled_pass
from shared.workload.transaction_types import TransactionType
from tests.worker.emulators.paced import Paced
from worker.emulators.customers import backlog_waits


@pytest.mark.parametrize("rate", [3, 10, 50, 700])
def test_a_rate_that_is_met_drops_nothing(rate):
    paced = Paced(rate, warmup_s=0, end_s=10)
    assert len(paced.due_times_at(10 - 0.5 / rate)) == 10 * rate
    paced.customers.close(10.1)
    assert paced.counters[WorkloadCounter.TOKENS_DROPPED] == 0


def test_the_warm_ups_backlog_is_neither_served_nor_counted_as_dropped():
    paced = Paced(rate=2, warmup_s=5, end_s=10)
    assert paced.due_times_at(6) == [5, 5.5, 6]
    paced.customers.close(10.1)
    assert paced.counters[WorkloadCounter.TOKENS_DROPPED] == 7


def merged(histograms):
    total = Histogram()
    for each in histograms:
        total.add(each)
    return total


def test_a_dropped_token_is_timed_until_the_windows_end_however_late_that_is_heard():
    paced = Paced(rate=60, warmup_s=0, end_s=14)
    paced.due_times_at(6.999)
    paced.customers.close(30)
    waits = merged(paced.dropped.values())
    assert waits.count() == paced.counters[WorkloadCounter.TOKENS_DROPPED] == 420
    assert waits.percentiles_ms(50, 100) == pytest.approx([3500, 7000], rel=0.01)
    assert paced.dropped[TransactionType.TRADE_ORDER].count() == pytest.approx(48, abs=15)


def test_a_wait_for_leases_is_not_charged_to_the_database():
    paced = Paced(rate=10, warmup_s=0, end_s=10)
    paced.due_times_at(1.95)
    paced.leases.left = 0
    assert paced.due_times_at(3) == paced.due_times_at(9) == []
    paced.customers.close(10.1)
    assert paced.counters[WorkloadCounter.TOKENS_DROPPED] == 80
    waits = merged(paced.dropped.values())
    assert (waits.count(), waits.percentile_ms(100)) == (10, pytest.approx(1000, rel=0.01))


@given(st.integers(0, 3000), st.floats(1e-4, 10))
def test_a_backlog_counted_by_the_bucket_agrees_with_one_that_is_listed(tokens, gap_s):
    longest_s = tokens * gap_s
    cards = np.resize(shuffled_pass(STANDARD_MIX, 0, 0), tokens)
    waits = backlog_waits(STANDARD_MIX, tokens, longest_s, gap_s)
    for card, kind in enumerate(DECK_TYPES):
        listed = Histogram.of((longest_s - gap_s * np.arange(tokens))[cards == card])
        counted = waits.get(kind, Histogram())
        assert counted.count() == listed.count()
        for percent in (1, 50, 90, 99, 100) if listed.parts else ():
            expected = pytest.approx(listed.percentile_ms(percent), rel=0.01, abs=0.002)
            assert counted.percentile_ms(percent) == expected


def test_a_backlog_of_billions_is_counted_whole():
    waits = backlog_waits(STANDARD_MIX, 10**12, 1000, 1e-9)
    assert merged(waits.values()).count() == 10**12


def percentiles_with_a_stall(rate, began_s, stall_s, end_s=14, service_s=0.002):
    """One session, on a server that answers nothing during the stall."""
    paced, latencies_s, free_s = Paced(rate, 0, end_s), [], 0.0
    while True:
        paced.now_s = max(free_s, paced.customers.due_s)
        job = paced.customers.next_job()
        if not job:
            break
        free_s = paced.now_s + service_s
        if free_s > began_s and paced.now_s < began_s + stall_s:
            free_s = began_s + stall_s + service_s
        latencies_s.append(free_s - job.due_s)
    paced.customers.close(max(end_s, free_s))
    return merged([Histogram.of(latencies_s), *paced.dropped.values()]).percentiles_ms(90, 99)


@given(st.integers(5, 60), st.floats(0, 13), st.floats(0, 20), st.floats(0, 20))
def test_a_longer_stall_never_lowers_a_percentile(rate, began_s, stall_s, more_s):
    shorter = percentiles_with_a_stall(rate, began_s, stall_s)
    longer = percentiles_with_a_stall(rate, began_s, stall_s + more_s)
    # A dropped token's wait stops at the window's end, so it lacks the 2 ms of service.
    for before, after in zip(shorter, longer, strict=True):
        assert after >= 0.99 * before - 2
