"""Waits for sockets. Linux has epoll itself, since `selectors` adds much Python to each wake."""

import select
import selectors
import sys
from collections.abc import Sequence
from typing import Protocol

if sys.platform == "linux":
    READABLE, WRITABLE = select.EPOLLIN, select.EPOLLOUT
else:
    READABLE, WRITABLE = selectors.EVENT_READ, selectors.EVENT_WRITE


class Poller(Protocol):
    def register(self, fd: int, events: int, /) -> object: ...

    def modify(self, fd: int, events: int, /) -> object: ...

    def unregister(self, fd: int, /) -> object: ...

    def poll(self, timeout_s: float, /) -> Sequence[tuple[int, int]]:
        """The descriptors that are ready, each with its events."""

    def close(self) -> None: ...


class AnySelector(selectors.DefaultSelector):
    def poll(self, timeout_s: float, /) -> Sequence[tuple[int, int]]:
        return [(key.fd, events) for key, events in self.select(timeout_s)]


def new_poller() -> Poller:
    if sys.platform == "linux":
        return select.epoll()
    return AnySelector()
