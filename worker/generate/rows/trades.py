"""The rows that trading leaves, one broker at a time."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from shared.world import lcg, names
from shared.world.calendar import DAY_MS
from shared.world.customers import (
    ACCOUNTS_PER_UNIT,
    BROKERS_PER_UNIT,
    CUSTOMERS_PER_BROKER,
    CUSTOMERS_PER_UNIT,
    FIRST_ID,
    MOST_BASKET_SIZE,
    account_count,
    accounts_of,
    first_customer_of,
    rank_of,
    rank_weight,
)
from shared.world.money import SETTLEMENT_DAYS
from shared.world.reference import CASH_SETTLEMENT, MARGIN_SETTLEMENT
from shared.world.scale import World
from shared.world.sizing import RESERVE_BELOW_DAYS
from shared.world.trades import QUANTITIES, TRADE_TYPES
from worker.generate.cells import Integers, Rows, Texts, code, from_columns, from_rows, joined
from worker.generate.rows import simulation
from worker.generate.rows.bulk import symbols_of
from worker.generate.rows.customers import tax_rates_of
from worker.generate.rows.simulation import Records

_COHORT = 10  # Customers whose whole history is simulated, and held in memory, at once.
_BATCH = 2048  # Orders that are turned into rows at once, while they are in the cache.
_TYPE_CODES = np.array([code(kind.id) for kind in TRADE_TYPES])
_WAITS = np.array([not kind.is_market for kind in TRADE_TYPES])
_STATUSES = np.array([code("CMPT"), code("PNDG"), code("SBMT")])  # In the order of the key.
_CASH_TYPES = Texts([CASH_SETTLEMENT, MARGIN_SETTLEMENT])
_CASH_NAME_PREFIXES = [
    f"{kind.name} {quantity} shares of " for kind in TRADE_TYPES for quantity in QUANTITIES
]
_QUANTITY_POSITIONS = np.searchsorted(QUANTITIES, np.arange(max(QUANTITIES) + 1))
_security_name = lru_cache(8192)(names.security_name)


@lru_cache(1)
def _first_trades(world: World, load_unit: int) -> list[int]:
    """The index of each customer's first trade, and that of the next load unit's.

    Every account gets one trade, and the rest go by weight. No count is left to chance, so each
    cohort knows its ids, and a run knows how many trades an account has at least.
    """
    first = FIRST_ID + load_unit * CUSTOMERS_PER_UNIT
    ids = range(first, first + CUSTOMERS_PER_UNIT)
    accounts = np.cumsum([0, *map(account_count, ids)])
    weights = np.cumsum([0, *(rank_weight(rank_of(customer)) for customer in ids)])
    shared_out = (world.trades_per_unit - ACCOUNTS_PER_UNIT) * weights // weights[-1]
    return list(map(int, load_unit * world.trades_per_unit + accounts + shared_out))


def trade_rows(world: World, brokers: range) -> Iterator[Rows]:
    for broker in brokers:
        broker_id = FIRST_ID + broker
        first_trades = _first_trades(world, broker // BROKERS_PER_UNIT)
        trades = commission = 0
        for offset in range(0, CUSTOMERS_PER_BROKER, _COHORT):
            cohort = _Cohort(world, first_customer_of(broker_id) + offset, first_trades)
            trades += len(cohort.orders)
            commission += int(cohort.orders["commission"].sum())
            yield from cohort.rows()
        name = names.broker_name(world.seed, broker_id)
        yield from_rows("broker", [(broker_id, "ACTV", name, trades, commission)])


class _Cohort:
    def __init__(self, world: World, first_customer: int, first_trades: list[int]) -> None:
        self.seed = world.seed
        offset = (first_customer - FIRST_ID) % CUSTOMERS_PER_UNIT
        accounts, quotas, executors = [], [], []
        for place, customer in enumerate(range(first_customer, first_customer + _COHORT), offset):
            owned, trades = accounts_of(customer), first_trades[place + 1] - first_trades[place]
            tax_rate = sum(bracket.rate for bracket in tax_rates_of(world.seed, customer))
            accounts += [(account, tax_rate, 0, 0, 0) for account in owned]
            quotas += [(trades + position) // len(owned) for position in range(len(owned))]
            executors += [names.executor_name(world.seed, customer)] * len(owned)
        self.executors = Texts(executors)
        self.accounts: Records = np.array(accounts, simulation.ACCOUNT)
        self.pairs: Records = np.zeros(len(accounts) * MOST_BASKET_SIZE, simulation.PAIR)
        self.orders: Records = np.empty(sum(quotas), simulation.ORDER)
        self.changes = self._simulate(world, first_trades[offset], quotas)
        self.symbols = symbols_of(self.pairs["security"], world.securities)
        self.pair_accounts = np.repeat(self.accounts["id"], MOST_BASKET_SIZE)

    def _simulate(self, world: World, first_trade: int, quotas: list[int]) -> Integers:
        books = self.accounts, self.pairs, self.orders
        simulation.open_accounts(world.seed, world.securities, self.accounts, self.pairs)
        state = lcg.stream(world.seed, lcg.ORDERS, int(self.accounts["id"][0]))
        turns = np.repeat(np.arange(len(quotas)), quotas)
        simulation.place_orders(state, first_trade, world.trading_ms, turns, *books)
        # Stable, so that orders which complete in the same millisecond fill in the order of ids.
        sequence = np.argsort(self.orders["completed_ms"], kind="stable")
        reserve = max(QUANTITIES) if world.trade_days < RESERVE_BELOW_DAYS else 0
        # A lot is opened once and used up once, and a sell leaves at most one partly sold.
        changes = np.empty(2 * len(self.orders), np.int64)
        return np.sort(changes[: simulation.fill_orders(sequence, reserve, *books, changes)])

    def rows(self) -> Iterator[Rows]:
        for first in range(0, len(self.orders), _BATCH):
            orders = self.orders[first : first + _BATCH]
            yield self._trades(orders)
            yield _history(orders)
            yield _settlements(orders)
            yield self._cash_transactions(orders)
            yield self._holdings(orders)
        lots, trades, before, after = simulation.unpack_changes(self.changes)
        ids = self.orders["id"].copy()
        yield from_columns(
            "holding_history",
            hh_h_t_id=ids[lots],
            hh_t_id=ids[trades],
            hh_before_qty=before,
            hh_after_qty=after,
        )
        held = np.flatnonzero(self.pairs["shares"])
        yield from_columns(
            "holding_summary",
            hs_ca_id=self.pair_accounts[held],
            hs_s_symb=self.symbols[held],
            hs_qty=self.pairs["shares"][held],
        )

    def _trades(self, orders: Records) -> Rows:
        pairs = orders["pair"].copy()
        return from_columns(
            "trade",
            self.executors,
            t_id=orders["id"],
            t_dts=orders["completed_ms"],
            t_st_id=code("CMPT"),
            t_tt_id=_TYPE_CODES[orders["type"]],
            t_is_cash=1 - orders["margin"],
            t_s_symb=self.symbols[pairs],
            t_qty=orders["quantity"],
            t_bid_price=orders["bid"],
            t_ca_id=self.pair_accounts[pairs],
            t_exec_name=1 + pairs // MOST_BASKET_SIZE,
            t_trade_price=orders["price"],
            t_chrg=orders["charge"],
            t_comm=orders["commission"],
            t_tax=orders["tax"],
            t_lifo=orders["lifo"],
        )

    @cached_property
    def _cash_names(self) -> tuple[Texts, Integers]:
        """The texts that make up ct_name, and the number of each pair's security among them."""
        securities, positions = np.unique(self.pairs["security"], return_inverse=True)
        security_names = [_security_name(self.seed, security) for security in securities.tolist()]
        return Texts(_CASH_NAME_PREFIXES + security_names), 1 + len(_CASH_NAME_PREFIXES) + positions

    def _cash_transactions(self, orders: Records) -> Rows:
        texts, pair_names = self._cash_names
        prefixes = 1 + orders["type"] * len(QUANTITIES) + _QUANTITY_POSITIONS[orders["quantity"]]
        return from_columns(
            "cash_transaction",
            texts,
            ct_t_id=orders["id"],
            ct_dts=orders["completed_ms"],
            ct_amt=orders["amount"],
            ct_name=joined(prefixes, pair_names[orders["pair"]]),
        ).where(orders["margin"] == 0)

    def _holdings(self, orders: Records) -> Rows:
        lots = np.flatnonzero(orders["unsold"])
        pairs = orders["pair"][lots]
        return from_columns(
            "holding",
            h_t_id=orders["id"][lots],
            h_ca_id=self.pair_accounts[pairs],
            h_s_symb=self.symbols[pairs],
            h_dts=orders["completed_ms"][lots],
            h_price=orders["price"][lots],
            h_qty=orders["unsold"][lots],
        )


def _history(orders: Records) -> Rows:
    reached = np.ones((len(orders), len(_STATUSES)), bool)
    reached[:, 1] = _WAITS[orders["type"]]
    return from_columns(
        "trade_history",
        th_t_id=orders["id"][:, None],
        th_dts=np.stack([orders["completed_ms"], orders["placed_ms"], orders["submitted_ms"]], 1),
        th_st_id=_STATUSES,
    ).where(reached)


def _settlements(orders: Records) -> Rows:
    return from_columns(
        "settlement",
        _CASH_TYPES,
        se_t_id=orders["id"],
        se_cash_type=1 + orders["margin"],
        se_cash_due_date=orders["completed_ms"] // DAY_MS + SETTLEMENT_DAYS,
        se_amt=orders["amount"],
    )
