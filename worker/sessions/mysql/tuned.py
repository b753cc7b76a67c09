"""The tuned transport: a library has logged in, and the event loop takes over its socket.

As text, a trip is one query of several statements. Prepared, it is a pipeline of binary commands.
"""

import socket
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from selectors import EVENT_READ, EVENT_WRITE
from typing import Any

import orjson

from shared.db.dialects.mysql.faults import db_error
from shared.db.dialects.mysql.probes import QUERY_ATTRIBUTES, query_start
from shared.db.dialects.mysql.python_tls import TlsConnection
from worker.sessions.channel import Reply
from worker.sessions.faults import Outage, unbuildable, unreadable
from worker.sessions.literals import Spelling
from worker.sessions.loop import Loop
from worker.sessions.mysql import packets
from worker.sessions.mysql.cells import UNREADABLE
from worker.sessions.mysql.channel import MysqlChannel, fault_of
from worker.sessions.mysql.replies import (
    BINARY_REPLY,
    INCOMPLETE,
    NEEDS_ROOM,
    PREPARE_REPLY,
    TEXT_REPLY,
    error_at,
    expectation,
    spare_rows,
    walk,
)
from worker.transactions.statement import Call, Statement

_RECEIVE_BYTES = 65536
_FIRST_OUTPUT_BYTES = 8192
_MOST_KEPT_BYTES = 2**18  # Of rows that are only counted. A user's query may return millions.
_PONG = expectation(TEXT_REPLY, ())


def warm_up() -> None:
    """Load the compiled walk now, not in the first transaction's time."""
    walk(b"", _PONG, False, bytearray(1), bytearray(64))


