"""A server's replies by statement, and which of them a stand-in gives to a new request."""

from collections import defaultdict
from itertools import cycle

from worker.sessions.mysql.spelling import spelling_for
from worker.transactions import customer_position, security_detail, trade_result

_ERROR = 0xFF
_COMMIT = b"COMMIT"
_PARAMETERS, _LAST_PARAMETER, _NOTHING = slice(5, None), slice(-8, None), slice(0)


def sql_of(statement):
    return spelling_for(True).with_markers(statement).encode()


ACCOUNTS, DAILY = sql_of(customer_position.ACCOUNTS), sql_of(security_detail.DAILY)
TRADE, POSITION = sql_of(trade_result.TRADE), sql_of(trade_result.POSITION)


class Replies:
    """To one statement: the reply that the same values got, or else each recorded one in turn."""

    def __init__(self, sql, exchanges):
        self._key = _PARAMETERS
        if sql == DAILY:  # Its rows must be as many as its LIMIT.
            self._key = _LAST_PARAMETER
        elif sql == ACCOUNTS:  # The request may pick any of its customer's accounts.
            self._key, exchanges = _NOTHING, [max(exchanges, key=lambda each: len(each[1]))]
        self._exact = {command[self._key]: reply for command, reply in exchanges}
        self._in_turn = cycle([reply for _, reply in exchanges])

    def to(self, command):
        return self._exact.get(command[self._key]) or next(self._in_turn)


def replies_by_sql(sessions):
    """Each session is a list of what it exchanged: the SQL, the command and the reply."""
    found, positions = defaultdict(list), set()
    for session in sessions:
        for sql, command, reply in _consistent(session, positions):
            if reply[4] != _ERROR:
                found[sql].append((command, reply))
    return {sql: Replies(sql, exchanges) for sql, exchanges in found.items()}


def _consistent(session, positions):
    """A position's lots must add up to it, so only one whole Trade-Result is kept for each."""
    held = None
    for exchange in session:
        if exchange[0] == TRADE:
            held = []
        if held is None:
            yield exchange
            continue
        held.append(exchange)
        if exchange[0] == _COMMIT:
            own = {command[_PARAMETERS] for sql, command, _ in held if sql == POSITION}
            if own - positions:
                positions |= own
                yield from held
            held = None
