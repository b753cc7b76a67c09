"""What the emulators ask of the transactions. Every input arrives drawn, as its final value.

Times are milliseconds since 1970, days are days since 1970, and money is in cents.
"""

from collections.abc import Sequence
from enum import Enum
from typing import Final, NamedTuple

from attrs import define, field

MOST_BROKER_NAMES: Final = 40


@define
class BrokerVolumeRequest:
    broker_names: Sequence[str]  # Distinct; from one to MOST_BROKER_NAMES.
    sector: str  # Its name.
    world_brokers: int = 0  # How many the world has, which decides the cheaper join order.


@define
class CustomerPositionRequest:
    customer_id: int
    tax_id: str | None = None  # If given, the customer is found by it.
    history_index: int | None = None  # If given, below the customer's number of accounts.
    fewest_trades: int = 0  # The world's `account_trade_floor`.


@define
class MarketWatchRequest:
    """Gives one of a customer, an account and an industry."""

    day: int  # One of the world's market days.
    customer_id: int | None = None
    account_id: int | None = None
    industry: str = ""  # Its name.
    first_company_id: int = 0
    last_company_id: int = 0


@define
class SecurityDetailRequest:
    symbol: str
    start_day: int
    days: int  # 5 to 20. The world has at least so many market days from `start_day` on.
    wants_news_body: bool = False


@define
class TradeLookupRequest:
    frame: int
    trade_ids: Sequence[int] = ()  # Frame 1: distinct ids of loaded trades.
    account_id: int = 0  # Frames 2 and 4.
    symbol: str = ""  # Frame 3.
    start_ms: int = 0  # Frames 2, 3 and 4.
    end_ms: int = 0  # Frames 2 and 3. Before the time of any trade that a run places.


@define
class TradeUpdateRequest(TradeLookupRequest):
    """Picks its trades as frames 1 to 3 of Trade-Lookup do."""


@define
class TradeOrderRequest:
    account_id: int
    security: int  # Its index in the world.
    symbol: str | None  # If None, the security is found by `company_name` and `issue`.
    company_name: str
    issue: str
    trade_type: str  # A tt_id.
    quantity: int
    limit_cents: int  # Unused by a market order.
    executor_first_name: str
    executor_last_name: str
    executor_tax_id: str
    is_margin: bool = False
    is_lifo: bool = False
    rolls_back: bool = False
    trade_id: int = 0  # Set by the Customer Emulator, from its lease.


@define
class TradeStatusRequest:
    account_id: int
    fewest_trades: int = 0  # The world's `account_trade_floor`.


class Stamp(NamedTuple):
    """A status that a transaction wrote. A commit probe looks for it after a doubtful commit."""

    trade_id: int
    status: str
    at_ms: int
    previous_ms: int  # When the trade reached the status before.


@define
class TradeResultRequest:
    trade_id: int
    price_cents: int
    stamp: Stamp | None = field(default=None, init=False, eq=False)


class Settled(Enum):
    """How a Trade-Result ended."""

    FILLED = "filled"
    CANCELLED = "cancelled"  # The position did not cover the sale.
    REPEATED = "repeated"  # The trade was not submitted, so nothing was written.


class TickerEntry(NamedTuple):
    security: int
    symbol: str
    price_cents: int
    quantity: int


@define
class MarketFeedRequest:
    entries: Sequence[TickerEntry]
    stamp: Stamp | None = field(default=None, init=False, eq=False)


@define
class MaintenanceRequest:
    """Holds an input for every table; the step decides which are used."""

    step: int  # The global step, from 0.
    account_id: int
    customer_id: int
    company_id: int
    symbol: str
    tax_rate_id: str  # A tx_id.
    day_of_month: int  # That of one of the world's market days.
    volume_change: int  # One of 1, 2 and 3, or their negatives.
    company_address: bool  # Whether the address step takes the company's, not the customer's.


@define
class TradeCleanupRequest:
    first_id: int
    stop_id: int  # The first id past the range.
    stamp: Stamp | None = field(default=None, init=False, eq=False)


@define
class SweepRequest:
    first_id: int
    stop_id: int  # The first id past the range.
