"""Draws the numbers of one whole pass of the deck in a compiled kernel."""

from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple, assert_never, cast

from shared.workload.deck import DECK_TYPES, DeckType
from shared.workload.transaction_types import TransactionType
from shared.world import calendar, customers, lcg, trades
from shared.world.lcg import draw, draw_skewed, stream
from shared.world.prices import HIGHEST_CENTS, LOWEST_CENTS
from shared.world.reference import SECTORS
from shared.world.securities import COMPANIES_PER_UNIT, INDUSTRY_COUNT
from worker.compiled import compiled, helper
from worker.emulators.lineage import columns
from worker.emulators.lineage.columns import (
    ACCOUNT,
    AMOUNT,
    BOUND,
    CARD,
    CHOICE,
    CUSTOMER,
    FLAGS,
    SECURITY,
    VARIANT,
    WHEN,
)
from worker.emulators.lineage.selector import (
    LOOKUP_SECURITY,
    TICKER_SECURITY,
    Integers,
    Selector,
    chance,
    holds,
    pick_account,
    pick_brokers,
    pick_customer,
    pick_pair,
    pick_security,
    pick_status_account,
)

FEWEST_BROKERS, MOST_BROKERS = 20, 40
_SECTOR_COUNT = len(SECTORS)

# A kernel compares integers, not strings. So it matches on a numbered copy of the deck's types,
# which mypy takes for the types themselves and checks for a missing case.
if TYPE_CHECKING:
    Card = TransactionType
else:
    Card = IntEnum("Card", [kind.name for kind in DECK_TYPES])
_CARDS = cast(tuple[DeckType, ...], tuple(Card))


class Ranges(NamedTuple):
    """How far the world's dates and ids reach."""

    market_weeks: int
    market_days: int
    last_loaded_trade_id: int
    start_limits_ms: tuple[int, int, int]  # For frames 2, 3 and 4 of Trade-Lookup.


class Seeds(NamedTuple):
    """Orders draw by their number among orders, so that Trade-Status can find the latest ones."""

    tokens: int
    orders: int
    ticker: int
    maintenance: int


@helper
def _flag(state: int, row: Integers, flag: int, share: float) -> int:
    state, raised = chance(state, share)
    if raised:
        row[FLAGS] |= flag
    return state


@helper
def _broker_volume(state: int, selector: Selector, row: Integers, brokers: Integers) -> None:
    state, row[CHOICE] = draw(state, 0, _SECTOR_COUNT - 1)
    state, wanted = draw(state, FEWEST_BROKERS, MOST_BROKERS)
    row[AMOUNT] = min(wanted, selector.load_units * customers.BROKERS_PER_UNIT)
    pick_brokers(state, selector, brokers[: row[AMOUNT]])


@helper
def _customer_position(state: int, selector: Selector, row: Integers) -> None:
    state, row[CUSTOMER] = pick_customer(state, selector)
    state = _flag(state, row, columns.BY_TAX_ID, 0.5)
    state, with_history = chance(state, 0.5)
    if with_history:
        state, row[CHOICE] = draw(state, 0, customers.account_count(row[CUSTOMER]) - 1)


@helper
def _market_watch(state: int, selector: Selector, ranges: Ranges, row: Integers) -> None:
    state, week = draw_skewed(state, 0, ranges.market_weeks - 6, 255, 0)
    state, percent = draw(state, 0, 99)
    weekday = (percent >= 20) + (percent >= 27) + (percent >= 33) + (percent >= 40)
    row[WHEN] = calendar.market_day(5 * (week + 5) + weekday)
    state, percent = draw(state, 0, 99)
    if percent < 60:
        row[VARIANT] = columns.WATCH_LIST
        state, row[CUSTOMER] = pick_customer(state, selector)
    elif percent < 95:
        row[VARIANT] = columns.HOLDINGS
        state, row[ACCOUNT] = pick_account(state, selector)
    else:
        row[VARIANT] = columns.INDUSTRY
        state, row[CHOICE] = draw(state, 0, INDUSTRY_COUNT - 1)
        spare = max(0, selector.load_units * COMPANIES_PER_UNIT - columns.COMPANIES_IN_A_RANGE)
        state, row[BOUND] = draw(state, customers.FIRST_ID, customers.FIRST_ID + spare)


@helper
def _security_detail(state: int, selector: Selector, ranges: Ranges, row: Integers) -> None:
    state, row[SECURITY] = pick_security(state, selector, LOOKUP_SECURITY)
    state, row[AMOUNT] = draw(state, 5, 20)
    state, offset = draw(state, 0, ranges.market_days - row[AMOUNT])
    row[WHEN] = calendar.FIRST_MARKET_DAY + offset
    _flag(state, row, columns.LARGE_OBJECT, 0.01)


