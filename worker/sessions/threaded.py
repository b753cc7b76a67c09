"""What the plain transports share: a thread for each session, and the reading of cells."""

import os
import socket
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any

from worker.sessions.channel import Channel, Reply
from worker.sessions.literals import EPOCH
from worker.sessions.loop import Loop
from worker.transactions.statement import Call, Kind, Statement


def _since_epoch(unit: timedelta) -> Callable[[bytes], int]:
    return lambda cell: (datetime.fromisoformat(cell.decode()) - EPOCH) // unit


def _scaled(places: int) -> Callable[[bytes], int]:
    return lambda cell: int(Decimal(cell.decode()).scaleb(places))


_READ: dict[Kind, Callable[[bytes], int | str]] = {
    Kind.INT: _scaled(0),
    Kind.TEXT: bytes.decode,
    Kind.MONEY: _scaled(2),
    Kind.RATE: _scaled(5),
    Kind.TIME: _since_epoch(timedelta(milliseconds=1)),
    Kind.DATE: _since_epoch(timedelta(days=1)),
}


def read_rows(statement: Statement, rows: Iterable[Sequence[bytes | None]]) -> list[Any]:
    """Raises ArithmeticError, TypeError or ValueError if they are of other kinds."""
    readers = [_READ[kind] for kind in statement.reads]
    return [
        tuple(
            [
                None if cell is None else read(cell)
                for read, cell in zip(readers, row[: len(readers)], strict=True)
            ]
        )
        for row in rows
    ]


class ThreadedChannel(Channel):
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        # The library closes its own descriptor when it fails, and the number is then reused.
        self._socket = socket.socket(fileno=os.dup(connection.fileno()))
        self._trips: SimpleQueue[Sequence[Call] | None] = SimpleQueue()
        self._deliver: Callable[[Reply], None] | None = None
        self._waiting = False

    @abstractmethod
    def _carry(self, calls: Sequence[Call]) -> Reply:
        """It blocks, on the session's thread. It may raise its fault."""

    def attach(self, loop: Loop, deliver: Callable[[Reply], None]) -> None:
        self._deliver = deliver
        Thread(target=self._serve, args=[loop], name="session", daemon=True).start()

    def send(self, calls: Sequence[Call]) -> None:
        self._waiting = True
        self._trips.put(calls)

    def close(self) -> None:
        if self._waiting:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)  # Frees the thread from its read.
        self._socket.close()
        if self._deliver is None:
            self._connection.close()
        self._deliver = None
        self._trips.put(None)

    def _answered(self, reply: Reply) -> None:
        self._waiting = False
        if self._deliver:
            self._deliver(reply)

    def _serve(self, loop: Loop) -> None:
        with closing(self._connection):
            while (calls := self._trips.get()) is not None:
                reply: Reply
                try:
                    reply = self._carry(calls)
                except Exception as fault:
                    reply = fault
                loop.post(partial(self._answered, reply))
