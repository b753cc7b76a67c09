"""The loaded world's dates. A day counts from 1970-01-01, and so does a time, in milliseconds."""

from datetime import date, timedelta

from shared.world.lcg import jitable

DAY_MS = 86_400_000
MINUTE_MS = 60_000
TRADE_DAY_MS = 480 * MINUTE_MS
OPENING_MS = 540 * MINUTE_MS
_EPOCH = date(1970, 1, 1)


def day_number(year: int, month: int, day: int) -> int:
    return (date(year, month, day) - _EPOCH).days


def date_of(day: int) -> date:
    return _EPOCH + timedelta(days=day)


FIRST_MARKET_DAY = day_number(2000, 1, 3)  # Both are Mondays.
FIRST_TRADE_DAY = day_number(2005, 1, 3)


@jitable
def _weekday_after(monday: int, weekdays: int) -> int:
    return monday + weekdays // 5 * 7 + weekdays % 5


@jitable
def market_day(index: int) -> int:
    """The date of daily_market's weekday `index`, from 0."""
    return _weekday_after(FIRST_MARKET_DAY, index)


@jitable
def trade_time_ms(trading_ms: int) -> int:
    """The time at which the market had been open for `trading_ms`, at eight hours a weekday."""
    day = _weekday_after(FIRST_TRADE_DAY, trading_ms // TRADE_DAY_MS)
    return day * DAY_MS + OPENING_MS + trading_ms % TRADE_DAY_MS
