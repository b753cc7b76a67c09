"""A workload profile as it was declared, and the picks that were observed."""

from attrs import frozen
from msgspec import UNSET, UnsetType

from coordinator.evidence.values import Count
from shared.workload.deck import Share


@frozen
class TopPick:
    entity: str
    picks: Count
    share: float


@frozen
class HotShare:
    when: str
    picks: Count
    hot_picks: Count
    share: float | None
    declared: float | None


@frozen
class RankShare:
    first_rank: Count
    last_rank: Count
    picks: Count
    share: float | None
    declared: float


@frozen(kw_only=True)
class DimensionPicks:
    entity: str
    population: Count
    picks: Count
    top: list[TopPick]
    top_undercount: Count  # How much too low a count in `top` may be.
    hot: list[HotShare] | UnsetType = UNSET
    ranks: list[RankShare] | UnsetType = UNSET


@frozen
class ObservedPicks:
    tokens: Count
    mix: list[Share]
    inputs: list[Share]
    dimensions: dict[str, DimensionPicks]


@frozen(kw_only=True)
class DeclaredProfile:
    name: str
    dimensions: list[str]
    hot_set_size: Count
    hot_set: list[str]
    skew: dict[str, float]
    lineage_seed: int
    notes: list[str]


@frozen(kw_only=True)
class ObservedProfile(DeclaredProfile):
    observed: ObservedPicks
