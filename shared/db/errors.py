"""What a server or its client library answers when it does not do as it was asked."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from shared.base.redaction import redact


class Fault(Enum):
    """The classes of error. Each dialect has one table that sorts its own numbers into them."""

    CONFLICT = auto()  # The transaction lost to another, or to a schema change.
    LOCK_TIMEOUT = auto()
    INTERRUPTED = auto()  # The statement was killed, or ran into a time limit.
    THROTTLED = auto()  # The request was turned away for now.
    UNAVAILABLE = auto()  # The server answers, but what stands behind it does not.
    READ_ONLY = auto()
    NO_ANSWER = auto()  # The connection was lost, or could not be made.
    CLIENT = auto()  # The client library gave up for another reason.
    NO_ROOM = auto()  # A limit on connections, or an account's quota.
    TOO_LARGE = auto()  # The transaction is over a limit on its size.
    BARRED = auto()  # No session is of use until an administrator acts. The words have the cure.
    DENIED = auto()  # The account lacks a privilege.
    NO_TABLE = auto()  # The table is missing, or its database is.
    NO_INDEX = auto()  # A hint names an index that the table lacks.
    NO_COLUMN = auto()
    EXISTS = auto()  # The statement would make what is already there.
    UNEXPLAINED = auto()  # A number for faults of many kinds, some of which pass.
    REJECTED = auto()  # Any other.


# The same work may well succeed if it starts again on the same connection.
PASSING = frozenset({Fault.CONFLICT, Fault.LOCK_TIMEOUT, Fault.INTERRUPTED, Fault.THROTTLED})
OF_STATEMENTS = frozenset(Fault) - {Fault.NO_ANSWER, Fault.CLIENT}  # The connection still works.


class DbError(Exception):
    def __init__(self, number: int, words: str, fault: Fault, sqlstate: str = "") -> None:
        super().__init__(number, words)
        self.number, self.fault, self.sqlstate = number, fault, sqlstate

    @property
    def code(self) -> str:
        """As the server's manual lists it. PostgreSQL has no numbers."""
        return self.sqlstate or str(self.number)

    @property
    def text(self) -> str:
        """The server's words, without any secret of ours that they may quote."""
        return redact(self.args[1])

    @property
    def numbered(self) -> str:
        return f"error {self.code}: {self.text}"

    @property
    def is_of_connection(self) -> bool:
        """Whether the connection failed, and not the statement."""
        return self.fault not in OF_STATEMENTS


@contextmanager
def tolerating(*faults: Fault) -> Iterator[None]:
    """Like `suppress`, by class of fault."""
    try:
        yield
    except DbError as error:
        if error.fault not in faults:
            raise
