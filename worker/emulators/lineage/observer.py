"""Counts what the consumed tokens selected, from the values themselves and in bounded memory."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, assert_never

import numpy as np
from attrs import evolve

from shared.workload.deck import DECK_TYPES, DeckType
from shared.workload.observed import Observed, Picks, keep_top
from shared.workload.profiles import ENTITY_OF, ProfilePlan, Skew
from shared.workload.transaction_types import TransactionType
from shared.workload.zipf import bucket_ends
from shared.world.customers import FIRST_ID
from shared.world.trades import QUANTITIES, TRADE_TYPES
from worker.emulators.lineage import columns
from worker.emulators.lineage.columns import AMOUNT, CARD, CHOICE, FLAGS, NONE, VARIANT
from worker.emulators.lineage.selector import Integers, Selector, picks_in

_COUNTERS = 1024
_BATCH = 4096  # Counting costs about the same for one row as for this many.


def _inputs(kind: DeckType, rows: Integers) -> dict[str, Any]:
    """For each input with a target, what is not zero in the rows that have it."""
    variant, flags = rows[:, VARIANT], rows[:, FLAGS]
    match kind:
        case TransactionType.CUSTOMER_POSITION:
            return {"by_tax_id": flags & columns.BY_TAX_ID, "with_history": rows[:, CHOICE] != NONE}
        case TransactionType.MARKET_WATCH:
            return {
                "watch_list": variant == columns.WATCH_LIST,
                "holdings": variant == columns.HOLDINGS,
                "industry": variant == columns.INDUSTRY,
            }
        case TransactionType.SECURITY_DETAIL:
            return {"large_object": flags & columns.LARGE_OBJECT}
        case TransactionType.TRADE_LOOKUP | TransactionType.TRADE_UPDATE:
            return {f"frame_{frame}": variant == frame for frame in np.unique(variant)}
        case TransactionType.TRADE_ORDER:
            return {
                "other_executor": rows[:, CHOICE],
                "by_company_name": flags & columns.BY_NAME,
                "margin": flags & columns.MARGIN,
                "rollback": flags & columns.ROLLBACK,
                "lifo": flags & columns.LIFO,
                **{f"quantity_{shares}": rows[:, AMOUNT] == shares for shares in QUANTITIES},
                **{
                    trade_type.name.lower().replace("-", "_"): variant == index
                    for index, trade_type in enumerate(TRADE_TYPES)
                },
            }
        case TransactionType.BROKER_VOLUME | TransactionType.TRADE_STATUS:
            return {}
        case _:
            assert_never(kind)


class _Dimension:
    """Finds the most picked entities as Misra and Gries do: exactly, up to _COUNTERS of them."""

    def __init__(self, name: str, plan: ProfilePlan, selector: Selector) -> None:
        of_customers = ENTITY_OF[name] == "customers"
        self._hot = selector.hot_owners if of_customers else selector.hot
        self._first_id = FIRST_ID if of_customers else 0
        self._ranking = selector.customer_ranking if of_customers else selector.security_ranking
        buckets = len(bucket_ends(self._ranking.entities)) if plan.skew is Skew.ZIPF else 0
        self._by_rank = np.zeros(buckets, np.int64)
        self._entities = self._counts = np.zeros(0, np.int64)
        self._totals = Picks()

    def count(self, values: Integers, in_burst: bool, hot: int | None = None) -> None:
        if hot is None:
            hot = int(np.isin(values, self._hot).sum())
        if len(self._by_rank):
            entities, _, first, inverse_stride = self._ranking
            ranks = (values - self._first_id - first) % entities * inverse_stride % entities + 1
            buckets = np.searchsorted(bucket_ends(entities), ranks)
            self._by_rank += np.bincount(buckets, minlength=len(self._by_rank))
        totals = self._totals
        self._totals = Picks(
            picks=totals.picks + len(values),
            hot=totals.hot + hot,
            burst_picks=totals.burst_picks + in_burst * len(values),
            burst_hot=totals.burst_hot + in_burst * hot,
            undercount=totals.undercount + self._keep_frequent(values),
        )

    def _keep_frequent(self, values: Integers) -> int:
        """Returns how many picks every counter gave up to make room."""
        entities, places = np.unique(np.concatenate((self._entities, values)), return_inverse=True)
        weights = np.concatenate((self._counts, np.ones_like(values)))
        counts = np.bincount(places, weights).astype(np.int64)
        given_up = int(np.sort(counts)[-_COUNTERS - 1]) if len(counts) > _COUNTERS else 0
        kept = counts > given_up
        self._entities, self._counts = entities[kept], counts[kept] - given_up
        return given_up

    def picks(self) -> Picks:
        top, left_out = keep_top(zip(self._entities.tolist(), self._counts.tolist(), strict=True))
        by_rank, undercount = tuple(self._by_rank.tolist()), self._totals.undercount + left_out
        return evolve(self._totals, by_rank=by_rank, top=top, undercount=undercount)


class Observer:
    def __init__(self, plan: ProfilePlan, selector: Selector, queries: Sequence[str] = ()) -> None:
        self._queries = queries
        self._by_type: Counter[str] = Counter()
        self._inputs: Counter[str] = Counter()
        self._dimensions = {name: _Dimension(name, plan, selector) for name in plan.watched}
        # What waits to be counted: outside bursts, and in them.
        self._rows: tuple[list[Integers], list[Integers]] = ([], [])
        self._ticks: tuple[list[int], list[int]] = ([], [])
        self._waiting = 0

    def note_rows(self, rows: Integers, in_burst: bool) -> None:
        self._rows[in_burst].append(rows)
        self._wait(len(rows))

    def note_ticker(self, security: int, in_burst: bool) -> None:
        if "ticker_security" in self._dimensions:
            self._ticks[in_burst].append(security)
            self._wait(1)

    def observed(self) -> Observed:
        self._count_waiting()
        dimensions = {name: dimension.picks() for name, dimension in self._dimensions.items()}
        return Observed(dict(self._by_type), dict(self._inputs), dimensions)

    def _wait(self, count: int) -> None:
        self._waiting += count
        if self._waiting >= _BATCH:
            self._count_waiting()

    def _count_waiting(self) -> None:
        for in_burst in (False, True):
            if rows := self._rows[in_burst]:
                self._count_rows(np.concatenate(rows), in_burst)
            if ticks := self._ticks[in_burst]:
                self._dimensions["ticker_security"].count(np.array(ticks, np.int64), in_burst)
        self._rows, self._ticks, self._waiting = ([], []), ([], []), 0

    def _count_rows(self, rows: Integers, in_burst: bool) -> None:
        for card, kind in enumerate(DECK_TYPES):
            own = rows[rows[:, CARD] == card]
            self._by_type[kind.value] += len(own)
            for name, present in _inputs(kind, own).items():
                self._inputs[f"{kind}.{name}"] += int(np.count_nonzero(present))
        for card, name in enumerate(self._queries, len(DECK_TYPES)):
            self._by_type[name] += int(np.count_nonzero(rows[:, CARD] == card))
        for name, dimension in self._dimensions.items():
            if name == "status_account":
                recent = int(np.count_nonzero(rows[:, FLAGS] & columns.RECENTLY_ORDERED))
                dimension.count(picks_in(rows, name), in_burst, hot=recent)
            elif name != "ticker_security":
                dimension.count(picks_in(rows, name), in_burst)
