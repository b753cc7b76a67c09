"""Simulates a few accounts' whole trading history. Trading is long-only."""

from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shared.world.calendar import trade_time_ms
from shared.world.customers import (
    MOST_BASKET_SIZE,
    basket_security,
    basket_size,
    owner_of,
    tax_status,
    tier_of,
)
from shared.world.lcg import draw
from shared.world.money import commission_cents, settlement_cents, tax_cents
from shared.world.prices import HIGHEST_CENTS, LOWEST_CENTS, price_cents, wait_for_limit_ms
from shared.world.reference import charge_cents, commission_rate
from shared.world.securities import exchange_of
from shared.world.trades import (
    LIFO_PERCENT,
    LIMIT_BUY,
    LIMIT_SELL,
    MARGIN_PERCENT_OF_BUYS,
    MARKET_BUY,
    QUANTITIES,
    fill_cents,
    is_market,
    is_sell,
    loaded_trade_id,
    pick_trade_type,
)
from worker.compiled import compiled, helper
from worker.generate.cells import Integers

Records = NDArray[Any]
_SETTLING_MS = 1000
# Evenly spaced quantiles of an exponential delay with a mean of one second, cut off at five.
_DELAYS_MS = np.array([min(5000, round(-1000 * log((n + 0.5) / 1024))) for n in range(1024)])


def _record(*fields: str) -> np.dtype[Any]:
    return np.dtype([(name, np.int64) for name in fields])


ACCOUNT = _record("id", "tax_rate", "tax_status", "tier", "basket_size")
# An account and one security of its basket. Its open lots are a list, linked through the orders.
PAIR = _record("security", "shares", "oldest", "newest")
ORDER = _record(
    *("id", "pair", "type", "quantity", "bid", "lifo", "margin"),
    *("placed_ms", "submitted_ms", "completed_ms", "price"),
    *("charge", "commission", "tax", "amount"),
    *("unsold", "older", "newer"),
)


@helper
def _change(lot: int, trade: int, before: int, after: int) -> int:
    """One word, so that sorting the changes to lots sorts holding_history by its key."""
    return lot << 41 | trade << 20 | before << 10 | after


def unpack_changes(changes: Integers) -> tuple[Integers, Integers, Integers, Integers]:
    return changes >> 41, changes >> 20 & 2**21 - 1, changes >> 10 & 1023, changes & 1023


@compiled
def open_accounts(seed: int, securities: int, accounts: Records, pairs: Records) -> None:
    for position in range(len(accounts)):
        account = accounts[position]
        account.tax_status = tax_status(seed, account.id)
        account.tier = tier_of(owner_of(account.id))
        account.basket_size = basket_size(seed, account.id)
        for entry in range(account.basket_size):
            pair = pairs[position * MOST_BASKET_SIZE + entry]
            pair.security = basket_security(seed, account.id, entry, securities)


@compiled
def place_orders(
    state: int,
    first_trade: int,
    trading_ms: int,
    turns: Integers,
    accounts: Records,
    pairs: Records,
    orders: Records,
) -> None:
    """`turns` names an account once for each of its orders, and is shuffled on the way."""
    count = len(orders)
    for number in range(count):
        order = orders[number]
        order.id = loaded_trade_id(first_trade + number)
        state, turn = draw(state, number, count - 1)
        account, turns[turn] = turns[turn], turns[number]
        state, entry = draw(state, 0, accounts[account].basket_size - 1)
        order.pair = account * MOST_BASKET_SIZE + entry
        security = pairs[order.pair].security
        state, order.type = pick_trade_type(state)
        state, quantity = draw(state, 0, len(QUANTITIES) - 1)
        order.quantity = QUANTITIES[quantity]
        state, percents = draw(state, 0, 100 * 100 - 1)
        order.lifo = percents // 100 < LIFO_PERCENT
        order.margin = percents % 100 < MARGIN_PERCENT_OF_BUYS

        state, moment = draw(state, number * trading_ms, (number + 1) * trading_ms - 1)
        order.placed_ms = order.submitted_ms = moment // count
        if is_market(order.type):
            order.bid = price_cents(security, order.placed_ms)
        else:
            state, order.bid = draw(state, LOWEST_CENTS, HIGHEST_CENTS)
            state, handling_ms = draw(state, 500, 1500)
            rises = order.type == LIMIT_SELL
            wait_ms = wait_for_limit_ms(security, order.placed_ms, order.bid, rises)
            order.submitted_ms += wait_ms if wait_ms else handling_ms
        state, quantile = draw(state, 0, len(_DELAYS_MS) - 1)
        filled_ms = order.submitted_ms + _DELAYS_MS[quantile]
        order.price = price_cents(security, filled_ms)
        order.completed_ms = filled_ms + _SETTLING_MS


@helper
def _turn_into_buy(order: Any, security: int) -> None:
    """The buy completes when the sell would have, so the sequence of fills stands."""
    if order.type == LIMIT_SELL:
        # A limit sell waits for a rise, which no buy does: this one is met as it is placed.
        order.placed_ms = max(order.placed_ms, order.submitted_ms - 1000)
        order.bid = max(order.bid, price_cents(security, order.placed_ms))
    order.type = MARKET_BUY if is_market(order.type) else LIMIT_BUY


@compiled
def fill_orders(
    sequence: Integers,
    reserve: int,
    accounts: Records,
    pairs: Records,
    orders: Records,
    changes: Integers,
) -> int:
    """Applies the orders as they complete, and returns how many changes they made to lots."""
    changed = 0
    for number in sequence:
        order = orders[number]
        pair, account = pairs[order.pair], accounts[order.pair // MOST_BASKET_SIZE]
        if is_sell(order.type) and pair.shares - order.quantity < reserve:
            _turn_into_buy(order, pair.security)
        order.price = fill_cents(order.type, order.bid, order.price)
        sells, gain = is_sell(order.type), 0
        if sells:
            order.margin = order.unsold = 0
            pair.shares -= order.quantity
            wanted = order.quantity
            while wanted:
                lot_number = pair.newest if order.lifo else pair.oldest
                lot = orders[lot_number]
                sold = min(wanted, lot.unsold)
                changes[changed] = _change(lot_number, number, lot.unsold, lot.unsold - sold)
                changed += 1
                gain += sold * (order.price - lot.price)
                wanted -= sold
                lot.unsold -= sold
                if lot.unsold == 0 and order.lifo:
                    pair.newest = lot.older
                elif lot.unsold == 0:
                    pair.oldest = lot.newer
        else:
            if pair.shares:
                orders[pair.newest].newer, order.older = number, pair.newest
            else:
                pair.oldest = number
            pair.newest, order.unsold = number, order.quantity
            pair.shares += order.quantity
            changes[changed] = _change(number, number, 0, order.quantity)
            changed += 1

        value = order.quantity * order.price
        rate = commission_rate(account.tier, exchange_of(pair.security), order.quantity)
        order.charge = charge_cents(account.tier, order.type)
        order.commission = commission_cents(value, rate)
        order.tax = tax_cents(gain, account.tax_rate, account.tax_status)
        order.amount = settlement_cents(
            sells, value, order.charge, order.commission, order.tax, account.tax_status
        )
        order.placed_ms = trade_time_ms(order.placed_ms)
        order.submitted_ms = trade_time_ms(order.submitted_ms)
        order.completed_ms = trade_time_ms(order.completed_ms)
    return changed
