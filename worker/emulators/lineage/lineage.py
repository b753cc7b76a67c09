"""A token's request depends on the world, the plan and the token, and on no worker or lease."""

from itertools import accumulate, chain

import numpy as np

from shared.scenario.model import ProfileName
from shared.workload.deck import DECK_SIZE, shuffled_pass
from shared.workload.families import Family
from shared.workload.observed import Observed
from shared.workload.profiles import ProfilePlan
from shared.workload.zipf import seeded_ranking
from shared.world import lcg, securities
from shared.world.customers import owner_of, traders_of
from shared.world.scale import World
from worker.brokerage.requests import MaintenanceRequest
from worker.emulators.lineage import selector
from worker.emulators.lineage.builder import Builder, Request, Row
from worker.emulators.lineage.columns import CARD, FLAGS, NONE, WIDTH
from worker.emulators.lineage.dealing import (
    MOST_BROKERS,
    ORDERS_IN_A_PASS,
    Ranges,
    Seeds,
    deal,
    deal_ticker,
)
from worker.emulators.lineage.observer import Observer
from worker.emulators.lineage.selector import Selector

_AIMS: dict[ProfileName, int] = {
    "canonical": selector.NO_AIM,
    "hot-symbol": selector.SYMBOLS,
    "hot-account": selector.ACCOUNTS,
    "hot-broker": selector.BROKERS,
    "hot-trade-status": selector.RECENT_ORDERS,
    "market-burst": selector.ORDERS,
    "zipf-skew": selector.ZIPF,
}


def _selector_for(world: World, plan: ProfilePlan) -> Selector:
    hot_securities = plan.hot_set if plan.hot_entity == "securities" else ()
    hot_accounts = plan.hot_set if plan.hot_entity == "accounts" else ()
    traders = [
        traders_of(world.seed, security, world.securities, world.customers)
        for security in hot_securities
    ]
    return Selector(
        aim=_AIMS[plan.name],
        share=float(plan.hot_share(world)),
        theta=float(plan.hotspot.theta),
        seed=world.seed,
        load_units=world.load_units,
        securities=world.securities,
        hot=np.array(plan.hot_set, np.int64),
        hot_owners=np.fromiter(map(owner_of, hot_accounts), np.int64),
        traders=np.fromiter(chain.from_iterable(traders), np.int64),
        trader_starts=np.fromiter(accumulate(map(len, traders), initial=0), np.int64),
        customer_ranking=seeded_ranking(world.customers, plan.lineage_seed),
        security_ranking=seeded_ranking(world.securities, plan.lineage_seed),
    )


class Lineage:
    """For one thread. Building it compiles the kernels, so that no window pays for that."""

    def __init__(self, world: World, plan: ProfilePlan) -> None:
        self._world = world
        self._plan = plan
        self._has_bursts = plan.name == "market-burst"
        self._seeds = Seeds(
            *(lcg.stream(plan.lineage_seed, lcg.LINEAGE, use) for use in range(len(Seeds._fields)))
        )
        start_limits_ms = (
            world.by_account_start_limit_ms,
            world.by_symbol_start_limit_ms,
            world.lot_history_start_limit_ms,
        )
        self._ranges = Ranges(
            world.market_weeks, world.market_days, world.last_loaded_trade_id, start_limits_ms
        )
        aimed = _selector_for(world, plan)
        calm = aimed._replace(aim=selector.NO_AIM) if self._has_bursts else aimed
        self._selectors = (calm, aimed)  # Outside bursts, and in them.
        self._builder = Builder(world)
        self._by_card = self._builder.by_card
        self._observer = Observer(plan, aimed)

        remembered = plan.hotspot.size if plan.name == "hot-trade-status" else 0
        self._ordered = np.zeros(remembered + ORDERS_IN_A_PASS, np.int64)
        self._lists = np.zeros((DECK_SIZE, MOST_BROKERS), np.int64)
        self._numbers = np.zeros((DECK_SIZE, WIDTH), np.int64)
        self._consumed: list[int] = []  # Places in the dealt pass that are still to be counted.
        self._deal(0, in_burst=False)
        deal_ticker(self._seeds.ticker, 0, aimed)

    def request(self, token: int, elapsed_s: float) -> tuple[Family, Request]:
        """Consumes a token. Only the bursts of market-burst depend on the time."""
        in_burst = self._has_bursts and self._plan.in_burst(elapsed_s)
        place = token - self._first_token
        if not 0 <= place < DECK_SIZE or in_burst != self._in_burst:
            number, place = divmod(token, DECK_SIZE)
            self._deal(number, in_burst)
        self._consumed.append(place)
        row = self._rows[place]
        family, build = self._by_card[row[CARD]]
        return family, build(row, self._lists, place)

    def maintenance(self, step: int) -> MaintenanceRequest:
        return self._builder.maintenance(self._seeds.maintenance, step)

    def ticker_security(self, draw: int, elapsed_s: float) -> int:
        """The security of a filler entry. `draw` is any number that differs between entries."""
        in_burst = self._plan.in_burst(elapsed_s)
        security = deal_ticker(self._seeds.ticker, draw % 2**63, self._selectors[in_burst])
        self._observer.note_ticker(security, in_burst)
        return security

    def symbol(self, security: int) -> str:
        return self._builder.symbol(security)

    def security_of(self, symbol: str) -> int:
        return securities.security_of(symbol, self._world.securities)

    def observed(self) -> Observed:
        self._hand_over_consumed()
        return self._observer.observed()

    def _deal(self, number: int, in_burst: bool) -> None:
        self._hand_over_consumed()
        numbers = self._numbers
        numbers[:] = NONE
        numbers[:, FLAGS] = 0
        numbers[:, CARD] = shuffled_pass(number, self._plan.lineage_seed)
        chooser = self._selectors[in_burst]
        deal(number, self._seeds, chooser, self._ranges, numbers, self._lists, self._ordered)
        self._rows: list[Row] = numbers.tolist()
        self._first_token: int = number * DECK_SIZE
        self._in_burst: bool = in_burst

    def _hand_over_consumed(self) -> None:
        if self._consumed:
            self._observer.note_rows(self._numbers[self._consumed], self._in_burst)
            self._consumed.clear()
