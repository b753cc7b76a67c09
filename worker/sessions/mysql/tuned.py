"""The tuned transport: a library has logged in, and the event loop takes over its socket.

As text, a trip is one query of several statements. Prepared, it is a pipeline of binary commands.
"""

import socket
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import orjson

from shared.db.dialects.mysql.faults import db_error
from shared.db.dialects.mysql.probes import QUERY_ATTRIBUTES, query_start
from shared.db.dialects.mysql.python_tls import TlsConnection
from worker.compiled import specialized
from worker.sessions.channel import Reply, control
from worker.sessions.faults import Outage, unbuildable, unreadable
from worker.sessions.literals import Spelling
from worker.sessions.loop import Loop
from worker.sessions.low_water import LowWaterMark
from worker.sessions.mysql import packets
from worker.sessions.mysql.cells import OPEN, UNREADABLE
from worker.sessions.mysql.channel import MysqlChannel, fault_of
from worker.sessions.mysql.least_sizes import LAYOUTS, bytes_to_come
from worker.sessions.mysql.replies import (
    BINARY_REPLY,
    INCOMPLETE,
    NEEDS_ROOM,
    NOWHERE,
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
_PONG = expectation(TEXT_REPLY, control("ping")[0], NOWHERE)

_Form = tuple[packets.Packer, bytes]  # And the statement's step of a plan.


@cache
def kernels() -> tuple[Callable[..., tuple[int, int]], Callable[..., int]]:
    """The first call loads them, which must not fall in a transaction's time."""
    return (
        specialized(walk, b"", b"", False, False, bytearray(), bytearray()),
        specialized(bytes_to_come, b"", 0, False, False, False, bytearray()),
    )


class TunedChannel(MysqlChannel):
    def __init__(self, connection: Any, prepared: bool, spelling: Spelling, may_lag: bool) -> None:
        super().__init__()
        self._connection, self._spelling = connection, spelling
        agreed = self._connection.client_flag & self._connection.server_capabilities
        self._attributes = bool(agreed & QUERY_ATTRIBUTES)
        self._query_start = query_start(self._attributes)
        self._socket = socket.socket(fileno=self._connection.fileno())
        self._socket.setblocking(False)
        self._cipher = connection.cipher if isinstance(connection, TlsConnection) else None
        self._pipelined, self._may_lag = prepared, may_lag
        self._walk, self._bytes_to_come = kernels()
        self._forms: dict[Statement, _Form] = {}
        self._notes = bytearray(LAYOUTS)  # MariaDB describes a statement's columns only once.
        self._output = bytearray(_FIRST_OUTPUT_BYTES)
        self._loop: Loop | None = None
        self._calls: Sequence[Call] = ()
        self._preparing: tuple[Statement, int] | None = None  # With the place of its notes.
        self._plan = self._received = self._unsent = b""
        self._awaits_room = False
        self._rows_cut: Counter[int] = Counter()  # By the number of their reply.

    def attach(self, loop: Loop, deliver: Callable[[Reply], None]) -> None:
        self._loop, self._deliver = loop, deliver
        self._low_water = LowWaterMark(self._socket, loop, self._ready)
        loop.watch(self._socket.fileno(), self._ready)

    def send(self, calls: Sequence[Call]) -> None:
        assert self._loop
        self._calls = calls
        forms, pieces, steps = self._forms, [], []
        for statement, values in calls:
            if not (form := forms.get(statement) or self._learn(statement)):
                return self._prepare(statement)
            pack, expected = form
            try:
                pieces.append(pack(*values))
            except Exception as error:
                raise unbuildable(statement, error) from error
            steps.append(expected)
        data, plan = b"".join(pieces) if self._pipelined else self._query(pieces), b"".join(steps)
        # The server flushes after each statement. A loop that is busy anyway is not woken by that.
        if len(steps) > 1 and not self._loop.is_busy:
            self._low_water.set(
                self._bytes_to_come(plan, 0, False, self._pipelined, self._reads_lock, self._notes)
            )
        elif self._low_water.size > 1:
            self._low_water.set(1)
        return self._transmit(data, plan)

    def close(self) -> None:
        if self._loop:
            self._loop.forget(self._socket.fileno())
            self._loop = None
        if self._plan:  # In mid-trip, the library's goodbye could wait, or complete a cut packet.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.detach()
        self._connection.close()

    def _query(self, texts: list[bytes]) -> bytes:
        try:
            return packets.packet(self._query_start + b";".join(texts))
        except ValueError as error:
            raise unbuildable(self._calls[0][0], error) from error

    def _learn(self, statement: Statement) -> _Form | None:
        """Make the form of a statement that goes as text. None if it must be prepared."""
        if self._pipelined and statement.counted:
            return None
        text, start = self._spelling.text_form(statement), self._query_start

        def alone(*values: int | str) -> bytes:
            return packets.packet(start + text(*values))

        expected = expectation(TEXT_REPLY, statement, self._new_notes(statement), self._may_lag)
        pack = alone if self._pipelined else text
        if not statement.parameters:  # Such as COMMIT.
            pack = cache(pack)
        self._forms[statement] = pack, expected
        return self._forms[statement]

    def _new_notes(self, statement: Statement) -> int:
        notes_at = len(self._notes)
        self._notes += bytes(LAYOUTS + len(statement.reads))
        return notes_at

    def _prepare(self, statement: Statement) -> None:
        """One at a time, so that a rejection leaves no handle behind. The trip follows."""
        notes_at = self._new_notes(statement)
        self._preparing = statement, notes_at
        self._low_water.set(1)
        plan = expectation(PREPARE_REPLY, statement, notes_at)
        sql = self._spelling.with_markers(statement)
        self._transmit(packets.prepare(sql) + packets.PING, plan + _PONG)

    def _prepared(self, statement: Statement, notes_at: int, handle: int) -> None:
        pack = packets.executor(statement, handle, self._attributes)
        self._forms[statement] = pack, expectation(BINARY_REPLY, statement, notes_at, self._may_lag)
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
            self._loop.watch_for_room(self._socket.fileno(), self._awaits_room)
        return None

    def _ready(self) -> None:
        if self._awaits_room:
            self._flush()
        if not self._loop:
            return None
        cipher = self._cipher
        try:
            data = self._socket.recv(_RECEIVE_BYTES)
            if cipher and data and not (data := cipher.decrypt(data)):
                return self._low_water.set(1)
        except BlockingIOError:
            return None
        except OSError as error:
            return self._deliver(Outage(str(error)))
        if not data or not self._plan:
            return self._deliver(Outage("The server closed the connection."))
        data = self._received + data
        while True:
            size, to_come = self._walk(
                data, self._plan, self._pipelined, self._reads_lock, self._notes, self._output
            )
            if size != NEEDS_ROOM:
                break
            self._output = bytearray(2 * len(self._output))
        if size == INCOMPLETE:
            self._received = data if len(data) < _MOST_KEPT_BYTES else self._cut_rows(data)
            # The start of a TLS record holds bytes that the walk has not seen.
            return self._low_water.set(1 if cipher and cipher.is_amid_record else to_come)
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
        text = self._output[: abs(size)]
        try:
            results = orjson.loads(text)
        except orjson.JSONDecodeError:  # A column that is read as text is not UTF-8.
            return self._deliver(unreadable(next(s for s, _ in self._calls if s.reads)))
        preparing, self._preparing = self._preparing, None
        if size < 0:
            position, at = results
            statement = (preparing or self._calls[position])[0]
            if at == UNREADABLE:
                return self._deliver(unreadable(statement))
            return self._deliver(fault_of(db_error(*error_at(data, at)), statement.id))
        if preparing:
            return self._prepared(*preparing, results[0])
        if text.rfind(OPEN):  # Some result has rows.
            results = [[*map(tuple, it)] if type(it) is list else it for it in results]
        return self._deliver(results)
