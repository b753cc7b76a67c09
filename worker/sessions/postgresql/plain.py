"""The plain transport: a thread for each session, and each trip as one query in text."""

import socket
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import psycopg
from psycopg.pq import ConnStatus, DiagnosticField
from psycopg.pq.abc import PGresult

from shared.workload.statements import marked
from worker.sessions.channel import Reply
from worker.sessions.faults import unbuildable
from worker.sessions.postgresql.channel import PostgresqlChannel, Rows, fault_of, loss_of
from worker.sessions.postgresql.chunks import Chunks, may_be_large
from worker.sessions.postgresql.spelling import LITERAL, parameter_types, text_form, with_markers
from worker.sessions.threaded import ThreadedChannel, read_rows
from worker.transactions.statement import Call, Statement

_SYNTAX_ERROR = b"42601"
_LOOK_AGAIN_S = 0.1  # libpq may leave the end of a large TLS record unread, unknown to the socket.
Piece = tuple[bytes, Statement]  # SQL, and the statement that it serves.


class PlainChannel(PostgresqlChannel, ThreadedChannel):
    def __init__(self, connection: Any, prepared: bool, awaits_standby: bool) -> None:
        PostgresqlChannel.__init__(self, connection, prepared, awaits_standby)
        ThreadedChannel.__init__(self, connection)
        self._socket.settimeout(_LOOK_AGAIN_S)
        self._pg.nonblocking = 0

    def _carry(self, calls: Sequence[Call]) -> Reply:
        pieces: list[Piece] = []
        for (statement, _), text in zip(calls, [self._fill(*x) for x in calls], strict=True):
            if self._is_to_prepare(statement):
                self._add_prepared(statement, text, pieces)
            else:
                pieces.append((text, statement))
        chunks = Chunks(self._pg) if any(may_be_large(each) for each, _ in calls) else None
        results = self._run(b";".join([sql for sql, _ in pieces]), chunks)
        reply = self._reply(calls, results, _read)
        if len(results) == 1 and (at_fault := _unparsed(pieces, results[0])):
            return fault_of(results[0], at_fault)
        return reply

    def _fill(self, statement: Statement, values: tuple[Any, ...]) -> bytes:
        """The whole statement, or only its values if it is to be prepared."""
        try:
            if not self._is_to_prepare(statement):
                return text_form(statement)(*values)
            kinds = statement.parameters.values()
            return _listed([LITERAL[kind](x) for kind, x in zip(kinds, values, strict=True)])
        except Exception as error:
            raise unbuildable(statement, error) from error

    def _add_prepared(self, statement: Statement, values: bytes, pieces: list[Piece]) -> None:
        name, is_new, replaces = self._handles.take(statement)
        ahead = [b"DEALLOCATE " + replaces] if replaces else []
        if is_new:
            types = _listed([each.encode() for each in parameter_types(statement)])
            ahead.append(b"PREPARE %s%s AS %s" % (name, types, with_markers(statement).encode()))
        for sql in ahead:
            self._preparing[len(pieces)] = statement
            pieces.append((sql, statement))
        pieces.append((marked(statement.id, "EXECUTE ").encode() + name + values, statement))

    def _run(self, sql: bytes, chunks: Chunks | None) -> list[PGresult]:
        pg, results = self._pg, list[PGresult]()
        try:
            pg.send_query(sql)
            if chunks:
                chunks.ask()
            while True:
                while pg.is_busy():
                    with suppress(OSError):
                        self._socket.recv(1, socket.MSG_PEEK)
                    pg.consume_input()
                if (result := pg.get_result()) is None:
                    break
                if not chunks or (result := chunks.whole(result)) is not None:
                    results.append(result)
        except psycopg.OperationalError as error:
            raise loss_of(results, error) from error
        if pg.status == ConnStatus.BAD:
            raise loss_of(results, None)
        return results


def _listed(items: list[bytes]) -> bytes:
    return b"(%s)" % b",".join(items) if items else b""


def _unparsed(pieces: list[Piece], result: PGresult) -> Statement | None:
    """The server parses a whole query before it runs any of it, and says at which character."""
    position = result.error_field(DiagnosticField.STATEMENT_POSITION)
    if not position or result.error_field(DiagnosticField.SQLSTATE) != _SYNTAX_ERROR:
        return None
    ends = list(accumulate(len(sql.decode()) + 1 for sql, _ in pieces))
    return pieces[bisect_left(ends, int(position))][1]


def _read(statement: Statement, result: PGresult) -> Rows:
    columns = range(min(result.nfields, len(statement.reads)))
    rows = ([result.get_value(row, at) for at in columns] for row in range(result.ntuples))
    return read_rows(statement, rows)
