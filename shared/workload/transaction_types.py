"""The twelve types of transaction, each declared once."""

from enum import StrEnum
from typing import Final

from attrs import evolve, frozen

from shared.workload.queries import Query
from shared.workload.statements import STATEMENT_IDS

DM_ROTATION = 12  # Data-Maintenance steps in one pass over its tables.


class TransactionType(StrEnum):
    BROKER_VOLUME = "broker_volume"
    CUSTOMER_POSITION = "customer_position"
    MARKET_WATCH = "market_watch"
    SECURITY_DETAIL = "security_detail"
    TRADE_LOOKUP = "trade_lookup"
    TRADE_ORDER = "trade_order"
    TRADE_STATUS = "trade_status"
    TRADE_UPDATE = "trade_update"
    TRADE_RESULT = "trade_result"
    MARKET_FEED = "market_feed"
    DATA_MAINTENANCE = "data_maintenance"
    TRADE_CLEANUP = "trade_cleanup"


class Isolation(StrEnum):
    READ_COMMITTED = "READ COMMITTED"
    REPEATABLE_READ = "REPEATABLE READ"
    SERIALIZABLE = "SERIALIZABLE"


@frozen
class Declaration:
    """A type of transaction, as a window's plan carries it. Tallies go by its name."""

    name: str
    weight: int | None = None  # Its cards in the deck. None if customers never send it.
    writes: bool = False
    isolation: Isolation = Isolation.READ_COMMITTED
    statement_ids: tuple[str, ...] = ()
    query: Query | None = None  # One without a weight has sessions of its own.

    @property
    def is_aside(self) -> bool:
        """Whether it stays out of the headline throughput and latency."""
        return self.query is not None and self.weight is None


_TYPES = (
    Declaration("broker_volume", 49),
    Declaration("customer_position", 130),
    Declaration("market_watch", 180),
    Declaration("security_detail", 140),
    Declaration("trade_lookup", 80),
    Declaration("trade_order", 101, writes=True, isolation=Isolation.REPEATABLE_READ),
    Declaration("trade_status", 190),
    Declaration("trade_update", 20, writes=True, isolation=Isolation.REPEATABLE_READ),
    # The market's two lock all that they go on to change, so READ COMMITTED serves.
    Declaration("trade_result", writes=True),
    Declaration("market_feed", writes=True),
    Declaration("data_maintenance", writes=True),
    Declaration("trade_cleanup", writes=True),
)
STANDARD_TYPES: Final = tuple(
    evolve(each, statement_ids=tuple(x for x in STATEMENT_IDS if x.startswith(f"{each.name}.")))
    for each in _TYPES
)


def at_level(types: tuple[Declaration, ...], level: Isolation | None) -> tuple[Declaration, ...]:
    """With no level, each keeps its own. So do the analytics, which must take no lock."""
    return tuple(
        x if x.query and x.query.is_analytic else evolve(x, isolation=level or x.isolation)
        for x in types
    )
