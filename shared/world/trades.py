"""What an order may be, and which ids the loaded trades have."""

from typing import NamedTuple

from shared.world.lcg import draw, draw_skewed, jitable

TRADE_ID_BASE = 200_000_000_000_000
QUANTITIES = (100, 200, 400, 800)
MARGIN_PERCENT_OF_BUYS = 16
LIFO_PERCENT = 35


class TradeType(NamedTuple):
    id: str
    name: str
    is_sell: bool
    is_market: bool
    percent: int


MARKET_BUY, MARKET_SELL, LIMIT_BUY, LIMIT_SELL, STOP_LOSS = range(5)
TRADE_TYPES = (
    TradeType("TMB", "Market-Buy", False, True, 30),
    TradeType("TMS", "Market-Sell", True, True, 30),
    TradeType("TLB", "Limit-Buy", False, False, 20),
    TradeType("TLS", "Limit-Sell", True, False, 10),
    TradeType("TSL", "Stop-Loss", True, False, 10),
)
_TYPE_BY_TENTH = tuple(
    index for index, kind in enumerate(TRADE_TYPES) for _ in range(kind.percent // 10)
)
_IS_SELL = tuple(kind.is_sell for kind in TRADE_TYPES)
_IS_MARKET = tuple(kind.is_market for kind in TRADE_TYPES)


@jitable
def pick_trade_type(state: int) -> tuple[int, int]:
    """An index into TRADE_TYPES."""
    state, tenth = draw(state, 0, 9)
    return state, _TYPE_BY_TENTH[tenth]


@jitable
def is_sell(trade_type: int) -> bool:
    return _IS_SELL[trade_type]


@jitable
def is_market(trade_type: int) -> bool:
    return _IS_MARKET[trade_type]


@jitable
def fill_cents(trade_type: int, bid_cents: int, price_cents: int) -> int:
    """A limit order never fills worse than its bid. A stop-loss may."""
    if trade_type == LIMIT_BUY:
        return min(bid_cents, price_cents)
    return max(bid_cents, price_cents) if trade_type == LIMIT_SELL else price_cents


@jitable
def loaded_trade_id(index: int) -> int:
    """The id of loaded trade `index`, from 0. One id in 101 went to a rolled-back order."""
    return TRADE_ID_BASE + 1 + index + (index + 50) // 100


@jitable
def pick_loaded_trade(state: int, last_loaded_trade_id: int) -> tuple[int, int]:
    state, ordinal = draw_skewed(state, 1, last_loaded_trade_id - TRADE_ID_BASE, 65535, 7)
    return state, TRADE_ID_BASE + ordinal + (1 if ordinal % 101 == 51 else 0)
