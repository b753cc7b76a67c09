"""The values of a query's placeholders. Those of the world follow the profile, as requests do."""

from collections.abc import Callable
from functools import partial

from shared.workload.deck import DECK_TYPES
from shared.workload.queries import Input, Query, Source
from shared.world import calendar, customers, lcg, trades
from shared.world.lcg import draw, stream
from worker.compiled import compiled
from worker.emulators.lineage.columns import (
    ACCOUNT,
    AMOUNT,
    BOUND,
    CARD,
    CHOICE,
    CUSTOMER,
    NONE,
    SECURITY,
    WHEN,
)
from worker.emulators.lineage.draw_inputs import Ranges
from worker.emulators.lineage.selector import (
    LOOKUP_SECURITY,
    Integers,
    Selector,
    pick_account,
    pick_customer,
    pick_pair,
    pick_security,
)

Row = list[int]
Values = list[int | str]

FIRST_CARD = len(DECK_TYPES)
_ACCOUNT, _CUSTOMER, _SECURITY, _PAIR = (1 << bit for bit in range(4))


def picks_of(query: Query) -> int:
    """What must be picked. An account's customer, broker and symbol are its own."""
    sources = {each.source for each in query.inputs}
    if {Source.ACCOUNT, Source.SYMBOL} <= sources:
        return _PAIR
    security = _SECURITY if Source.SYMBOL in sources else 0
    if sources & {Source.ACCOUNT, Source.BROKER}:
        return _ACCOUNT | security
    return security | (_CUSTOMER if Source.CUSTOMER in sources else 0)


@compiled
def draw_queries(
    seed: int, first: int, selector: Selector, ranges: Ranges, rows: Integers, picks: Integers
) -> None:
    """Completes those of `rows` that hold a query's card. They are numbered from `first`."""
    for place in range(len(rows)):
        row = rows[place]
        if row[CARD] < FIRST_CARD:
            continue
        state, wanted = stream(seed, lcg.LINEAGE, first + place), picks[row[CARD] - FIRST_CARD]
        if wanted & _PAIR:  # Its security is no lookup's, so it stays out of that dimension.
            state, row[ACCOUNT], row[CHOICE] = pick_pair(state, selector)
        if wanted & _ACCOUNT:
            state, row[ACCOUNT] = pick_account(state, selector)
        if wanted & _CUSTOMER:
            state, row[CUSTOMER] = pick_customer(state, selector)
        if wanted & _SECURITY:
            state, row[SECURITY] = pick_security(state, selector, LOOKUP_SECURITY)
        state, row[AMOUNT] = trades.pick_loaded_trade(state, ranges.last_loaded_trade_id)
        state, day = draw(state, 0, ranges.market_days - 1)
        row[WHEN], row[BOUND] = calendar.market_day(day), state


def values_builder(
    query: Query, symbol: Callable[[int], str]
) -> Callable[[Row, Integers, int], Values]:
    readers = [partial(_value, each, place, symbol) for place, each in enumerate(query.inputs)]
    return lambda row, _lists, _place: [read(row) for read in readers]


def _value(wanted: Input, place: int, symbol: Callable[[int], str], row: Row) -> int | str:
    match wanted.source:
        case Source.ACCOUNT:
            return row[ACCOUNT]
        case Source.CUSTOMER:
            return row[CUSTOMER] if row[ACCOUNT] == NONE else customers.owner_of(row[ACCOUNT])
        case Source.BROKER:
            return customers.broker_of(row[ACCOUNT])
        case Source.SYMBOL:
            return symbol(row[SECURITY] if row[CHOICE] == NONE else row[CHOICE])
        case Source.TRADE:
            return row[AMOUNT]
        case Source.DATE:
            return row[WHEN]
        case Source.INT:
            return lcg.Draws(row[BOUND], lcg.LINEAGE, place)(wanted.low, wanted.high)
        case Source.CHOICE:
            last = len(wanted.choices) - 1
            return wanted.choices[lcg.Draws(row[BOUND], lcg.LINEAGE, place)(0, last)]
