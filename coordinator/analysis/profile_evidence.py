"""How a receipt shows what a profile aimed at, and what it hit."""

import attrs
from msgspec import UNSET

from coordinator.evidence.conditions import (
    DeclaredProfile,
    DimensionPicks,
    HotShare,
    ObservedPicks,
    ObservedProfile,
    RankShare,
    TopPick,
)
from shared.workload.deck import Mix, Share, judge_inputs, judge_mix
from shared.workload.observed import Observed, Picks
from shared.workload.profiles import ENTITY_OF, Entity, ProfilePlan, Skew, population, profile_notes
from shared.workload.zipf import bucket_ends, bucket_shares
from shared.world.scale import World
from shared.world.securities import symbol

TOP_SHOWN = 20


def declared_profile(plan: ProfilePlan, world: World) -> DeclaredProfile:
    entity = plan.hot_entity
    return DeclaredProfile(
        name=plan.name,
        dimensions=list(plan.dimensions),
        hot_set_size=plan.hotspot.size if entity else 0,
        hot_set=[_label(world, entity, member) for member in plan.hot_set] if entity else [],
        skew=_skew(plan),
        lineage_seed=plan.lineage_seed,
        notes=profile_notes(plan, world),
    )


def observed_profile(
    plan: ProfilePlan, world: World, mix: Mix, observed: Observed
) -> ObservedProfile:
    picks = ObservedPicks(
        tokens=sum(observed.by_type.values()),
        mix=judge_mix(mix, observed.by_type),
        inputs=_judge_inputs(plan, observed),
        dimensions={
            name: _dimension(plan, world, ENTITY_OF[name], observed.dimensions.get(name, Picks()))
            for name in plan.watched
        },
    )
    return ObservedProfile(**attrs.asdict(declared_profile(plan, world)), observed=picks)


def _judge_inputs(plan: ProfilePlan, observed: Observed) -> list[Share]:
    shares = judge_inputs(observed.by_type, observed.inputs)
    if plan.skew in (Skew.NONE, Skew.RECENT):
        return shares
    # Only some accounts admit another executor, so that share depends on which ones are hot.
    return [share for share in shares if share.name != "trade_order.other_executor"]


def _skew(plan: ProfilePlan) -> dict[str, float]:
    hotspot = plan.hotspot
    match plan.skew:
        case Skew.NONE:
            return {}
        case Skew.ZIPF:
            return {"theta": hotspot.theta}
        case Skew.BURSTS:
            times = {"burst_every_seconds": hotspot.burst_every, "burst_seconds": hotspot.burst_for}
            return {"share": hotspot.share, **times}
        case Skew.HOT_SET | Skew.RECENT:
            return {"share": hotspot.share}


def _dimension(plan: ProfilePlan, world: World, entity: Entity, picks: Picks) -> DimensionPicks:
    entities = population(world, entity)
    return DimensionPicks(
        entity=entity,
        population=entities,
        picks=picks.picks,
        top=[
            TopPick(_label(world, entity, member), count, count / picks.picks)
            for member, count in picks.top[:TOP_SHOWN]
        ],
        top_undercount=picks.undercount,
        hot=_hot_shares(plan, picks) if plan.hot_entity else UNSET,
        ranks=_ranks(picks, entities, plan.hotspot.theta) if plan.skew is Skew.ZIPF else UNSET,
    )


def _hot_shares(plan: ProfilePlan, picks: Picks) -> list[HotShare]:
    def share(when: str, count: int, hot: int, declared: float | None) -> HotShare:
        return HotShare(when, count, hot, hot / count if count else None, declared)

    if plan.skew is not Skew.BURSTS:
        return [share("always", picks.picks, picks.hot, plan.hotspot.share)]
    return [
        share("in_bursts", picks.burst_picks, picks.burst_hot, plan.hotspot.share),
        share("outside_bursts", picks.picks - picks.burst_picks, picks.hot - picks.burst_hot, None),
    ]


def _ranks(picks: Picks, entities: int, theta: float) -> list[RankShare]:
    ends = bucket_ends(entities)
    counts = picks.by_rank or (0,) * len(ends)
    return [
        RankShare(before + 1, end, count, count / picks.picks if picks.picks else None, declared)
        for before, end, count, declared in zip(
            [0, *ends], ends, counts, bucket_shares(entities, theta), strict=False
        )
    ]


def _label(world: World, entity: Entity, member: int) -> str:
    return symbol(member, world.securities) if entity == "securities" else str(member)
