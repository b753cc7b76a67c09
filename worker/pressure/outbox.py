"""Committed orders on their way to the market. They stay until the coordinator has them."""

from collections import Counter
from collections.abc import Sequence

from shared.facts import Fact
from shared.window import OrderStream
from shared.workload.orders import Order


class Outbox:
    def __init__(self, facts: Counter[Fact]) -> None:
        self.stream = OrderStream()
        self._facts = facts

    def send(self, orders: Sequence[Order]) -> None:
        self._facts[Fact.ORDERS_SENT] += len(orders)
        self.stream.unacknowledged += map(Order.line, orders)
