"""Hands out the numbers of leased ranges, one by one and never twice."""

from collections import deque
from collections.abc import Callable, Iterable

from shared.protocol.leases import Lease, LeaseKind
from shared.protocol.messages import Finished


class LeasedRanges:
    def __init__(self, kind: LeaseKind, finish: Callable[[Finished], None]) -> None:
        self.left = 0
        self._kind, self._finish = kind, finish
        self._leases: deque[Lease] = deque()
        self._used = 0  # Of the first lease.
        self._last_epoch = 0

    def accept(self, leases: Iterable[Lease]) -> None:
        """`leases` are all that the worker holds, oldest first."""
        for lease in leases:
            if lease.kind is self._kind and lease.epoch > self._last_epoch:
                self._last_epoch = lease.epoch
                self._leases.append(lease)
                self.left += lease.size

    def take(self) -> int:
        lease = self._leases[0]
        number = lease.start + self._used
        self._used += 1
        self.left -= 1
        if number + 1 == lease.stop:
            self._finish_first()
        return number

    def hand_back(self) -> None:
        while self._leases:
            self._finish_first()
        self.left = 0

    def _finish_first(self) -> None:
        self._finish(Finished(self._leases.popleft().epoch, self._used))
        self._used = 0
