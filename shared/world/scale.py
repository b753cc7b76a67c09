"""A world: everything that follows from a size and a seed."""

from math import ceil

from attrs import frozen

from shared.world import customers
from shared.world.calendar import MINUTE_MS, TRADE_DAY_MS, trade_time_ms
from shared.world.prices import PERIOD_MS
from shared.world.securities import COMPANIES_PER_UNIT, SECURITIES_PER_UNIT
from shared.world.trades import loaded_trade_id

TRADES_PER_DAY = 57_600  # In one load unit.
SMALLEST_SIZE = 10 * 2**20
LARGEST_SIZE = 2**50
TRIAL_BELOW = 2**30
_MARKET_WEEKS = 261
_FEWEST_MARKET_WEEKS = 6  # Security-Detail reads 20 days, and Market-Watch starts in week 5.
_NEWS_BYTES = 100_000


@frozen
class World:
    seed: int
    size: int
    load_units: int
    trade_days: float
    trial: bool

    @property
    def customers(self) -> int:
        return self.load_units * customers.CUSTOMERS_PER_UNIT

    @property
    def accounts(self) -> int:
        return self.load_units * customers.ACCOUNTS_PER_UNIT

    @property
    def brokers(self) -> int:
        return self.load_units * customers.BROKERS_PER_UNIT

    @property
    def companies(self) -> int:
        return self.load_units * COMPANIES_PER_UNIT

    @property
    def securities(self) -> int:
        return self.load_units * SECURITIES_PER_UNIT

    @property
    def trades_per_unit(self) -> int:
        return round(self.trade_days * TRADES_PER_DAY)

    @property
    def loaded_trades(self) -> int:
        return self.load_units * self.trades_per_unit

    @property
    def last_loaded_trade_id(self) -> int:
        return loaded_trade_id(self.loaded_trades - 1)

    @property
    def account_trade_floor(self) -> int:
        """No account has fewer loaded trades than this, which is at least 1."""
        shared_out = self.trades_per_unit - customers.ACCOUNTS_PER_UNIT
        total_weight = customers.MEAN_WEIGHT * customers.CUSTOMERS_PER_UNIT
        # No customer has less weight for each account than the lightest would with four.
        return 1 + shared_out * customers.rank_weight(0) // total_weight // 4

    @property
    def trading_ms(self) -> int:
        """For how long orders arrived, in market hours: whole periods of the price wave."""
        return ceil(self.trade_days * TRADE_DAY_MS / PERIOD_MS) * PERIOD_MS

    @property
    def trading_end_ms(self) -> int:
        """A time after every loaded trade: a limit order may wait for one more period."""
        return trade_time_ms(self.trading_ms + PERIOD_MS + MINUTE_MS)

    @property
    def by_account_start_limit_ms(self) -> int:
        """The latest start, in market hours, of a search for an account's trades."""
        return self._backed_off(4 * TRADE_DAY_MS)

    @property
    def by_symbol_start_limit_ms(self) -> int:
        return self._backed_off(200 * MINUTE_MS)

    @property
    def lot_history_start_limit_ms(self) -> int:
        return self._backed_off(500 * MINUTE_MS)

    def _backed_off(self, margin_ms: int) -> int:
        return max(self.trading_ms - margin_ms, self.trading_ms // 4)

    @property
    def market_weeks(self) -> int:
        return max(_FEWEST_MARKET_WEEKS, ceil(_MARKET_WEEKS * self._share_of_history))

    @property
    def market_days(self) -> int:
        """How many weekdays daily_market holds for each security."""
        return 5 * self.market_weeks

    @property
    def news_bytes(self) -> int:
        """The length of each ni_item."""
        return int(_NEWS_BYTES * self._share_of_history)

    @property
    def _share_of_history(self) -> float:
        return min(1.0, self.size / TRIAL_BELOW)
