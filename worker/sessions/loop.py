"""The little event loop under the engine: sockets, timers, and calls from other threads."""

import heapq
import selectors
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from threading import Lock

from shared.base.clock import monotonic

Callback = Callable[[], None]


class Loop:
    def __init__(self) -> None:
        # A registered socket's data is a function of the event mask.
        self.selector = selectors.DefaultSelector()
        self.before_waiting: list[Callback] = []  # Called once, at the start of the next wait.
        self._timers: list[tuple[float, int, Callback]] = []
        self._order = count()
        self._posted: deque[Callback] = deque()
        self._closing = Lock()
        self._closed = False
        self._bell, self._bell_push = socket.socketpair()
        self._bell.setblocking(False)
        self._bell_push.setblocking(False)
        self.selector.register(self._bell, selectors.EVENT_READ, self._answer_bell)

    def later(self, delay_s: float, callback: Callback) -> None:
        heapq.heappush(self._timers, (monotonic() + delay_s, next(self._order), callback))

    def post(self, callback: Callback) -> bool:
        """From any thread: have the loop make this call. False if it has closed."""
        with self._closing:
            if self._closed:
                return False
            self._posted.append(callback)
            with suppress(BlockingIOError):  # A full bell is ringing already.
                self._bell_push.send(b"!")
        return True

    def run_once(self, timeout_s: float) -> None:
        for callback in self.before_waiting:
            callback()
        self.before_waiting.clear()
        timers = self._timers
        if timers:
            timeout_s = min(timeout_s, timers[0][0] - monotonic())
        for key, events in self.selector.select(timeout_s):
            key.data(events)
        now_s = monotonic()
        while timers and timers[0][0] <= now_s:
            heapq.heappop(timers)[2]()

    def close(self) -> None:
        with self._closing:
            self._closed = True
        self._run_posted()
        self.selector.close()
        self._bell.close()
        self._bell_push.close()

    def _answer_bell(self, _events: int) -> None:
        self._bell.recv(4096)
        self._run_posted()

    def _run_posted(self) -> None:
        for _ in range(len(self._posted)):
            self._posted.popleft()()
