"""One bar for many leased tasks, any of which may start over on another worker."""

from coordinator.attempt.console import Bar


class TaskProgress:
    def __init__(self, bar: Bar) -> None:
        self._bar = bar
        self._running: dict[int, int] = {}

    def report(self, number: int, bytes_so_far: int) -> None:
        self._bar.advance(bytes_so_far - self._running.get(number, 0))
        self._running[number] = bytes_so_far

    def finish(self, number: int, size: int) -> None:
        self._bar.advance(size - self._running.pop(number, 0))
