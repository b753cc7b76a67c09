"""The plain transport: a thread for each session, on mysqlclient alone."""

import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any

import MySQLdb

from shared.db.dialects.mysql.faults import from_library
from worker.sessions.channel import Reply
from worker.sessions.faults import unbuildable, unreadable
from worker.sessions.literals import EPOCH, Spelling, placeholders
from worker.sessions.loop import Loop
from worker.sessions.mysql.channel import MysqlChannel, fault_of
from worker.sessions.mysql.spelling import LITERAL, quote
from worker.transactions.statement import Call, Kind, Statement

# SQL, the statement that it serves, and whether its result is that statement's result.
Piece = tuple[bytes, Statement, bool]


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


class PlainChannel(MysqlChannel):
    def __init__(self, connection: Any, prepared: bool, spelling: Spelling) -> None:
        super().__init__()
        self._text_form, self._with_markers = spelling.text_form, spelling.with_markers
        self._connection = connection
        self._connection.converter = {}  # Cells stay bytes until one is read.
        # The library closes its own descriptor when it fails, and the number is then reused.
        self._socket = socket.socket(fileno=os.dup(self._connection.fileno()))
        self._prepares = prepared
        self._handles: dict[Statement, bytes] = {}
        self._trips: SimpleQueue[Sequence[Call] | None] = SimpleQueue()
        self._deliver: Callable[[Reply], None] | None = None
        self._waiting = False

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
        with self._connection:
            while (calls := self._trips.get()) is not None:
                reply: Reply
                try:
                    reply = self._carry(calls)
                except Exception as fault:
                    reply = fault
                loop.post(partial(self._answered, reply))

    def _carry(self, calls: Sequence[Call]) -> list[Any]:
        if self._prepares:
            for statement, _ in calls:
                if statement not in self._handles and statement.counted:
                    handle = b"s%d" % len(self._handles)
                    sql = b"PREPARE %s FROM %s" % (handle, quote(self._with_markers(statement)))
                    self._run([(sql, statement, False)])
                    self._handles[statement] = handle
        results = self._run(self._spell(calls))
        return [_read(call[0], result) for call, result in zip(calls, results, strict=True)]

    def _spell(self, calls: Sequence[Call]) -> list[Piece]:
        """EXECUTE takes only variables, so one SET goes ahead with the whole trip's values."""
        pieces: list[Piece] = []
        assignments: list[bytes] = []
        for statement, values in calls:
            try:
                if handle := self._handles.get(statement):
                    sql = _execute(handle, statement, values, assignments)
                else:
                    sql = self._text_form(statement)(*values)
            except Exception as error:
                raise unbuildable(statement, error) from error
            pieces.append((sql, statement, True))
        if assignments:
            pieces.insert(0, (b"SET " + b",".join(assignments), calls[0][0], False))
        return pieces

    def _run(self, pieces: list[Piece]) -> list[Any]:
        connection, results = self._connection, []
        for position, (_, statement, wanted) in enumerate(pieces):
            try:
                if position:
                    connection.next_result()
                else:
                    connection.query(b";".join([piece[0] for piece in pieces]))
                rows = connection.store_result()
            except MySQLdb.Error as error:
                raise fault_of(from_library(error), statement.id) from error
            if wanted:
                reads = statement.reads and rows is not None
                results.append(rows.fetch_row(0) if reads else connection.affected_rows())
        return results


def _execute(
    handle: bytes, statement: Statement, values: tuple[Any, ...], assignments: list[bytes]
) -> bytes:
    variables = []
    for kind, value in zip(statement.parameters.values(), values, strict=True):
        variables.append(b"@v%d" % len(assignments))
        assignments.append(b"%s=%s" % (variables[-1], LITERAL[kind](value)))
    _, spread = placeholders(statement)
    using = b",".join(spread(tuple(variables)) if spread else variables)
    return b"EXECUTE %s USING %s" % (handle, using) if using else b"EXECUTE " + handle


def _read(statement: Statement, result: Any) -> Any:
    if not statement.reads:
        return result
    readers = [_READ[kind] for kind in statement.reads]
    try:
        return [
            tuple(
                [
                    None if cell is None else read(cell)
                    for read, cell in zip(readers, row[: len(readers)], strict=True)
                ]
            )
            for row in result
        ]
    except (ArithmeticError, TypeError, ValueError) as error:
        raise unreadable(statement) from error
