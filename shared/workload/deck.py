"""The one global deck: which family a token belongs to, and how far a run's shares may stray."""

from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from shared.workload.families import Family

WEIGHTS = {
    Family.TRADE_STATUS: 190,
    Family.MARKET_WATCH: 180,
    Family.SECURITY_DETAIL: 140,
    Family.CUSTOMER_POSITION: 130,
    Family.TRADE_ORDER: 101,
    Family.TRADE_LOOKUP: 80,
    Family.BROKER_VOLUME: 49,
    Family.TRADE_UPDATE: 20,
}
DECK_FAMILIES = tuple(WEIGHTS)  # A card is an index into this.
DECK_SIZE = sum(WEIGHTS.values())
MIX_TOLERANCE = 0.005  # Of the target, either way.
STANDARD_ERRORS = 4
_FEW_EXPECTED, _SPARE_COUNT = 10, 2

_CARDS = np.repeat(np.arange(len(WEIGHTS), dtype=np.int64), list(WEIGHTS.values()))


class Target(NamedTuple):
    """The share of a family's requests that have some input, and its range in a long run."""

    share: float
    tolerance: float


INPUT_TARGETS: dict[Family, dict[str, Target]] = {
    Family.CUSTOMER_POSITION: {"by_tax_id": Target(0.5, 0.02), "with_history": Target(0.5, 0.02)},
    Family.MARKET_WATCH: {
        "watch_list": Target(0.6, 0.03),
        "holdings": Target(0.35, 0.02),
        "industry": Target(0.05, 0.005),
    },
    Family.SECURITY_DETAIL: {"large_object": Target(0.01, 0.001)},
    Family.TRADE_LOOKUP: {
        "frame_1": Target(0.3, 0.015),
        "frame_2": Target(0.3, 0.015),
        "frame_3": Target(0.3, 0.015),
        "frame_4": Target(0.1, 0.005),
    },
    Family.TRADE_UPDATE: {
        "frame_1": Target(0.33, 0.02),
        "frame_2": Target(0.33, 0.02),
        "frame_3": Target(0.34, 0.02),
    },
    Family.TRADE_ORDER: {
        "other_executor": Target(0.1, 0.005),
        "by_company_name": Target(0.4, 0.02),
        "margin": Target(0.08, 0.005),
        "rollback": Target(1 / 101, 0.0005),
        "lifo": Target(0.35, 0.02),
        "quantity_100": Target(0.25, 0.01),
        "quantity_200": Target(0.25, 0.01),
        "quantity_400": Target(0.25, 0.01),
        "quantity_800": Target(0.25, 0.01),
        "market_buy": Target(0.3, 0.003),
        "market_sell": Target(0.3, 0.003),
        "limit_buy": Target(0.2, 0.002),
        "limit_sell": Target(0.1, 0.001),
        "stop_loss": Target(0.1, 0.001),
    },
}


def shuffled_pass(number: int, lineage_seed: int) -> NDArray[np.int64]:
    """The cards of tokens number * DECK_SIZE and up."""
    # numpy keeps a bit generator's raw stream the same in every release, but not its shuffle.
    keys = np.random.PCG64([lineage_seed % 2**64, number]).random_raw(DECK_SIZE)
    return _CARDS[np.argsort(keys, kind="stable")]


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


def judge_mix(counts: Mapping[str, int] | Mapping[Family, int]) -> list[Share]:
    """The eight families against their weights. Families outside the deck are left out."""
    draws = sum(counts.get(family, 0) for family in WEIGHTS)
    targets = {family: weight / DECK_SIZE for family, weight in WEIGHTS.items()}
    return [
        judge_share(family.value, counts.get(family, 0), draws, target, target * MIX_TOLERANCE)
        for family, target in targets.items()
    ]


def judge_inputs(families: Mapping[str, int], inputs: Mapping[str, int]) -> list[Share]:
    """Inputs, counted under names such as "trade_order.margin", against their family's count."""
    return [
        judge_share(
            f"{family}.{name}", inputs.get(f"{family}.{name}", 0), families.get(family, 0), *target
        )
        for family, targets in INPUT_TARGETS.items()
        for name, target in targets.items()
    ]