class TunedChannel(MysqlChannel):
    def __init__(self, connection: Any, prepared: bool, spelling: Spelling) -> None:
        super().__init__()
        self._connection, self._spelling = connection, spelling
        agreed = self._connection.client_flag & self._connection.server_capabilities
        self._attributes = bool(agreed & QUERY_ATTRIBUTES)
        self._query_start = query_start(self._attributes)
        self._socket = socket.socket(fileno=self._connection.fileno())
        self._socket.setblocking(False)
        self._cipher = connection.cipher if isinstance(connection, TlsConnection) else None
        self._pipelined = prepared
        self._forms: dict[Statement, tuple[packets.Packer, bytes]] = {}  # And what it expects.
        self._layouts = bytearray(1)  # Of the columns read: MariaDB describes them only once.
        self._output = bytearray(_FIRST_OUTPUT_BYTES)
        self._loop: Loop | None = None
        self._calls: Sequence[Call] = ()
        self._preparing: Statement | None = None
        self._plan = self._received = self._unsent = b""
        self._awaits_room = False
        self._rows_cut: Counter[int] = Counter()  # By the number of their reply.

    def attach(self, loop: Loop, deliver: Callable[[Reply], None]) -> None:
        self._loop, self._deliver = loop, deliver
        loop.selector.register(self._socket, EVENT_READ, self._ready)

    def send(self, calls: Sequence[Call]) -> None:
        self._calls = calls
        forms, pieces, plan = self._forms, [], []
        for statement, values in calls:
            if statement not in forms and not self._learn(statement):
                return self._prepare(statement)
            pack, expected = forms[statement]
            try:
                pieces.append(pack(*values))
            except Exception as error:
                raise unbuildable(statement, error) from error
            plan.append(expected)
        if self._pipelined:
            return self._transmit(b"".join(pieces), b"".join(plan))
        try:
            query = packets.packet(self._query_start + b";".join(pieces))
        except ValueError as error:
            raise unbuildable(calls[0][0], error) from error
        return self._transmit(query, b"".join(plan))

    def close(self) -> None:
        if self._loop:
            self._loop.selector.unregister(self._socket)
            self._loop = None
        if self._plan:  # In mid-trip, the library's goodbye could wait, or complete a cut packet.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.detach()
        self._connection.close()

    def _learn(self, statement: Statement) -> bool:
        """Make the form of a statement that goes as text. False if it must be prepared."""
        if self._pipelined and statement.counted:
            return False
        text, start = self._spelling.text_form(statement), self._query_start

        def alone(*values: int | str) -> bytes:
            return packets.packet(start + text(*values))

        expected = expectation(TEXT_REPLY, statement.reads)
        self._forms[statement] = alone if self._pipelined else text, expected
        return True

    def _prepare(self, statement: Statement) -> None:
        """One at a time, so that a rejection leaves no handle behind. The trip follows."""
        self._preparing = statement
        plan = expectation(PREPARE_REPLY, statement.reads, len(self._layouts))
        self._layouts += bytes(len(statement.reads))
        sql = self._spelling.with_markers(statement)
        self._transmit(packets.prepare(sql) + packets.PING, plan + _PONG)

    def _prepared(self, statement: Statement, handle: int) -> None:
        layouts_at = len(self._layouts) - len(statement.reads)
        pack = packets.executor(statement, handle, self._attributes)
        self._forms[statement] = pack, expectation(BINARY_REPLY, statement.reads, layouts_at)
        try:
            self.send(self._calls)
        except Exception as fault:
            self._deliver(fault)

    def _transmit(self, data: bytes, plan: bytes) -> None:
        """A round's trips leave together: a local server takes the core as soon as it has one."""
        assert self._loop
        if self._cipher:
            try:
                data = self._cipher.encrypt(data)
            except OSError as error:
                raise Outage(str(error)) from error
        self._unsent, self._plan = data, plan
        self._loop.before_waiting.append(self._flush)

    def _flush(self) -> None:
        if not self._loop:
            return None
        try:
            self._unsent = self._unsent[self._socket.send(self._unsent) :]
        except BlockingIOError:
            pass
        except OSError as error:
            return self._deliver(Outage(str(error)))
        if self._unsent or self._awaits_room:
            self._awaits_room = bool(self._unsent)
            events = EVENT_READ | EVENT_WRITE if self._unsent else EVENT_READ
            self._loop.selector.modify(self._socket, events, self._ready)
        return None

    def _ready(self, events: int) -> None:
        if events & EVENT_WRITE:
            self._flush()
        if not self._loop:
            return None  # It was closed earlier in this round.
        try:
            data = self._socket.recv(_RECEIVE_BYTES)
            if self._cipher and data and not (data := self._cipher.decrypt(data)):
                return None
        except BlockingIOError:
            return None
        except OSError as error:
            return self._deliver(Outage(str(error)))
        if not data or not self._plan:
            return self._deliver(Outage("The server closed the connection."))
        data = self._received + data
        while (
            size := walk(data, self._plan, self._pipelined, self._layouts, self._output)
        ) == NEEDS_ROOM:
            self._output = bytearray(2 * len(self._output))
        if size == INCOMPLETE:
            self._received = data if len(data) < _MOST_KEPT_BYTES else self._cut_rows(data)
            return None
        self._plan = self._received = b""
        return self._complete(data, size)

    def _cut_rows(self, data: bytes) -> bytes:
        if not (spare := spare_rows(self._output)):
            return data
        number, rows, start, stop = spare
        if not self._rows_cut:  # So that other trips pay nothing for this.
            self._deliver = partial(self._deliver_with_cut_rows, self._deliver)
        self._rows_cut[number] += rows
        return data[:start] + data[stop:]

    def _deliver_with_cut_rows(self, deliver: Callable[[Reply], None], reply: Reply) -> None:
        cut, self._rows_cut, self._deliver = self._rows_cut, Counter(), deliver
        if isinstance(reply, list):
            for number, rows in cut.items():
                reply[number] += rows
        deliver(reply)

    def _complete(self, data: bytes, size: int) -> None:
        try:
            results = orjson.loads(self._output[: abs(size)])
        except orjson.JSONDecodeError:  # A column that is read as text is not UTF-8.
            return self._deliver(unreadable(next(s for s, _ in self._calls if s.reads)))
        preparing, self._preparing = self._preparing, None
        if size < 0:
            position, at = results
            statement = preparing or self._calls[position][0]
            if at == UNREADABLE:
                return self._deliver(unreadable(statement))
            return self._deliver(fault_of(db_error(*error_at(data, at)), statement.id))
        if preparing:
            return self._prepared(preparing, results[0])
        return self._deliver([[*map(tuple, it)] if type(it) is list else it for it in results])
