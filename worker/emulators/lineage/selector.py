"""Picks securities, customers and accounts as the profile's skew and dimensions say.

A pick is hot with the declared share and otherwise avoids the hot set, so that the share which
reaches the database is the declared one, whatever part of the world is hot.
"""

from collections.abc import Callable
from itertools import accumulate, chain
from math import exp, expm1, log, log1p
from typing import NamedTuple, assert_never, cast

import numpy as np
from numpy.typing import NDArray

from shared.workload.deck import DECK_TYPES
from shared.workload.profiles import ENTITY_OF, Entity, ProfilePlan, Skew
from shared.workload.transaction_types import TransactionType
from shared.workload.zipf import Ranking, seeded_ranking
from shared.world import customers
from shared.world.customers import FIRST_ID
from shared.world.lcg import draw
from shared.world.scale import World
from worker.compiled import helper
from worker.emulators.lineage import columns

Integers = NDArray[np.int64]

_BIT = {dimension: 1 << place for place, dimension in enumerate(ENTITY_OF)}
LOOKUP_SECURITY = _BIT["security"]
TICKER_SECURITY = _BIT["ticker_security"]
_ORDER_SECURITY = _BIT["order_security"]
_CUSTOMER = _BIT["customer"]
_ACCOUNT = _BIT["account"]
_ACCOUNT_OWNER = _BIT["account_owner"]
_ACCOUNT_BROKER = _BIT["account_broker"]
# The dimensions that the picks below can aim at a hot set of each kind.
_AIMED_AT: dict[Entity | None, set[str]] = {
    "securities": {"security", "order_security", "ticker_security"},
    "accounts": {"account", "customer"},
    "brokers": {"account_broker"},
}
_ORDER_CARD = DECK_TYPES.index(TransactionType.TRADE_ORDER)
_STATUS_CARD = DECK_TYPES.index(TransactionType.TRADE_STATUS)
_MOST_TRIES = 10_000  # A hot set may leave next to nothing cold.
_FRACTIONS = 2**53


class Selector(NamedTuple):
    aimed: int  # The bits of the dimensions that favour the hot set.
    ranked: int  # The bits of those that follow Zipf's law.
    recent_orders: int  # Trade-Status favours the accounts of so many of the latest orders.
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


def selector_for(world: World, plan: ProfilePlan) -> Selector:
    """Raises ValueError for a profile that asks for what the picks below can't do."""
    bits = sum(_BIT[dimension] for dimension in plan.dimensions)
    aimed = ranked = recent_orders = 0
    served: set[str]
    match plan.skew:
        case Skew.NONE:
            served = set()
        case Skew.HOT_SET | Skew.BURSTS:
            served, aimed = _AIMED_AT.get(plan.hot_entity, set()), bits
        case Skew.RECENT:
            served, recent_orders = {"status_account"}, plan.hotspot.size
        case Skew.ZIPF:
            served, ranked = {"security", "ticker_security", "customer", "account_owner"}, bits
        case _:
            assert_never(plan.skew)
    if unserved := [dimension for dimension in plan.dimensions if dimension not in served]:
        raise ValueError(f"The selector can't skew {', '.join(unserved)} as {plan.name} asks.")
    hot_securities = plan.hot_set if plan.hot_entity == "securities" else ()
    hot_accounts = plan.hot_set if plan.hot_entity == "accounts" else ()
    traders = [
        customers.traders_of(world.seed, security, world.securities, world.customers)
        for security in hot_securities
    ]
    return Selector(
        aimed=aimed,
        ranked=ranked,
        recent_orders=recent_orders,
        share=float(plan.hot_share(world)),
        theta=float(plan.hotspot.theta),
        seed=world.seed,
        load_units=world.load_units,
        securities=world.securities,
        hot=np.array(plan.hot_set, np.int64),
        hot_owners=np.fromiter(map(customers.owner_of, hot_accounts), np.int64),
        traders=np.fromiter(chain.from_iterable(traders), np.int64),
        trader_starts=np.fromiter(accumulate(map(len, traders), initial=0), np.int64),
        customer_ranking=seeded_ranking(world.customers, plan.lineage_seed),
        security_ranking=seeded_ranking(world.securities, plan.lineage_seed),
    )


def picks_in(rows: Integers, dimension: str) -> Integers:
    """The entities that these drawn rows picked in a dimension."""
    cards = rows[:, columns.CARD]
    # These two are plain arithmetic, which works on an array as on a number.
    owner_of = cast(Callable[[Integers], Integers], customers.owner_of)
    broker_of = cast(Callable[[Integers], Integers], customers.broker_of)
    match dimension:
        case "security":
            return _used(rows[cards != _ORDER_CARD, columns.SECURITY])
        case "order_security":
            return _used(rows[cards == _ORDER_CARD, columns.SECURITY])
        case "customer":
            return _used(rows[:, columns.CUSTOMER])
        case "account":
            return _used(rows[:, columns.ACCOUNT])
        case "account_owner":
            return owner_of(_used(rows[:, columns.ACCOUNT]))
        case "account_broker":
            return broker_of(_used(rows[:, columns.ACCOUNT]))
        case "status_account":
            return _used(rows[cards == _STATUS_CARD, columns.ACCOUNT])
    raise ValueError(f"No column of a drawn row holds {dimension}.")


def _used(values: Integers) -> Integers:
    used: Integers = values[values != columns.NONE]
    return used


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
def pick_security(state: int, selector: Selector, dimension: int) -> tuple[int, int]:
    if selector.ranked & dimension:
        return _by_zipf(state, selector.security_ranking, selector.theta)
    aimed = selector.aimed & dimension
    state, hot = chance(state, selector.share)
    if aimed and hot:
        return _one_of(state, selector.hot)
    for _ in range(_MOST_TRIES):
        state, security = draw(state, 0, selector.securities - 1)
        if not (aimed and _holds_sorted(selector.hot, security)):
            break
    return state, security


@helper
def _usual_customer(state: int, selector: Selector, dimension: int) -> tuple[int, int]:
    if selector.ranked & dimension:
        state, index = _by_zipf(state, selector.customer_ranking, selector.theta)
        return state, FIRST_ID + index
    return customers.pick_customer(state, selector.load_units)


@helper
def pick_customer(state: int, selector: Selector) -> tuple[int, int]:
    aimed = selector.aimed & _CUSTOMER
    state, hot = chance(state, selector.share)
    if aimed and hot:
        state, account = _one_of(state, selector.hot)
        return state, customers.owner_of(account)
    for _ in range(_MOST_TRIES):
        state, customer = _usual_customer(state, selector, _CUSTOMER)
        if not (aimed and _holds_sorted(selector.hot_owners, customer)):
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
    aimed = selector.aimed & (_ACCOUNT | _ACCOUNT_BROKER)
    state, hot = chance(state, selector.share)
    if aimed and hot:
        state, member = _one_of(state, selector.hot)
        return (state, member) if aimed == _ACCOUNT else _account_of_broker(state, member)
    for _ in range(_MOST_TRIES):
        state, customer = _usual_customer(state, selector, _ACCOUNT_OWNER)
        state, account = customers.pick_account_of(state, customer)
        member = account if aimed == _ACCOUNT else customers.broker_of(account)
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
    aimed = selector.aimed & _ORDER_SECURITY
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
    filled = min(len(brokers), len(selector.hot)) if selector.aimed & _ACCOUNT_BROKER and hot else 0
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
