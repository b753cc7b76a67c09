"""The plain transport: a thread for each session, on mysqlclient alone."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import MySQLdb

from shared.db.dialects.mysql.faults import from_library
from worker.sessions.faults import unbuildable, unreadable
from worker.sessions.literals import Spelling, placeholders
from worker.sessions.mysql.channel import MysqlChannel, fault_of
from worker.sessions.mysql.spelling import LITERAL, quote
from worker.sessions.threaded import ThreadedChannel, read_rows
from worker.transactions.statement import Call, Statement

# SQL, the statement that it serves, and whether its result is that statement's result.
Piece = tuple[bytes, Statement, bool]
_ROWS_AT_ONCE = 64


class PlainChannel(MysqlChannel, ThreadedChannel):
    def __init__(self, connection: Any, prepared: bool, spelling: Spelling) -> None:
        MysqlChannel.__init__(self)
        ThreadedChannel.__init__(self, connection)
        self._text_form, self._with_markers = spelling.text_form, spelling.with_markers
        self._connection.converter = {}  # Cells stay bytes until one is read.
        self._prepares = prepared
        self._handles: dict[Statement, bytes] = {}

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
                if wanted and statement.verbatim and not statement.reads:
                    results.append(self._count_rows())
                    continue
                rows = connection.store_result()
            except MySQLdb.Error as error:
                raise fault_of(from_library(error), statement.id) from error
            if wanted:
                reads = statement.reads and rows is not None
                results.append(rows.fetch_row(0) if reads else connection.affected_rows())
        return results

    def _count_rows(self) -> int:
        """A user's query may return millions, so none is kept."""
        if (rows := self._connection.use_result()) is None:
            return int(self._connection.affected_rows())
        return sum(map(len, iter(partial(rows.fetch_row, _ROWS_AT_ONCE), ())))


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
    try:
        return read_rows(statement, result) if statement.reads else result
    except (ArithmeticError, TypeError, ValueError) as error:
        raise unreadable(statement) from error
