"""A user's query may return millions of rows, so they are taken a few at a time, and counted."""

from contextlib import suppress
from typing import Any, cast

import psycopg
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGconn, PGresult

from worker.transactions.statement import Statement

_ROWS_AT_ONCE = 256
_PARTS = (ExecStatus.SINGLE_TUPLE, ExecStatus.TUPLES_CHUNK)


def may_be_large(statement: Statement) -> bool:
    return statement.verbatim and statement.counted and not statement.reads


class _Counted:
    """A result with the count of all its rows. It holds the first, which may be the clock's."""

    status = ExecStatus.TUPLES_OK

    def __init__(self, first: PGresult) -> None:
        self._first, self.ntuples = first, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._first, name)


class Chunks:
    """For one trip."""

    def __init__(self, pg: PGconn) -> None:
        self._pg = pg
        self._counted: _Counted | None = None

    def ask(self) -> None:
        """Ahead of each command's results. libpq refuses it for one that can have no rows."""
        with suppress(psycopg.OperationalError):
            if psycopg.capabilities.has_stream_chunked():
                self._pg.set_chunked_rows_mode(_ROWS_AT_ONCE)
            else:
                self._pg.set_single_row_mode()

    def whole(self, result: PGresult) -> PGresult | None:
        """The command's result, once this is its last part."""
        if result.status in _PARTS:
            self._counted = self._counted or _Counted(result)
            self._counted.ntuples += result.ntuples
            return None
        counted, self._counted = self._counted, None
        return cast(PGresult, counted) if counted and result.status == counted.status else result
