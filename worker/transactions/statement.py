"""The words in which a transaction is written.

A transaction is a generator. Each `yield` is one round trip: it gives a sequence of calls, and
receives one result for each. Its caller owns the socket, BEGIN, COMMIT, retry and timing.
"""

import re
from collections.abc import Callable, Container, Generator, Mapping, Sequence
from copy import copy
from enum import Enum, StrEnum
from typing import Any, Final, Protocol, TypeVar

from attrs import frozen

from shared.workload.statements import STATEMENT_IDS, is_of_query
from shared.workload.transaction_types import Isolation


class Kind(StrEnum):
    """How a value crosses between Python and SQL. A NULL that is read arrives as None."""

    INT = "int"
    TEXT = "text"  # str
    MONEY = "money"  # int hundredths: cents, or hundredths of a percent
    RATE = "rate"  # int hundred-thousandths
    TIME = "time"  # int milliseconds since 1970
    DATE = "date"  # int days since 1970


INT, TEXT, MONEY, RATE, TIME, DATE = Kind
PLACEHOLDER: Final = re.compile(r"\{(\w+):(\w+)\}")
ANY_NUMBER: Final = range(2**62)
_CATALOG: Final = frozenset(STATEMENT_IDS)


def exactly(rows: int) -> range:
    return range(rows, rows + 1)


def between(fewest: int, most: int) -> range:
    return range(fewest, most + 1)


def at_least(rows: int) -> range:
    return range(rows, ANY_NUMBER.stop)


def _taken_apart(sql: str) -> tuple[list[str], list[str]]:
    """The text around the placeholders, and their names."""
    parts = PLACEHOLDER.split(sql)
    return parts[::3], parts[1::3]


class Statement:
    """SQL with placeholders such as `{account:int}`, which a call fills in order of first use.

    `expect` bounds the rows returned or matched. `reads` gives the kinds of the leading columns
    that the transaction uses: its result is then a list of tuples, and otherwise a row count.
    A statement is counted only if its id is in the frozen catalog, or is a query's.
    `variants` holds, by protocol, the SQL for servers whose syntax must differ.
    """

    __slots__ = (
        "counted",
        "expect",
        "fewest",
        "id",
        "most",
        "parameters",
        "pieces",
        "reads",
        "small",
        "sql",
        "used",
        "variants",
        "verbatim",
    )  # fmt: skip

    def __init__(
        self,
        id: str,
        *,
        sql: str,
        expect: range,
        reads: Sequence[Kind] = (),
        variants: Mapping[str, str] | None = None,
    ) -> None:
        self.id = id
        self.sql = " ".join(sql.split())
        self.counted = id in _CATALOG
        self.expect = expect
        self.fewest, self.most = expect[0], expect[-1]  # Far cheaper to compare than a range.
        self.reads = tuple(reads)
        self.parameters = {name: Kind(kind) for name, kind in PLACEHOLDER.findall(sql)}
        self.pieces, self.used = _taken_apart(self.sql)
        self.verbatim = False
        self.small: Container[str] = ()  # The integers that always fit in 32 bits.
        self.variants = {name: " ".join(text.split()) for name, text in (variants or {}).items()}

    @classmethod
    def as_written(
        cls,
        id: str,
        pieces: Sequence[str],
        between: Sequence[tuple[str, Kind]],
        expect: range,
        reads: Sequence[Kind] = (),
    ) -> "Statement":
        """A query's SQL. Nothing in it is changed, and it may return any number of rows."""
        statement = cls(id, sql="", expect=expect, reads=reads)
        statement.sql, statement.pieces = "?".join(pieces), list(pieces)
        statement.used, statement.parameters = [name for name, _ in between], dict(between)
        statement.counted, statement.verbatim = is_of_query(id), True
        return statement

    def reworded(self, sql: str) -> "Statement":
        """It takes the same values in the same order, wherever their placeholders now stand."""
        if self.verbatim:
            return self
        other = copy(self)
        other.sql = sql
        other.pieces, other.used = _taken_apart(other.sql)
        return other

    def __call__(self, *values: int | str) -> "Call":
        return self, values

    def __repr__(self) -> str:
        return self.id


class Clock(Protocol):
    def now_ms(self) -> int: ...


class RowCheckFailed(Exception):
    """The database answered, but not as a correct world would."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise RowCheckFailed(problem)


class Planned(Enum):
    ROLLBACK = "rollback"


ROLLBACK: Final = Planned.ROLLBACK  # Returned by a transaction that ends, as intended, undone.

Outcome = TypeVar("Outcome")
Call = tuple[Statement, tuple[int | str, ...]]
Transaction = Generator[Sequence[Call], list[Any], Outcome]


@frozen(eq=False)
class Procedure:
    """A transaction, and what its caller must know to run it."""

    transaction_type: str
    run: Callable[[Any, Clock], Transaction[Any]]  # Takes the request.
    writes: bool = False
    isolation: Isolation = Isolation.READ_COMMITTED
    # After a COMMIT of unknown outcome: takes the request and the outcome, and finds by a locking
    # read whether it landed. None, as the probe or as its answer, means that nothing can tell.
    commit_probe: Callable[[Any, Any], Transaction[bool | None]] | None = None
