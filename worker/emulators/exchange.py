"""The market's own logic: delays, limit triggers and the ticker. Time is always an argument.

It keeps no order book. A ticker entry fires whatever the database has waiting at that price.
"""

import heapq
import random
from collections import deque
from collections.abc import Callable
from typing import Protocol

from shared.workload.orders import Order
from shared.world.prices import price_cents, wait_for_limit_ms
from shared.world.trades import LIMIT_SELL, TRADE_TYPES, fill_cents
from worker.transactions.requests import TickerEntry, TradeResultRequest

MEAN_DELAY_S = 1.0
LONGEST_DELAY_S = 5.0
ENTRIES_IN_A_FEED = 20
TRIGGER_QUANTITY = 375
FILLER_QUANTITIES = (325, 425)
_TYPE_INDEX = {kind.id: index for index, kind in enumerate(TRADE_TYPES)}


class Securities(Protocol):
    def symbol(self, security: int) -> str: ...

    def ticker_security(self, draw: int, elapsed_s: float) -> int: ...


class Exchange:
    def __init__(self, securities: Securities, seed: int) -> None:
        self.due: deque[tuple[float, Order]] = deque()  # Each with the time at which it fell due.
        self.feeds: deque[tuple[float, list[TickerEntry]]] = deque()
        self._securities = securities
        self._random = random.Random(seed)
        self._delayed: list[tuple[float, Order]] = []
        self._executing: set[int] = set()
        self._watched: list[tuple[float, int, int]] = []  # When, which security, at what price.
        self._triggers: deque[tuple[int, int]] = deque()
        self._entries: list[TickerEntry] = []

    @property
    def is_idle(self) -> bool:
        """Limit orders that wait for their price are not work."""
        return not (self._executing or self.feeds)

    def overdue_s(self, now_s: float) -> float:
        return max((now_s - queue[0][0] for queue in (self.due, self.feeds) if queue), default=0)

    def accept(self, order: Order, now_s: float) -> None:
        if order.waits:
            self._watch(order, now_s)
        elif order.trade_id not in self._executing:  # A sweep may find one that is here already.
            self._executing.add(order.trade_id)
            delay_s = min(self._random.expovariate(1 / MEAN_DELAY_S), LONGEST_DELAY_S)
            heapq.heappush(self._delayed, (now_s + delay_s, order))

    def advance(self, now_s: float, closing: bool = False) -> None:
        """Release what has fallen due. At closeout, delays are not waited out."""
        while self._delayed and (closing or self._delayed[0][0] <= now_s):
            due_s, order = heapq.heappop(self._delayed)
            self.due.append((min(due_s, now_s), order))
        while self._watched and self._watched[0][0] <= now_s:
            self._triggers.append(heapq.heappop(self._watched)[1:])

    def execute(self, now_s: float) -> tuple[Order, TradeResultRequest]:
        """Take the oldest due order, and put its two entries on the ticker."""
        _, order = self.due.popleft()
        now_ms = int(now_s * 1000)
        price = price_cents(order.security, now_ms)
        self._announce(order.security, price, order.quantity, now_s)
        if self._triggers:
            self._announce(*self._triggers.popleft(), TRIGGER_QUANTITY, now_s)
        else:
            security = self._securities.ticker_security(self._random.getrandbits(63), now_s)
            quantity = self._random.choice(FILLER_QUANTITIES)
            self._announce(security, price_cents(security, now_ms), quantity, now_s)
        fill = fill_cents(_TYPE_INDEX[order.trade_type], order.price_cents, price)
        return order, TradeResultRequest(order.trade_id, fill)

    def executed(self, order: Order) -> None:
        self._executing.discard(order.trade_id)

    def keep_only(self, owns: Callable[[int], bool]) -> None:
        """Forget other securities: their new owner finds the orders in the database."""
        waiting = (*self._delayed, *self.due)
        self._executing -= {order.trade_id for _, order in waiting if not owns(order.security)}
        self._delayed = sorted(item for item in self._delayed if owns(item[1].security))
        self.due = deque(item for item in self.due if owns(item[1].security))
        self._watched = sorted(item for item in self._watched if owns(item[1]))
        self._triggers = deque(item for item in self._triggers if owns(item[0]))

    def _watch(self, order: Order, now_s: float) -> None:
        now_ms = int(now_s * 1000)
        at_or_above = _TYPE_INDEX[order.trade_type] == LIMIT_SELL
        if wait_ms := wait_for_limit_ms(order.security, now_ms, order.price_cents, at_or_above):
            heapq.heappush(
                self._watched, (now_s + wait_ms / 1e3, order.security, order.price_cents)
            )
        else:
            self._triggers.append((order.security, price_cents(order.security, now_ms)))

    def _announce(self, security: int, price: int, quantity: int, now_s: float) -> None:
        symbol = self._securities.symbol(security)
        self._entries.append(TickerEntry(security, symbol, price, quantity))
        if len(self._entries) == ENTRIES_IN_A_FEED:
            self.feeds.append((now_s, self._entries))
            self._entries = []
