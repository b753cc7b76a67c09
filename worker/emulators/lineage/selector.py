"""Picks securities, customers and accounts as the profile says. Kernels call all of it.

A pick is hot with the declared share and otherwise avoids the hot set, so that the share which
reaches the database is the declared one, whatever part of the world is hot.
"""

from math import exp, expm1, log, log1p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.workload.zipf import Ranking
from shared.world import customers
from shared.world.customers import FIRST_ID
from shared.world.lcg import draw
from worker.compiled import helper

Integers = NDArray[np.int64]

NO_AIM, SYMBOLS, ORDERS, ACCOUNTS, BROKERS, RECENT_ORDERS, ZIPF = range(7)
_MOST_TRIES = 10_000  # A hot set may leave next to nothing cold.
_FRACTIONS = 2**53


class Selector(NamedTuple):
    aim: int
    share: float
    theta: float
    seed: int  # The world's.
    load_units: int
    securities: int
    hot: Integers  # Ascending.
    hot_owners: Integers  # Of hot accounts, ascending.
    traders: Integers  # The accounts that trade hot[i] are at trader_starts[i] and up.
    trader_starts: Integers
    customer_ranking: Ranking
    security_ranking: Ranking


@helper
def fraction(state: int) -> tuple[int, float]:
    state, number = draw(state, 0, _FRACTIONS - 1)
    return state, number / _FRACTIONS


@helper
def chance(state: int, share: float) -> tuple[int, bool]:
    state, point = fraction(state)
    return state, point < share


@helper
def holds(values: Integers, value: int) -> bool:
    for member in values:  # noqa: SIM110, as numba compiles no generator expression.
        if member == value:
            return True
    return False


@helper
def _holds_sorted(ascending: Integers, value: int) -> bool:
    low, high = 0, len(ascending)
    while low < high:  # np.searchsorted would add seconds to the compilation.
        middle = (low + high) // 2
        if ascending[middle] == value:
            return True
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return False


@helper
def _one_of(state: int, values: Integers) -> tuple[int, int]:
    state, index = draw(state, 0, len(values) - 1)
    return state, values[index]


@helper
def _area(rank: float, theta: float) -> float:
    """The integral of x^-theta from 1 to `rank`."""
    return log(rank) if theta == 1 else expm1((1 - theta) * log(rank)) / (1 - theta)


@helper
def _by_zipf(state: int, ranking: Ranking, theta: float) -> tuple[int, int]:
    """Hörmann and Derflinger's rejection-inversion, which is exact and needs no table."""
    low, high = _area(1.5, theta) - 1, _area(ranking.entities + 0.5, theta)
    while True:
        state, point = fraction(state)
        area = low + point * (high - low)
        near = exp(area if theta == 1 else log1p((1 - theta) * area) / (1 - theta))
        rank = max(1, min(ranking.entities, int(near + 0.5)))
        if rank == 1 or area >= _area(rank + 0.5, theta) - exp(-theta * log(rank)):
            return state, ((rank - 1) * ranking.stride + ranking.first) % ranking.entities


@helper
def pick_security(state: int, selector: Selector, for_ticker: bool) -> tuple[int, int]:
    if selector.aim == ZIPF:
        return _by_zipf(state, selector.security_ranking, selector.theta)
    aimed = selector.aim == SYMBOLS or (selector.aim == ORDERS and for_ticker)
    state, hot = chance(state, selector.share)
    if aimed and hot:
        return _one_of(state, selector.hot)
    for _ in range(_MOST_TRIES):
        state, security = draw(state, 0, selector.securities - 1)
        if not (aimed and _holds_sorted(selector.hot, security)):
            break
    return state, security


@helper
def _usual_customer(state: int, selector: Selector) -> tuple[int, int]:
    if selector.aim == ZIPF:
        state, index = _by_zipf(state, selector.customer_ranking, selector.theta)
        return state, FIRST_ID + index
    return customers.pick_customer(state, selector.load_units)


@helper
def pick_customer(state: int, selector: Selector) -> tuple[int, int]:
    state, hot = chance(state, selector.share)
    if selector.aim == ACCOUNTS and hot:
        state, account = _one_of(state, selector.hot)
        return state, customers.owner_of(account)
    for _ in range(_MOST_TRIES):
        state, customer = _usual_customer(state, selector)
        if not _holds_sorted(selector.hot_owners, customer):
            break
    return state, customer


@helper
def _account_of_broker(state: int, broker: int) -> tuple[int, int]:
    load_unit = (broker - FIRST_ID) // customers.BROKERS_PER_UNIT
    while True:
        state, customer = customers.pick_customer_in(state, load_unit)
        state, account = customers.pick_account_of(state, customer)
        if customers.broker_of(account) == broker:
            return state, account


@helper
def pick_account(state: int, selector: Selector) -> tuple[int, int]:
    aimed = selector.aim in (ACCOUNTS, BROKERS)
    state, hot = chance(state, selector.share)
    if aimed and hot:
        state, member = _one_of(state, selector.hot)
        return (state, member) if selector.aim == ACCOUNTS else _account_of_broker(state, member)
    for _ in range(_MOST_TRIES):
        state, customer = _usual_customer(state, selector)
        state, account = customers.pick_account_of(state, customer)
        member = account if selector.aim == ACCOUNTS else customers.broker_of(account)
        if not (aimed and _holds_sorted(selector.hot, member)):
            break
    return state, account


@helper
def pick_status_account(state: int, selector: Selector, recent: Integers) -> tuple[int, int]:
    """`recent` holds the accounts of the latest orders, if the profile aims at those."""
    state, hot = chance(state, selector.share)
    if hot and len(recent) > 0:
        return _one_of(state, recent)
    for _ in range(_MOST_TRIES):
        state, account = pick_account(state, selector)
        if not holds(recent, account):
            break
    return state, account


@helper
def pick_pair(state: int, selector: Selector) -> tuple[int, int, int]:
    """An account and a security of its basket. The side is drawn later, so no pair is drained."""
    aimed = selector.aim in (SYMBOLS, ORDERS)
    state, hot = chance(state, selector.share)
    if aimed and hot:
        state, index = draw(state, 0, len(selector.hot) - 1)
        starts = selector.trader_starts
        state, trader = draw(state, starts[index], starts[index + 1] - 1)
        return state, selector.traders[trader], selector.hot[index]
    for _ in range(_MOST_TRIES):
        state, account = pick_account(state, selector)
        state, position = draw(state, 0, customers.basket_size(selector.seed, account) - 1)
        security = customers.basket_security(selector.seed, account, position, selector.securities)
        if not (aimed and _holds_sorted(selector.hot, security)):
            break
    return state, account, security


@helper
def pick_brokers(state: int, selector: Selector, brokers: Integers) -> int:
    """Fills a list with distinct brokers. A hot list has as many hot ones as it can hold."""
    state, hot = chance(state, selector.share)
    filled = min(len(brokers), len(selector.hot)) if selector.aim == BROKERS and hot else 0
    state, start = draw(state, 0, len(selector.hot))
    for index in range(filled):
        brokers[index] = selector.hot[(start + index) % len(selector.hot)]
    last = FIRST_ID + selector.load_units * customers.BROKERS_PER_UNIT - 1
    while filled < len(brokers):
        state, broker = draw(state, FIRST_ID, last)
        if not holds(brokers[:filled], broker):
            brokers[filled] = broker
            filled += 1
    return state
