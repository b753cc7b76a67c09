"""What can go wrong on a connection, sorted by what must be done about it."""

from shared.db.errors import PASSING, DbError, Fault
from worker.transactions.statement import Statement

# The server can do no work, so the session hangs up.
UNABLE = frozenset({Fault.UNAVAILABLE, Fault.READ_ONLY})
# Only these prove that a COMMIT did not land. After any other answer, the commit probe must look.
NOT_COMMITTED = frozenset({Fault.CONFLICT, Fault.LOCK_TIMEOUT, Fault.READ_ONLY})
# A COMMIT that met one of these, and did not land, may be tried again.
PASSING_AT_COMMIT = frozenset(
    {Fault.INTERRUPTED, Fault.THROTTLED, Fault.UNAVAILABLE, Fault.UNEXPLAINED}
)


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

    def __init__(self, error: DbError, statement_id: str, cure: str) -> None:
        super().__init__(f"{statement_id}: {error.numbered}{cure}")
        self.fault, self.statement_id = error.fault, statement_id
        self.is_passing = error.fault in PASSING


def unbuildable(statement: Statement, error: Exception) -> Unusable:
    return Unusable(f"{statement.id} could not be built from its values: {error}")


def unreadable(statement: Statement) -> Unusable:
    return Unusable(f"{statement.id}: its result is not of the kinds that it reads.")
