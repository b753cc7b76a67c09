"""The deck: which transaction type a token belongs to, and how far a run's shares may stray."""

from collections.abc import Iterable, Mapping
from math import ceil, gcd, sqrt
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, get_args

from attrs import evolve, frozen

from shared.workload.transaction_types import STANDARD_TYPES, Declaration, TransactionType

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# The types that customers send. mypy finds every match that lacks a case for one of them.
DeckType = Literal[
    TransactionType.TRADE_STATUS,
    TransactionType.MARKET_WATCH,
    TransactionType.SECURITY_DETAIL,
    TransactionType.CUSTOMER_POSITION,
    TransactionType.TRADE_ORDER,
    TransactionType.TRADE_LOOKUP,
    TransactionType.BROKER_VOLUME,
    TransactionType.TRADE_UPDATE,
]
DECK_TYPES: tuple[DeckType, ...] = get_args(DeckType)  # A card is an index into `Mix.kinds`.
_WRITING = frozenset(each.name for each in STANDARD_TYPES if each.writes)
_BACKGROUND = (TransactionType.DATA_MAINTENANCE, TransactionType.TRADE_CLEANUP)
MIX_TOLERANCE = 0.005  # Of the target, either way.
STANDARD_ERRORS = 4
_FEW_EXPECTED, _SPARE_COUNT = 10, 2


