"""A Customer Emulator with a schedule, on a clock that the test moves."""

from collections import Counter
from types import SimpleNamespace

from shared.protocol.window import Share
from shared.workload.deck import STANDARD_MIX
from shared.workload.transaction_types import STANDARD_TYPES, TransactionType
from worker.emulators.customers import Customers


class Paced:
    def __init__(self, rate, warmup_s, end_s):
        self.now_s, self.counters, self.dropped = 0.0, Counter(), {}
        self.leases = plenty = SimpleNamespace(left=1, take=lambda: 0)
        self.customers = Customers(
            plan=SimpleNamespace(
                warmup_s=warmup_s,
                end_s=end_s,
                mix=STANDARD_MIX,
                types=STANDARD_TYPES,
                trade_id_stripes=1,
            ),
            lineage=SimpleNamespace(
                request=lambda token, now_s: (TransactionType.TRADE_STATUS, None)
            ),
            tokens=plenty,
            trade_ids=plenty,
            clock=SimpleNamespace(elapsed_s=lambda: self.now_s),
            recorder=SimpleNamespace(counters=self.counters, record_dropped=self.dropped.update),
            outbox=None,
        )
        self.customers.pace(Share(1, 2, rate, 0, 1))
        self.customers.open = True

    def due_times_at(self, now_s):
        self.now_s = now_s
        return [job.due_s for job in iter(self.customers.next_job, None)]
