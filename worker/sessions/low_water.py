"""Keeps the loop asleep until a socket has as many bytes as the awaited replies must have."""

from collections.abc import Callable
from socket import SO_RCVLOWAT, SOL_SOCKET, socket

from worker.sessions.loop import Loop

_HIGHEST = 16384  # Well within any receive buffer, which could otherwise never reach the mark.


class LowWaterMark:
    """An error may be shorter than was allowed for, so after a silence `look` reads anyway."""

    def __init__(self, wire: socket, loop: Loop, look: Callable[[], None]) -> None:
        self._wire, self._loop, self._look = wire, loop, look
        self.size = 1

    def set(self, size: int) -> None:
        if size > 1:
            self._loop.when_quiet(self._give_up)
            if size > _HIGHEST:
                size = _HIGHEST
        if size != self.size:
            self.size = size
            try:  # noqa: SIM105 - `suppress` costs more than the call.
                self._wire.setsockopt(SOL_SOCKET, SO_RCVLOWAT, size)
            except OSError:
                pass  # The socket is closed or reset, and the next read says so.

    def _give_up(self) -> None:
        if self.size > 1:
            self.set(1)
            self._look()
