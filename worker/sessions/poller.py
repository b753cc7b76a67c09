"""Waits for sockets. Linux has epoll itself, since `selectors` adds much Python to each wake."""

import select
import selectors
import sys
from collections.abc import Callable, Sequence
from typing import Any

Ready = Sequence[tuple[int, int]]  # Descriptors, each with its events.
_MOST_FOR_SELECT = 1023


class SelectorPoller:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self.unregister, self.close = self._selector.unregister, self._selector.close

    def register(self, fd: int) -> None:
        self._selector.register(fd, selectors.EVENT_READ)

    def watch_for_room(self, fd: int, is_wanted: bool) -> None:
        self._selector.modify(fd, selectors.EVENT_READ | selectors.EVENT_WRITE * is_wanted)

    def poll(self, timeout_s: float) -> Ready:
        return [(key.fd, events) for key, events in self._selector.select(timeout_s)]

    poll_punctually = poll  # A Mac's kqueue counts nanoseconds.


class EpollPoller:
    def __init__(self, epoll: Any) -> None:
        self._epoll, self.unregister, self.close = epoll, epoll.unregister, epoll.close
        self.poll: Callable[[float], Ready] = epoll.poll

    def register(self, fd: int) -> None:
        self._epoll.register(fd, select.POLLIN)

    def watch_for_room(self, fd: int, is_wanted: bool) -> None:
        self._epoll.modify(fd, select.POLLIN | select.POLLOUT * is_wanted)

    def poll_punctually(self, timeout_s: float) -> Ready:
        """epoll rounds a wait up to whole milliseconds, and `select` does not."""
        if self._epoll.fileno() > _MOST_FOR_SELECT:
            return self.poll(timeout_s)
        return self.poll(0) if select.select([self._epoll], (), (), timeout_s)[0] else ()


def new_poller() -> EpollPoller | SelectorPoller:
    if sys.platform == "linux" and hasattr(select, "epoll"):
        return EpollPoller(select.epoll())
    return SelectorPoller()
