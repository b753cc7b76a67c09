"""The little event loop under the engine: sockets, timers, and calls from other threads."""

import heapq
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from threading import Lock

from shared.base.clock import monotonic
from worker.sessions.poller import new_poller

Callback = Callable[[], None]
QUIET_S = 0.01


class Loop:
    def __init__(self) -> None:
        self.before_waiting: list[Callback] = []  # Called once, at the start of the next wait.
        self.has_news = False  # Setting it ends `run`, after the present round.
        self.is_busy = False  # Whether the last round found several sockets ready.
        self._poller = new_poller()
        self._readers: dict[int, Callback] = {}
        self._timers: list[tuple[float, int, Callback]] = []
        self._order = count()
        self._asked_now: set[Callback] = set()  # For `when_quiet`, in this period and in the last.
        self._asked_before: set[Callback] = set()
        self._posted: deque[Callback] = deque()
        self._closing = Lock()
        self._closed = False
        self._bell, self._bell_push = socket.socketpair()
        self._bell.setblocking(False)
        self._bell_push.setblocking(False)
        self.watch(self._bell.fileno(), self._answer_bell)

    def watch(self, fd: int, ready: Callback) -> None:
        self._poller.register(fd)
        self._readers[fd] = ready

    def watch_for_room(self, fd: int, is_wanted: bool) -> None:
        """Whether a socket that can be written to counts as ready too."""
        self._poller.watch_for_room(fd, is_wanted)

    def forget(self, fd: int) -> None:
        del self._readers[fd]
        with suppress(OSError):  # A client library may have closed it already.
            self._poller.unregister(fd)

    def later(self, delay_s: float, callback: Callback) -> None:
        heapq.heappush(self._timers, (monotonic() + delay_s, next(self._order), callback))

    def when_quiet(self, callback: Callback) -> None:
        """Call it once nobody has asked for this for one or two QUIET_S. All share one timer."""
        if not (self._asked_now or self._asked_before):
            self.later(QUIET_S, self._end_period)
        self._asked_now.add(callback)

    def post(self, callback: Callback) -> bool:
        """From any thread: have the loop make this call. False if it has closed."""
        with self._closing:
            if self._closed:
                return False
            self._posted.append(callback)
            with suppress(BlockingIOError):  # A full bell is ringing already.
                self._bell_push.send(b"!")
        return True

    def run(self, timeout_s: float, punctually: bool = False) -> None:
        """Until there is news, a timer or a posted call has run, or the time is up."""
        waiting, timers, readers = self.before_waiting, self._timers, self._readers
        poll = self._poller.poll_punctually if punctually else self._poller.poll
        now_s = monotonic()
        until_s = now_s + timeout_s
        while True:
            for callback in waiting:
                callback()
            waiting.clear()
            if timers and timers[0][0] < until_s:
                until_s = timers[0][0]
            wait_s = 0 if self.has_news or until_s < now_s else until_s - now_s
            ready = poll(wait_s)
            self.is_busy = len(ready) > 2
            for fd, _ in ready:
                if fd in readers:  # Or else it was closed earlier in this round.
                    readers[fd]()
            now_s = monotonic()
            if self.has_news or now_s >= until_s:
                break
        while timers and timers[0][0] <= now_s:
            heapq.heappop(timers)[2]()
        self.has_news = False

    def close(self) -> None:
        with self._closing:
            self._closed = True
        self._run_posted()
        self._poller.close()
        self._bell.close()
        self._bell_push.close()

    def _end_period(self) -> None:
        quiet = self._asked_before - self._asked_now
        self._asked_before, self._asked_now = self._asked_now, set()
        if self._asked_before:
            self.later(QUIET_S, self._end_period)
        for callback in quiet:
            callback()

    def _answer_bell(self) -> None:
        self._bell.recv(4096)
        self.has_news = True
        self._run_posted()

    def _run_posted(self) -> None:
        for _ in range(len(self._posted)):
            self._posted.popleft()()
