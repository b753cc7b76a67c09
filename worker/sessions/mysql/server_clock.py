"""The server notes its clock in variables, which costs less than a result for each reading."""

from functools import cache

from shared.workload.statements import OBSERVER
from worker.sessions.statement_timer import MOST_TIMED, ServerClock
from worker.transactions.statement import ANY_NUMBER, INT, Call, Statement

_NOW = "TIMESTAMPDIFF(MICROSECOND, '2020-01-01', NOW(6))"
_READINGS = [
    Statement(OBSERVER, sql=f"SET @tipoc_{n} = {_NOW}", expect=ANY_NUMBER)()
    for n in range(MOST_TIMED + 1)
]


@cache
def _fetch(timed: int) -> Call:
    columns = [*(f"@tipoc_{n}" for n in range(timed + 1)), _NOW]
    sql = f"SELECT {', '.join(columns)}"
    return Statement(OBSERVER, sql=sql, expect=ANY_NUMBER, reads=[INT] * len(columns))()


SERVER_CLOCK = ServerClock(_READINGS, _fetch)
