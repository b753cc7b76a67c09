"""Turns Ctrl-C, SIGTERM and SIGHUP into one KeyboardInterrupt, even in the midst of long SQL."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_INSISTENT = 3  # Earlier repeats are taken for impatience, and leave the tidying-up alone.


class Interrupts:
    def __init__(self) -> None:
        self.seen = threading.Event()
        self._count = 0
        self._deaf = False
        self._wakers: list[Callable[[], None]] = []

    @contextmanager
    def caught(self) -> Iterator[None]:
        # Python runs a handler only once the main thread is back from a call into C, but it
        # writes to the wake-up pipe at once. So a thread can end that call.
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        before = {number: signal.getsignal(number) for number in _SIGNALS}
        for number in _SIGNALS:
            if (number, before[number]) != (signal.SIGHUP, signal.SIG_IGN):  # Honour nohup.
                signal.signal(number, self._raise)
        threading.Thread(target=self._watch, args=(reader,), daemon=True).start()
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
            signal.set_wakeup_fd(-1)
            os.close(writer)

    def ignore_from_now(self) -> None:
        self._deaf = True

    @contextmanager
    def waking(self, waker: Callable[[], None]) -> Iterator[None]:
        """At the first signal, another thread calls `waker`, which should end any long wait."""
        self._wakers.append(waker)
        try:
            yield
        finally:
            self._wakers.remove(waker)

    def _raise(self, _number: int, _frame: FrameType | None) -> None:
        self._count += 1
        self.seen.set()
        if not self._deaf and (self._count == 1 or self._count >= _INSISTENT):
            raise KeyboardInterrupt

    def _watch(self, reader: int) -> None:
        with open(reader, "rb", buffering=0) as signals:
            while number := signals.read(1):
                if number[0] in _SIGNALS:
                    self.seen.set()
                    for waker in list(self._wakers):
                        waker()
                    signals.read()