@helper
def _trade_search(
    state: int,
    selector: Selector,
    ranges: Ranges,
    row: Integers,
    trade_ids: Integers,
    updates: bool,
) -> None:
    """Trade-Lookup and Trade-Update."""
    state, percent = draw(state, 0, 99)
    frame = min(percent // 33 + 1, 3) if updates else percent // 30 + 1
    row[VARIANT] = frame
    if frame == 1:
        filled = 0
        while filled < columns.TRADES_IN_A_LIST:
            state, trade_id = trades.pick_loaded_trade(state, ranges.last_loaded_trade_id)
            if not holds(trade_ids[:filled], trade_id):
                trade_ids[filled] = trade_id
                filled += 1
        return
    state, trading_ms = draw_skewed(state, 1, ranges.start_limits_ms[frame - 2], 4095, 16)
    row[WHEN] = calendar.trade_time_ms(trading_ms)
    if frame == 3:
        state, row[SECURITY] = pick_security(state, selector, LOOKUP_SECURITY)
    else:
        state, row[ACCOUNT] = pick_account(state, selector)


@helper
def _trade_order(state: int, selector: Selector, row: Integers) -> None:
    state, row[ACCOUNT], row[SECURITY] = pick_pair(state, selector)
    state, row[VARIANT] = trades.pick_trade_type(state)
    state, size = draw(state, 0, len(trades.QUANTITIES) - 1)
    row[AMOUNT] = trades.QUANTITIES[size]
    state, row[BOUND] = draw(state, LOWEST_CENTS, HIGHEST_CENTS)
    others = customers.extra_people(selector.seed, row[ACCOUNT])
    state, by_another = chance(state, 0.25)
    row[CHOICE] = 0
    if by_another and others > 0:
        state, row[CHOICE] = draw(state, 1, others)
    state = _flag(state, row, columns.BY_NAME, 0.4)
    state = _flag(state, row, columns.LIFO, trades.LIFO_PERCENT / 100)
    state = _flag(state, row, columns.ROLLBACK, 1 / 101)
    if not trades.is_sell(row[VARIANT]):
        _flag(state, row, columns.MARGIN, trades.MARGIN_PERCENT_OF_BUYS / 100)


@helper
def _trade_status(state: int, selector: Selector, row: Integers, recent: Integers) -> None:
    state, row[ACCOUNT] = pick_status_account(state, selector, recent)
    if holds(recent, row[ACCOUNT]):
        row[FLAGS] = columns.RECENTLY_ORDERED


@compiled
def draw_pass(
    number: int,
    seeds: Seeds,
    selector: Selector,
    ranges: Ranges,
    rows: Integers,
    lists: Integers,
    ordered: Integers,
    orders_in_a_pass: int,
) -> None:
    """Completes `rows`, which hold the cards of pass `number`, and their lists of ids.

    `ordered` is room for the accounts of the orders that count as recent, and this pass's own.
    """
    remembered = len(ordered) - orders_in_a_pass
    first_order = number * orders_in_a_pass
    for index in range(remembered):
        state = stream(seeds.orders, lcg.LINEAGE, first_order - remembered + index)
        ordered[index] = pick_pair(state, selector)[1]
    orders = 0
    for place in range(len(rows)):
        row = rows[place]
        if row[CARD] >= len(_CARDS):  # A query's, which another kernel completes.
            continue
        card: DeckType = _CARDS[row[CARD]]  # Without the annotation, mypy would check no case.
        state = stream(seeds.tokens, lcg.LINEAGE, number * len(rows) + place)
        match card:
            case Card.TRADE_STATUS:
                yet_to_come = max(0, remembered - first_order - orders)
                recent = ordered[orders + yet_to_come : orders + remembered]
                _trade_status(state, selector, row, recent)
            case Card.MARKET_WATCH:
                _market_watch(state, selector, ranges, row)
            case Card.SECURITY_DETAIL:
                _security_detail(state, selector, ranges, row)
            case Card.CUSTOMER_POSITION:
                _customer_position(state, selector, row)
            case Card.TRADE_ORDER:
                _trade_order(stream(seeds.orders, lcg.LINEAGE, first_order + orders), selector, row)
                ordered[remembered + orders] = row[ACCOUNT]
                orders += 1
            case Card.BROKER_VOLUME:
                _broker_volume(state, selector, row, lists[place])
            case Card.TRADE_LOOKUP | Card.TRADE_UPDATE:
                _trade_search(state, selector, ranges, row, lists[place], card == Card.TRADE_UPDATE)
            case _:
                assert_never(card)


@compiled
def draw_ticker(seed: int, number: int, selector: Selector) -> int:
    return pick_security(stream(seed, lcg.LINEAGE, number), selector, TICKER_SECURITY)[1]
