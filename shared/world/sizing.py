"""How many rows and bytes of CSV each table of a world has, without generating it.

The averages are measured from the generator, and its tests keep them true.
"""

from bisect import bisect_left, bisect_right
from math import log

from attrs import evolve

from shared.base.errors import Refusal
from shared.world import customers, reference
from shared.world.scale import LARGEST_SIZE, SMALLEST_SIZE, TRADES_PER_DAY, TRIAL_BELOW, World
from shared.world.securities import (
    EXCHANGE_COUNT,
    NEWS_PER_COMPANY,
    QUARTERS,
    RIVALS_PER_COMPANY,
    symbol_width,
)
from shared.world.trades import TRADE_TYPES

RESERVE_BELOW_DAYS = 30  # A shorter history keeps shares back, so that a run has some to sell.

# With four-letter symbols, and without the body of the news.
_ROW_BYTES = {
    "account_permission": 55.2,
    "address": 53.7,
    "broker": 54.0,
    "cash_transaction": 106.8,
    "charge": 13.0,
    "commission_rate": 29.0,
    "company": 200.4,
    "company_competitor": 27.0,
    "customer": 207.8,
    "customer_account": 72.1,
    "customer_taxrate": 17.0,
    "daily_market": 41.0,
    "exchange": 100.0,
    "financial": 137.7,
    "holding": 69.0,
    "holding_history": 38.5,
    "holding_summary": 23.5,
    "industry": 32.0,
    "last_trade": 45.0,
    "news_item": 396.0,
    "news_xref": 15.0,
    "sector": 21.0,
    "security": 157.7,
    "settlement": 50.1,
    "status_type": 18.0,
    "taxrate": 42.0,
    "trade": 125.2,
    "trade_history": 47.0,
    "trade_request": 0.0,
    "trade_type": 23.0,
    "watch_item": 18.0,
    "watch_list": 22.0,
    "zip_code": 23.3,
}
_WITH_A_SYMBOL = {
    "daily_market",
    "holding",
    "holding_summary",
    "last_trade",
    "security",
    "trade",
    "watch_item",
}
_SIMULATED = ("cash_transaction", "holding", "holding_history", "holding_summary")
# Trade days, and then the rows for each trade of the tables in _SIMULATED.
_ROWS_PER_TRADE = (
    (0.087, (0.838, 1.0, 1.0, 1.0)),
    (0.25, (0.838, 0.999, 1.0, 0.873)),
    (0.5, (0.841, 0.986, 1.0, 0.726)),
    (1.0, (0.846, 0.951, 1.005, 0.547)),
    (2.0, (0.855, 0.861, 1.022, 0.36)),
    (4.0, (0.869, 0.71, 1.062, 0.207)),
    (8.0, (0.886, 0.52, 1.125, 0.106)),
    (16.0, (0.898, 0.349, 1.188, 0.0533)),
    (29.999, (0.906, 0.238, 1.236, 0.0284)),
    (30.0, (0.91, 0.184, 1.25, 0.0282)),
    (60.0, (0.914, 0.125, 1.282, 0.0141)),
    (120.0, (0.915, 0.0841, 1.306, 0.007)),
    (400.0, (0.918, 0.0451, 1.328, 0.0021)),
)
_BYTES_PER_UNIT = 7_600_000_000
_AIM = 1.025  # The middle of the 5% by which the CSV may pass its size.
_MOST_TRADE_DAYS = 400


def exact_rows(world: World) -> dict[str, int]:
    """The tables whose row counts do not depend on any draw."""
    tiers_and_types = len(reference.TIERS) * len(TRADE_TYPES)
    return {
        "address": EXCHANGE_COUNT + world.companies + world.customers,
        "broker": world.brokers,
        "charge": tiers_and_types,
        "commission_rate": tiers_and_types * EXCHANGE_COUNT * len(reference.COMMISSION_BANDS),
        "company": world.companies,
        "company_competitor": world.companies * RIVALS_PER_COMPANY,
        "customer": world.customers,
        "customer_account": world.accounts,
        "customer_taxrate": world.customers * 2,
        "daily_market": world.securities * world.market_days,
        "exchange": EXCHANGE_COUNT,
        "financial": world.companies * QUARTERS,
        "industry": len(reference.INDUSTRIES),
        "last_trade": world.securities,
        "news_item": world.companies * NEWS_PER_COMPANY,
        "news_xref": world.companies * NEWS_PER_COMPANY,
        "sector": len(reference.SECTORS),
        "security": world.securities,
        "settlement": world.loaded_trades,
        "status_type": len(reference.STATUSES),
        "taxrate": len(reference.TAX_RATES),
        "trade": world.loaded_trades,
        "trade_request": 0,
        "trade_type": len(TRADE_TYPES),
        "watch_list": world.customers,
        "zip_code": reference.ZIP_CODE_COUNT,
    }


def _rows_per_trade(trade_days: float) -> list[float]:
    after = bisect_right(
        _ROWS_PER_TRADE, trade_days, 1, len(_ROWS_PER_TRADE) - 1, key=lambda p: p[0]
    )
    (early_days, early), (late_days, late) = _ROWS_PER_TRADE[after - 1 : after + 1]
    along = log(trade_days / early_days) / log(late_days / early_days)
    return [start * (end / start) ** along for start, end in zip(early, late, strict=True)]


def estimated_rows(world: World) -> dict[str, int]:
    simulated = zip(_SIMULATED, _rows_per_trade(world.trade_days), strict=True)
    return {
        **exact_rows(world),
        **{table: round(share * world.loaded_trades) for table, share in simulated},
        "account_permission": round(world.accounts * 1.42),
        "trade_history": round(world.loaded_trades * 2.4),
        "watch_item": world.customers * 100,
    }


def estimated_bytes(world: World) -> dict[str, int]:
    """Of the business columns, which are what a world's size counts."""
    extra = dict.fromkeys(_WITH_A_SYMBOL, symbol_width(world.securities) - 4)
    extra["news_item"] = world.news_bytes
    return {
        table: round(rows * (_ROW_BYTES[table] + extra.get(table, 0)))
        for table, rows in estimated_rows(world).items()
    }


def csv_bytes(world: World) -> int:
    return sum(estimated_bytes(world).values())


def plan_world(size: int, seed: int) -> World:
    if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise Refusal(f'A world cannot have {size:,} bytes. Set size between "10M" and "1024T".')
    if not -(2**63) <= seed < 2**63:
        raise Refusal(f"The seed {seed} does not fit in 64 bits. Choose a smaller one.")
    load_units = max(1, round(size / _BYTES_PER_UNIT), min(5, size // 2**30))
    world = World(seed, size, load_units, trade_days=0.0, trial=size < TRIAL_BELOW)

    def with_trades(trades_per_unit: int) -> World:
        return evolve(world, trade_days=trades_per_unit / TRADES_PER_DAY)

    # Every account has a trade, even in the smallest world.
    choices = range(customers.ACCOUNTS_PER_UNIT, _MOST_TRADE_DAYS * TRADES_PER_DAY)
    found = bisect_left(choices, size * _AIM, key=lambda trades: csv_bytes(with_trades(trades)))
    return with_trades(choices[found])
