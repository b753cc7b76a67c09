"""What both transports do alike: opening a transaction, and judging the server's answers.

BEGIN travels with a transaction's first calls, which is safe because the server skips the rest of
a trip after an error. A READ COMMITTED transaction that only reads has no BEGIN.
"""

from collections.abc import Callable, Sequence
from typing import Any

from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGconn, PGresult

from shared.db.dialects.postgresql.client import error_of
from shared.db.errors import DbError, Fault
from shared.workload.statements import COMMIT
from shared.workload.transaction_types import Isolation
from worker.sessions.channel import Channel, Level, Reply, control
from worker.sessions.faults import Outage, ServerError, unreadable
from worker.sessions.postgresql.handles import Handles
from worker.transactions.statement import ANY_NUMBER, Call, Statement
from worker.transactions.trade_result import SUMMARY_INSERT

Rows = list[tuple[Any, ...]]
_BEGIN = {level: control(f"BEGIN ISOLATION LEVEL {level}") for level in Isolation}
_PING = Statement("ping", sql="", expect=ANY_NUMBER)
_ROWS, _DONE, _EMPTY = map(
    int, (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK, ExecStatus.EMPTY_QUERY)
)
_WAIT_FOR_STANDBY = b"SyncRepWaitForLSN"  # A warning's words depend on the server's language.
# Under a snapshot, a position that another has just opened is out of sight, even of a locking read.
_POSITION_OPENED = "23505", SUMMARY_INSERT.id


class PostgresqlChannel(Channel):
    keepalive_trip = (_PING(),)
    ready_for = (None,)
    # Above READ COMMITTED, every wait for a row that the other side changes ends in error 40001.
    spare_conflicts = 90

    def __init__(self, connection: Any, prepared: bool, awaits_standby: bool) -> None:
        self.awaits_standby = awaits_standby
        self._connection, self._prepares = connection, prepared
        self._pg: PGconn = connection.pgconn
        self._pg.notice_handler = self._notice
        self._handles = Handles()
        # The commands of this trip that only prepare, by their place among its results.
        self._preparing: dict[int, Statement] = {}
        self._cut_wait: str | None = None  # The warning that a commit has no standby.

    def opening(self, level: Level, calls: Sequence[Call]) -> tuple[list[Call], list[Call]]:
        return [], [_BEGIN[level]] if level else []

    def opened(self) -> None:
        pass

    def _is_to_prepare(self, statement: Statement) -> bool:
        """COMMIT and its like have no plan to keep, and SQL cannot PREPARE a ping."""
        return self._prepares and statement.id != statement.sql and statement is not _PING

    def _notice(self, notice: PGresult) -> None:
        if notice.error_field(DiagnosticField.SOURCE_FUNCTION) == _WAIT_FOR_STANDBY:
            self.awaits_standby, self._cut_wait = True, error_of(notice).text

    def _reply(
        self,
        calls: Sequence[Call],
        results: list[PGresult],
        read: Callable[[Statement, PGresult], Rows],
    ) -> Reply:
        """From all that the server answered to a trip."""
        if self._preparing:
            results = self._of_calls_alone(results)
        reply: list[Any] = []
        for (statement, _), result in zip(calls, results, strict=False):
            status = result.status
            if status == _ROWS:
                if not statement.reads:
                    reply.append(result.ntuples)
                    continue
                try:
                    reply.append(read(statement, result))
                except (ArithmeticError, ValueError):
                    return _first_fault(calls, results) or unreadable(statement)
            elif status not in (_DONE, _EMPTY) or statement.reads:
                return _first_fault(calls, results) or unreadable(statement)
            elif statement.id == COMMIT and (fault := self._commit_fault(result)):
                return fault
            else:
                reply.append(result.command_tuples or 0)
        if len(results) != len(calls):
            return _first_fault(calls, results) or Outage("The server's answers are out of step.")
        return reply

    def _of_calls_alone(self, results: list[PGresult]) -> list[PGresult]:
        """A failure to prepare a statement stands in the place of its call's result."""
        preparing, self._preparing = self._preparing, {}
        done = {at for at in preparing if at < len(results) and results[at].status == _DONE}
        for at in preparing.keys() - done:
            self._handles.forget(preparing[at])
        return [result for at, result in enumerate(results) if at not in done]

    def _commit_fault(self, result: PGresult) -> ServerError | None:
        """The server reports neither of these as an error."""
        cut_wait, self._cut_wait = self._cut_wait, None
        if result.command_status != b"COMMIT":
            words = "the transaction had failed, so the server rolled it back"
            return ServerError(DbError(0, words, Fault.CONFLICT, "25P02"), COMMIT, "")
        if cut_wait:
            return ServerError(DbError(0, cut_wait, Fault.INTERRUPTED, "57014"), COMMIT, "")
        return None


def _first_fault(calls: Sequence[Call], results: list[PGresult]) -> Outage | ServerError | None:
    """An error past the last call is that of the commit at the trip's end."""
    for position, result in enumerate(results):
        if result.status == ExecStatus.FATAL_ERROR:
            return fault_of(result, calls[min(position, len(calls) - 1)][0])
    return None


def fault_of(result: PGresult, statement: Statement) -> Outage | ServerError:
    error = error_of(result)
    if error.is_of_connection:
        return Outage(error.numbered)
    if (error.sqlstate, statement.id) == _POSITION_OPENED:
        error.fault = Fault.CONFLICT
    return ServerError(error, statement.id, "")


def loss_of(results: list[PGresult], error: Exception | None) -> Outage:
    """A server that ends a session often says why first."""
    said = [x for x in results if x.error_field(DiagnosticField.SQLSTATE)]
    if said:
        return Outage(error_of(said[-1]).numbered)
    return Outage(
        str(error or "The server closed the connection.")
        .removeprefix("consuming input failed: ")
        .partition("\n")[0]
    )
