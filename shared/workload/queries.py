"""A query as a window's plan carries it: a user's own, or one of the built-in analytics."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from attrs import frozen


class Source(StrEnum):
    """Where a placeholder's values come from. All but the last two are drawn from the world."""

    ACCOUNT = "account"
    CUSTOMER = "customer"
    BROKER = "broker"
    SYMBOL = "symbol"
    TRADE = "trade"
    DATE = "date"
    INT = "int"
    CHOICE = "choice"


@frozen
class Input:
    """One value for each execution, however often its placeholder stands in the SQL."""

    source: Source
    low: int = 0  # Of an int, with both ends included.
    high: int = 0
    choices: tuple[str, ...] = ()

    @property
    def is_small(self) -> bool:
        """Whether it is an integer of 32 bits, as some functions demand."""
        return self.source is Source.INT and max(-self.low, self.high) < 2**31


@frozen
class QueryStatement:
    id: str
    pieces: tuple[str, ...]  # The text before, between and after its placeholders, as written.
    inputs: tuple[int, ...]  # For each placeholder, its place among the query's inputs.

    def with_values(self, spelled: Sequence[str] | Mapping[int, str]) -> str:
        """`spelled` holds the SQL for each of the query's inputs."""
        rest = (spelled[x] + piece for x, piece in zip(self.inputs, self.pieces[1:], strict=True))
        return "".join([self.pieces[0], *rest])


@frozen
class Query:
    statements: tuple[QueryStatement, ...]
    inputs: tuple[Input, ...]
    rows: tuple[int, int] | None = None  # The fewest and the most of its last statement.
    # A built-in answer begins with two columns: the brokers' count of trades, which tells its age,
    # and the amount by which it breaks its invariant.
    is_analytic: bool = False
    invariant: str | None = None  # What that amount counts.
