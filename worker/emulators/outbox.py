"""Committed orders on their way to the market. They stay until the coordinator has them."""

from collections import Counter
from collections.abc import Sequence

from shared.protocol.window import OrderStream
from shared.workload.counters import WorkloadCounter
from shared.workload.orders import Order


class Outbox:
    def __init__(self, counters: Counter[WorkloadCounter]) -> None:
        self.stream = OrderStream()
        self._counters = counters

    def send(self, orders: Sequence[Order]) -> None:
        self._counters[WorkloadCounter.ORDERS_SENT] += len(orders)
        self.stream.unacknowledged += map(Order.line, orders)
