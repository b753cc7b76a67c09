"""A token's request depends on the world, the profile and the mix, and on no worker or lease."""

from collections.abc import Callable, Iterable

import numpy as np

from shared.workload.deck import Mix, shuffled_pass
from shared.workload.observed import Observed
from shared.workload.profiles import ProfilePlan, Skew
from shared.workload.transaction_types import Declaration, TransactionType
from shared.world import lcg, securities
from shared.world.scale import World
from worker.emulators.lineage.builder import Builder, Request, Row
from worker.emulators.lineage.columns import CARD, FLAGS, NONE, WIDTH
from worker.emulators.lineage.draw_inputs import (
    MOST_BROKERS,
    Ranges,
    Seeds,
    draw_pass,
    draw_ticker,
)
from worker.emulators.lineage.observer import Observer
from worker.emulators.lineage.query_inputs import (
    FIRST_CARD,
    Values,
    draw_queries,
    picks_of,
    values_builder,
)
from worker.emulators.lineage.selector import Integers, selector_for
from worker.transactions.requests import MaintenanceRequest


class Lineage:
    """One thread's source of requests. Building it compiles the kernels, ahead of any window."""

    def __init__(
        self, world: World, plan: ProfilePlan, mix: Mix, types: Iterable[Declaration] = ()
    ) -> None:
        self._world = world
        self._plan = plan
        self._mix = mix
        self._deck_size = mix.deck_size
        self._orders_in_a_pass = mix.weight(TransactionType.TRADE_ORDER)
        self._has_bursts = plan.skew is Skew.BURSTS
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
        selector = selector_for(world, plan)
        calm = selector._replace(aimed=0) if self._has_bursts else selector
        self._selectors = (calm, selector)  # Outside bursts, and in them.
        self._builder = Builder(world)
        queries = {each.name: each.query for each in types if each.query}
        # Those with sessions of their own have a card too, which no deck holds.
        names = dict.fromkeys((*mix.queries, *queries))
        self._cards = {name: card for card, name in enumerate(names, FIRST_CARD)}
        self._picks = np.array([picks_of(queries[name]) for name in names], np.int64)
        self._by_card: list[tuple[str, Callable[[Row, Integers, int], Request | Values]]] = [
            *self._builder.by_card,
            *((name, values_builder(queries[name], self._builder.symbol)) for name in names),
        ]
        self._observer = Observer(plan, selector, mix.queries)

        self._ordered = np.zeros(selector.recent_orders + self._orders_in_a_pass, np.int64)
        self._lists = np.zeros((self._deck_size, MOST_BROKERS), np.int64)
        self._numbers = np.zeros((self._deck_size, WIDTH), np.int64)
        self._consumed: list[int] = []  # Places in the drawn pass that are still to be counted.
        self._draw_pass(0, in_burst=False)
        draw_ticker(self._seeds.ticker, 0, selector)

    def request(self, token: int, elapsed_s: float) -> tuple[str, Request | Values]:
        """Consumes a token. Only a profile with bursts depends on the time."""
        in_burst = self._has_bursts and self._plan.in_burst(elapsed_s)
        place = token - self._first_token
        if not 0 <= place < self._deck_size or in_burst != self._in_burst:
            number, place = divmod(token, self._deck_size)
            self._draw_pass(number, in_burst)
        self._consumed.append(place)
        row = self._rows[place]
        kind, build = self._by_card[row[CARD]]
        return kind, build(row, self._lists, place)

    def query_values(self, name: str, seed: int, number: int, elapsed_s: float) -> Request | Values:
        """For a query with sessions of its own, which takes no token."""
        rows, card = np.full((1, WIDTH), NONE, np.int64), self._cards[name]
        rows[0, CARD] = card
        selector = self._selectors[self._plan.in_burst(elapsed_s)]
        draw_queries(seed, number, selector, self._ranges, rows, self._picks)
        return self._by_card[card][1](rows[0].tolist(), self._lists, 0)

    def maintenance(self, step: int) -> MaintenanceRequest:
        return self._builder.maintenance(self._seeds.maintenance, step)

    def ticker_security(self, draw: int, elapsed_s: float) -> int:
        """The security of a filler entry. `draw` is any number that differs between entries."""
        in_burst = self._plan.in_burst(elapsed_s)
        security = draw_ticker(self._seeds.ticker, draw % 2**63, self._selectors[in_burst])
        self._observer.note_ticker(security, in_burst)
        return security

    def symbol(self, security: int) -> str:
        return self._builder.symbol(security)

    def security_of(self, symbol: str) -> int | None:
        """The symbol's security, or None if it cannot be one of this world's."""
        security = securities.security_of(symbol, self._world.securities)
        return security if 0 <= security < self._world.securities else None

    def observed(self) -> Observed:
        self._hand_over_consumed()
        return self._observer.observed()

    def _draw_pass(self, number: int, in_burst: bool) -> None:
        self._hand_over_consumed()
        numbers = self._numbers
        numbers[:] = NONE
        numbers[:, FLAGS] = 0
        numbers[:, CARD] = shuffled_pass(self._mix, number, self._plan.lineage_seed)
        draw_pass(
            number,
            self._seeds,
            self._selectors[in_burst],
            self._ranges,
            numbers,
            self._lists,
            self._ordered,
            self._orders_in_a_pass,
        )
        self._first_token: int = number * self._deck_size
        if self._cards:
            seed, selector = self._seeds.tokens, self._selectors[in_burst]
            draw_queries(seed, self._first_token, selector, self._ranges, numbers, self._picks)
        self._rows: list[Row] = numbers.tolist()
        self._in_burst: bool = in_burst

    def _hand_over_consumed(self) -> None:
        if self._consumed:
            self._observer.note_rows(self._numbers[self._consumed], self._in_burst)
            self._consumed.clear()
