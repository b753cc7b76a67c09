"""What can go wrong on a connection, sorted by what must be done about it."""

from shared.db.read_only import READ_ONLY_ERRORS
from worker.transactions.statement import Statement

# The transaction lost to another, or to a schema change. Even at COMMIT, it did not land.
CONFLICTS = frozenset(
    {
        1020,  # MariaDB: the row changed since the snapshot
        1205,  # lock wait timeout
        1213,  # deadlock
        1412,  # the table's definition changed
        1615,  # the statement must be prepared again, which the server does
        3101,  # Group Replication: certification failed
        8002,  # TiDB: SELECT FOR UPDATE met a write conflict
        8005,  # TiDB: write conflict, found in its own latches
        8022,  # TiDB: the commit failed, and is safe to retry
        8028,  # TiDB: the schema changed
        8229,  # TiDB: the transaction outlived its locks
        9007,  # TiDB: write conflict
    }
)
# TiDB has no number of its own for a statement that lost its row lock too often.
_LOCK_RETRIES_USED_UP = (1105, "pessimistic lock retry limit reached")
# TiDB turned a request away for now: a resource group's quota, or a store's limit.
THROTTLED = frozenset({8252, 9008})
# KILL QUERY, or a statement time limit.
INTERRUPTIONS = frozenset({1317, 1969, 3024})
# The server answers, but what stands behind it does not: Galera's quorum, TiDB's PD or TiKV.
UNAVAILABLE = frozenset({1047, 8027, *range(9001, 9006), *range(9010, 9016)})
# Only these prove that a COMMIT did not land. After any other answer, the commit probe must look.
NOT_COMMITTED = CONFLICTS | READ_ONLY_ERRORS
# A COMMIT that met one of these, and did not land, may be tried again.
PASSING_AT_COMMIT = INTERRUPTIONS | UNAVAILABLE | THROTTLED | {1105, 1180}
# Shutdown, KILL, idle timeouts and network errors, as the server or the client library says them.
DISCONNECTIONS = frozenset(
    {1053, 1152, *range(1154, 1162), 1927, 4031, 2002, 2003, 2006, 2013, 2026, 2027, 2055}
)
TOO_MANY_PREPARED = 1461
ACCOUNT_LIMIT = 1226
PASSING = CONFLICTS | INTERRUPTIONS | THROTTLED
_CURES = {
    TOO_MANY_PREPARED: " Raise the limit, or set pressure.prepared_statements to false.",
    ACCOUNT_LIMIT: " Lift the account's limit with ALTER USER.",
}


class Outage(Exception):
    """The connection is lost, or the server is unavailable."""


class CannotWork(Outage):
    """The server itself says that it is unavailable, or read-only."""


class NotRolledBack(Outage):
    """The job is over, but the server rejected its ROLLBACK. Only hanging up can undo its work."""


class SetupRejected(Exception):
    """A session can't be set up as the scenario asks. Trying again won't help."""


class Unusable(Exception):
    """A statement could not be built from its values, or its result could not be read."""


class TimingRefused(Exception):
    """The server would not read its clock between statements. They are sent again without."""


class ServerError(Exception):
    """A live server rejected a statement."""

    def __init__(self, number: int, message: str, statement_id: str) -> None:
        super().__init__(f"{statement_id}: error {number}: {message}{_CURES.get(number, '')}")
        self.number, self.statement_id = number, statement_id

    @property
    def is_passing(self) -> bool:
        """The same transaction may well succeed if it starts again."""
        number, words = _LOCK_RETRIES_USED_UP
        return self.number in PASSING or (self.number == number and words in str(self))


def fault_of(number: int, message: str, statement_id: str) -> Outage | ServerError:
    if number in DISCONNECTIONS:
        return Outage(f"error {number}: {message}")
    return ServerError(number, message, statement_id)


def unbuildable(statement: Statement, error: Exception) -> Unusable:
    return Unusable(f"{statement.id} could not be built from its values: {error}")


def unreadable(statement: Statement) -> Unusable:
    return Unusable(f"{statement.id}: its result is not of the kinds that it reads.")
