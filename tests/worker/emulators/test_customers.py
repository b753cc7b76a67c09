"""The open loop's schedule, on a clock that the test moves."""

from collections import Counter
from types import SimpleNamespace

import pytest

from shared.protocol.window import Share
from shared.workload.counters import WorkloadCounter
from shared.workload.deck import STANDARD_MIX
from shared.workload.transaction_types import TransactionType
from worker.emulators.customers import Customers


class Paced:
    def __init__(self, rate, warmup_s, end_s):
        self.now_s, self.counters = 0.0, Counter()
        plenty = SimpleNamespace(left=1, take=lambda: 0)
        self.customers = Customers(
            plan=SimpleNamespace(
                warmup_s=warmup_s, end_s=end_s, mix=STANDARD_MIX, trade_id_stripes=1
            ),
            lineage=SimpleNamespace(
                request=lambda token, now_s: (TransactionType.TRADE_STATUS, None)
            ),
            tokens=plenty,
            trade_ids=plenty,
            clock=SimpleNamespace(elapsed_s=lambda: self.now_s),
            recorder=SimpleNamespace(counters=self.counters),
            outbox=None,
        )
        self.customers.pace(Share(1, 2, rate, 0, 1))
        self.customers.open = True

    def due_times_at(self, now_s):
        self.now_s = now_s
        return [job.due_s for job in iter(self.customers.next_job, None)]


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