@frozen
class Mix:
    """How many cards of each type one pass through the deck holds."""

    weights: dict[str, int]  # Of the customers' types, and of the user's queries.

    @classmethod
    def of(cls, types: Iterable[Declaration]) -> Self:
        weights = {each.name: each.weight for each in types if each.weight}
        return cls({kind.value: 0 for kind in DECK_TYPES} | weights)

    @property
    def queries(self) -> tuple[str, ...]:
        return tuple(sorted(self.weights.keys() - DECK_TYPES))

    @property
    def kinds(self) -> tuple[str, ...]:
        return (*(kind.value for kind in DECK_TYPES), *self.queries)

    def declarations(self) -> tuple[Declaration, ...]:
        """All built-in types of transaction, with this mix's weights."""
        return tuple(
            x if x.weight is None else evolve(x, weight=self.weight(x.name)) for x in STANDARD_TYPES
        )

    @property
    def deck_size(self) -> int:
        return sum(self.weights.values())

    def weight(self, kind: str) -> int:
        return self.weights.get(kind, 0)

    @property
    def writes(self) -> bool:
        """Whether it writes to tipoc's tables."""
        return any(weight and kind in _WRITING for kind, weight in self.weights.items())

    @property
    def has_built_in(self) -> bool:
        return any(map(self.weight, DECK_TYPES))

    @property
    def order_share(self) -> float:
        return self.weight(TransactionType.TRADE_ORDER) / (self.deck_size or 1)

    def gives(self, name: str) -> bool:
        """Whether a window of this mix has such transactions. The market's follow from orders."""
        if name in (TransactionType.TRADE_RESULT, TransactionType.MARKET_FEED):
            return bool(self.weight(TransactionType.TRADE_ORDER))
        return self.writes if name in _BACKGROUND else bool(self.weight(name))

    def scaled(self) -> "Mix":
        """The deck to deal: the same shares, in no fewer cards than the standard one has.

        Inputs are drawn and tokens leased a pass at a time, so a tiny deck would starve workers.
        """
        if not self.deck_size:
            return self
        common = gcd(*self.weights.values())
        copies = ceil(STANDARD_MIX.deck_size * common / self.deck_size)
        return Mix({kind: weight // common * copies for kind, weight in self.weights.items()})


STANDARD_MIX = Mix.of(STANDARD_TYPES)
READ_ONLY_MIX = Mix.of(evolve(x, weight=0) if x.writes else x for x in STANDARD_TYPES)


class InputTarget(NamedTuple):
    """The share of a type's requests that have some input, and its range in a long run."""

    share: float
    tolerance: float


INPUT_TARGETS: dict[TransactionType, dict[str, InputTarget]] = {
    TransactionType.CUSTOMER_POSITION: {
        "by_tax_id": InputTarget(0.5, 0.02),
        "with_history": InputTarget(0.5, 0.02),
    },
    TransactionType.MARKET_WATCH: {
        "watch_list": InputTarget(0.6, 0.03),
        "holdings": InputTarget(0.35, 0.02),
        "industry": InputTarget(0.05, 0.005),
    },
    TransactionType.SECURITY_DETAIL: {"large_object": InputTarget(0.01, 0.001)},
    TransactionType.TRADE_LOOKUP: {
        "frame_1": InputTarget(0.3, 0.015),
        "frame_2": InputTarget(0.3, 0.015),
        "frame_3": InputTarget(0.3, 0.015),
        "frame_4": InputTarget(0.1, 0.005),
    },
    TransactionType.TRADE_UPDATE: {
        "frame_1": InputTarget(0.33, 0.02),
        "frame_2": InputTarget(0.33, 0.02),
        "frame_3": InputTarget(0.34, 0.02),
    },
    TransactionType.TRADE_ORDER: {
        "other_executor": InputTarget(0.1, 0.005),
        "by_company_name": InputTarget(0.4, 0.02),
        "margin": InputTarget(0.08, 0.005),
        "rollback": InputTarget(1 / 101, 0.0005),
        "lifo": InputTarget(0.35, 0.02),
        "quantity_100": InputTarget(0.25, 0.01),
        "quantity_200": InputTarget(0.25, 0.01),
        "quantity_400": InputTarget(0.25, 0.01),
        "quantity_800": InputTarget(0.25, 0.01),
        "market_buy": InputTarget(0.3, 0.003),
        "market_sell": InputTarget(0.3, 0.003),
        "limit_buy": InputTarget(0.2, 0.002),
        "limit_sell": InputTarget(0.1, 0.001),
        "stop_loss": InputTarget(0.1, 0.001),
    },
}


def shuffled_pass(mix: Mix, number: int, lineage_seed: int) -> "NDArray[np.int64]":
    """The cards of tokens number * deck_size and up."""
    import numpy as np  # Slow to import, and reading a scenario needs only the mix.

    weights = [*map(mix.weight, mix.kinds)]
    cards = np.repeat(np.arange(len(weights), dtype=np.int64), weights)
    # numpy keeps a bit generator's raw stream the same in every release, but not its shuffle.
    keys = np.random.PCG64([lineage_seed % 2**64, number]).random_raw(len(cards))
    return cards[np.argsort(keys, kind="stable")]


@frozen
class Share:
    """A count held against its target. With no draws there is no share, and nothing to fault."""

    name: str
    count: int
    draws: int
    observed: float | None
    target: float
    low: float
    high: float
    passed: bool

    def __str__(self) -> str:
        return (
            f"{self.name} is {self.observed or 0:.2%} of {self.draws:,} draws; "
            f"its target of {self.target:.2%} allows {self.low:.2%} to {self.high:.2%}"
        )


def judge_share(name: str, count: int, draws: int, target: float, tolerance: float) -> Share:
    """The rule for short runs: the long-run range or four standard errors, whichever is wider."""
    if draws == 0:
        return Share(name, count, draws, None, target, 0.0, 1.0, passed=count == 0)
    reach = max(tolerance, STANDARD_ERRORS * sqrt(target * (1 - target) / draws))
    if 0 < target * draws < _FEW_EXPECTED:
        # So small a count has a long upper tail, which would fail sound runs of a few seconds.
        reach += _SPARE_COUNT / draws
    low, high = max(0.0, target - reach), min(1.0, target + reach)
    observed = count / draws
    return Share(name, count, draws, observed, target, low, high, low <= observed <= high)


def judge_mix(mix: Mix, counts: Mapping[str, int]) -> list[Share]:
    """The customers' types against their weights. The market's types are left out."""
    draws = sum(counts.get(kind, 0) for kind in mix.kinds)
    targets = {kind: mix.weight(kind) / (mix.deck_size or 1) for kind in mix.kinds}
    return [
        judge_share(kind, counts.get(kind, 0), draws, target, target * MIX_TOLERANCE)
        for kind, target in targets.items()
    ]


def judge_inputs(by_type: Mapping[str, int], inputs: Mapping[str, int]) -> list[Share]:
    """Inputs, counted under names such as "trade_order.margin", against their type's count."""
    return [
        judge_share(
            f"{kind}.{name}", inputs.get(f"{kind}.{name}", 0), by_type.get(kind, 0), *target
        )
        for kind, targets in INPUT_TARGETS.items()
        for name, target in targets.items()
    ]
