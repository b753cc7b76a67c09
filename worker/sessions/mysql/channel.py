"""What both transports do alike: opening a transaction, and telling of an error.

No BEGIN is ever sent. A transaction that needs to be one runs with autocommit off, because
pipelined statements go on after a deadlock has ended it: they then open another, which is rolled
back. A READ COMMITTED transaction that only reads runs with autocommit on, since each statement
takes its own snapshot anyway. The session changes mode only when the next job needs it to.
"""

from collections.abc import Container, Sequence

from shared.db.errors import DbError, Fault
from shared.workload.statements import OBSERVER
from shared.workload.transaction_types import Isolation
from worker.sessions.channel import Channel, Level, control
from worker.sessions.faults import Outage, ServerError
from worker.transactions.statement import Call, Statement

ACCOUNT_LIMIT = 1226
_CURES = {
    1461: " Raise the limit, or set pressure.prepared_statements to false.",
    ACCOUNT_LIMIT: " Lift the account's limit with ALTER USER.",
}
_AUTOCOMMIT_ON = control("SET autocommit = 1")
_AUTOCOMMIT_OFF = control("SET autocommit = 0")
_SET_LEVEL = {
    level: control(f"SET SESSION TRANSACTION ISOLATION LEVEL {level}") for level in Isolation
}


class MysqlChannel(Channel):
    keepalive_trip = (control("DO 0"),)

    def __init__(self) -> None:
        self.ready_for: Container[Level] = (None,)
        self._autocommit: bool | None = True  # None where the server's state is not known.
        self._level: Isolation | None = None
        self._reads_lock = False  # Whether even this transaction's plain reads take locks.

    def opening(self, level: Level, calls: Sequence[Call]) -> tuple[list[Call], list[Call]]:
        autocommit = level is None
        self._reads_lock = level is Isolation.SERIALIZABLE
        changes = [_SET_LEVEL[level]] if level and level is not self._level else []
        if autocommit is not self._autocommit:
            changes.append(_AUTOCOMMIT_ON if autocommit else _AUTOCOMMIT_OFF)
        # A write may follow only once the server has confirmed that it won't autocommit.
        ahead = level and self._autocommit is not False and not all(only_reads(x) for x, _ in calls)
        self._asked = (level,), autocommit, level or self._level
        self.ready_for, self._autocommit, self._level = (), None, None
        return (changes, []) if ahead else ([], changes)

    def opened(self) -> None:
        self.ready_for, self._autocommit, self._level = self._asked


def only_reads(statement: Statement) -> bool:
    if statement.verbatim:
        return False  # A user's SELECT may call a function that writes.
    return statement.sql.startswith("SELECT") or statement.id == OBSERVER


def fault_of(error: DbError, statement_id: str) -> Outage | ServerError:
    if error.fault is Fault.NO_ANSWER:
        return Outage(error.numbered)
    return ServerError(error, statement_id, _CURES.get(error.number, ""))
