"""The tuned transport: the event loop drives libpq's pipeline, which never blocks.

A trip is its statements and one Sync, so the server answers it in one piece.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from operator import call
from typing import Any

import psycopg
from psycopg.pq import ConnStatus, ExecStatus
from psycopg.pq.abc import PGresult

from worker.sessions.channel import Reply
from worker.sessions.faults import unbuildable
from worker.sessions.literals import BARE, EPOCH
from worker.sessions.loop import Loop
from worker.sessions.postgresql.channel import PostgresqlChannel, Rows, loss_of
from worker.sessions.postgresql.chunks import Chunks, may_be_large
from worker.sessions.postgresql.spelling import parameter_types, text_value, with_markers
from worker.transactions.statement import Call, Kind, Statement

_VALUES_KEPT = 1024  # Statuses, types and a transaction's time recur, and a hit runs no Python.
_ENCODERS: dict[Kind, Callable[[Any], bytes]] = {
    kind: spell if kind is Kind.INT else lru_cache(_VALUES_KEPT)(spell)
    for kind, spell in (BARE | {Kind.TEXT: text_value}).items()
}
_SYNC, _BAD = int(ExecStatus.PIPELINE_SYNC), int(ConnStatus.BAD)
_MILLISECOND = timedelta(milliseconds=1)
_LOOK_AGAIN_S = 0.005


def _fixed_point(places: int) -> Callable[[bytes], int]:
    def read(cell: bytes) -> int:
        whole, _, fraction = cell.partition(b".")
        return int(whole + fraction[:places].ljust(places, b"0"))

    return read


_READERS: dict[Kind, Callable[[bytes], int | str]] = {
    Kind.INT: int,
    Kind.TEXT: bytes.decode,
    Kind.MONEY: _fixed_point(2),
    Kind.RATE: _fixed_point(5),
    Kind.TIME: lambda cell: (datetime.fromisoformat(cell.decode()) - EPOCH) // _MILLISECOND,
    Kind.DATE: lambda cell: (date.fromisoformat(cell.decode()) - EPOCH.date()).days,
}


@cache
def _encoder(statement: Statement) -> Callable[..., list[bytes]]:
    kinds = list(statement.parameters.values())
    if kinds == [Kind.INT]:  # Most calls.
        return lambda value: [b"%d" % value]
    encoders = [_ENCODERS[kind] for kind in kinds]

    def encode(*values: int | str) -> list[bytes]:
        if len(values) != len(encoders):
            raise ValueError(f"it takes {len(encoders)}")
        return [*map(call, encoders, values)]

    return encode


@cache
def _source(statement: Statement) -> tuple[bytes, list[int]]:
    types = parameter_types(statement)
    oids = [0 if name == "unknown" else psycopg.postgres.types[name].oid for name in types]
    return with_markers(statement).encode(), oids


@cache
def _readers(statement: Statement) -> list[tuple[int, Callable[[bytes], int | str]]]:
    return [(column, _READERS[kind]) for column, kind in enumerate(statement.reads)]


def _read(statement: Statement, result: PGresult) -> Rows:
    readers, get = _readers(statement), result.get_value
    if result.nfields < len(readers):
        raise ValueError("too few columns")
    return [
        tuple([None if (cell := get(row, at)) is None else read(cell) for at, read in readers])
        for row in range(result.ntuples)
    ]


class TunedChannel(PostgresqlChannel):
    def __init__(self, connection: Any, prepared: bool, awaits_standby: bool) -> None:
        super().__init__(connection, prepared, awaits_standby)
        self._pg.enter_pipeline_mode()
        self._socket, self._is_encrypted = self._pg.socket, self._pg.ssl_in_use
        self._loop: Loop | None = None
        self._calls: Sequence[Call] = ()
        self._parameters: list[list[bytes]] = []
        self._results: list[PGresult] = []
        self._chunks: Chunks | None = None
        self._awaits_room = self._will_look_again = False

    def attach(self, loop: Loop, deliver: Callable[[Reply], None]) -> None:
        self._loop, self._deliver = loop, deliver
        loop.watch(self._socket, self._ready)

    def send(self, calls: Sequence[Call]) -> None:
        """A round's trips leave together: a local server takes the core as soon as it has one."""
        assert self._loop
        self._parameters = parameters = []
        self._chunks = None
        for statement, values in calls:
            if statement.verbatim and may_be_large(statement):
                self._chunks = Chunks(self._pg)
            try:
                parameters.append(_encoder(statement)(*values))
            except Exception as error:
                raise unbuildable(statement, error) from error
        self._calls = calls
        self._loop.before_waiting.append(self._transmit)

    def close(self) -> None:
        if self._loop:
            self._loop.forget(self._socket)
            self._loop = None
        self._pg.notice_handler = None
        self._connection.close()

    def _transmit(self) -> None:
        if not self._loop:
            return
        pg, lasting = self._pg, self._handles.lasting
        execute = pg.send_query_prepared
        try:
            for position, (statement, _) in enumerate(self._calls):
                if name := lasting.get(statement):
                    execute(name, self._parameters[position])
                else:
                    self._queue(statement, position)
            if self._chunks:
                self._chunks.ask()
            pg.pipeline_sync()
            if pg.flush():
                self._watch(room=True)
        except psycopg.OperationalError as error:
            self._deliver(loss_of(self._results, error))

    def _queue(self, statement: Statement, position: int) -> None:
        pg, parameters, preparing = self._pg, self._parameters[position], self._preparing
        sql, types = _source(statement)
        if not self._is_to_prepare(statement):
            return pg.send_query_params(sql, parameters, types)
        handle = self._handles.take(statement)
        if handle.replaces:
            preparing[position + len(preparing)] = statement
            pg.send_query_params(b"DEALLOCATE " + handle.replaces, None)
        if handle.is_new:
            preparing[position + len(preparing)] = statement
            pg.send_prepare(handle.name, sql, types)
        return pg.send_query_prepared(handle.name, parameters)

    def _watch(self, room: bool) -> None:
        assert self._loop
        self._awaits_room = room
        self._loop.watch_for_room(self._socket, room)

    def _ready(self) -> None:
        if not self._loop:
            return None  # It was closed before this second look.
        pg, results, chunks = self._pg, self._results, self._chunks
        is_busy, get_result = pg.is_busy, pg.get_result
        try:
            pg.consume_input()
            if self._awaits_room and not pg.flush():
                self._watch(room=False)
        except psycopg.OperationalError as error:
            is_busy()  # It hands over the warnings that came before the end.
            return self._deliver(loss_of(results, error))
        while not is_busy() and (result := get_result()) is not None:
            if result.status == _SYNC:
                calls, self._calls, self._results = self._calls, (), []
                return self._deliver(self._reply(calls, results, _read))
            if chunks and (result := chunks.whole(result)) is None:
                continue
            results.append(result)
            get_result()  # Each is followed by None.
            if chunks:
                chunks.ask()
        if pg.status == _BAD:
            return self._deliver(loss_of(results, None))
        if self._is_encrypted and self._calls and not self._will_look_again:
            self._will_look_again = True
            self._loop.later(_LOOK_AGAIN_S, self._look_again)
        return None

    def _look_again(self) -> None:
        """libpq may leave the end of a large TLS record unread, and the socket can't tell."""
        self._will_look_again = False
        self._ready()
