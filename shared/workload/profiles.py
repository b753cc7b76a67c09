"""The seven workload profiles: what each aims at, and how the receipt shows what it hit."""

from random import Random
from typing import Any, Literal

from attrs import asdict, frozen

from shared.errors import Refusal
from shared.scenario.model import HotspotSettings, PressureSettings, ProfileName
from shared.workload.deck import Share, judge_inputs, judge_mix
from shared.workload.observed import Observed, Picks
from shared.workload.zipf import bucket_ends, bucket_shares
from shared.world.customers import (
    ACCOUNT_SLOTS,
    FIRST_ACCOUNT_ID,
    FIRST_ID,
    accounts_of,
    owner_of,
)
from shared.world.scale import World
from shared.world.securities import symbol

Entity = Literal["securities", "customers", "accounts", "brokers"]

# A dimension is a place where requests pick an entity.
ENTITY_OF: dict[str, Entity] = {
    "security": "securities",  # Security-Detail, and frame 3 of Trade-Lookup and Trade-Update.
    "order_security": "securities",
    "ticker_security": "securities",  # The entries with which the market fills its ticker.
    "customer": "customers",  # Customer-Position, and Market-Watch on a watch list.
    "account": "accounts",  # Every request that names one.
    "account_owner": "customers",
    "account_broker": "brokers",
    "status_account": "accounts",
}
DIMENSIONS: dict[ProfileName, tuple[str, ...]] = {
    "canonical": (),
    "hot-symbol": ("order_security", "security", "ticker_security"),
    "hot-account": ("account", "customer"),
    "hot-broker": ("account_broker",),
    "hot-trade-status": ("status_account",),
    "market-burst": ("order_security", "ticker_security"),
    "zipf-skew": ("account_owner", "customer", "security", "ticker_security"),
}
# Every worker holds the hot set, and for each hot security the accounts that trade it.
MOST_HOT: dict[Entity, int] = {"securities": 1_000, "accounts": 10_000, "brokers": 10_000}
TOP_SHOWN = 20


@frozen
class ProfilePlan:
    name: ProfileName
    lineage_seed: int
    hotspot: HotspotSettings
    hot_set: tuple[int, ...] = ()  # Ascending security indexes, account ids or broker ids.

    @property
    def dimensions(self) -> tuple[str, ...]:
        return DIMENSIONS[self.name]

    @property
    def watched(self) -> tuple[str, ...]:
        """The dimensions to count. A canonical run counts two, for comparison with the others."""
        return self.dimensions or ("account", "security")

    @property
    def hot_entity(self) -> Entity | None:
        if self.name in ("canonical", "zipf-skew"):
            return None
        return ENTITY_OF[self.dimensions[0]]

    def in_burst(self, elapsed_s: float) -> bool:
        """Each period opens with its burst."""
        hotspot = self.hotspot
        return self.name == "market-burst" and elapsed_s % hotspot.burst_every < hotspot.burst_for

    def hot_share(self, world: World) -> float:
        """The declared share, unless the hot set leaves nothing else to pick."""
        if self.hot_entity and len(self.hot_set) == population(world, self.hot_entity):
            return 1.0
        return self.hotspot.share


def population(world: World, entity: Entity) -> int:
    count: int = getattr(world, entity)
    return count


def plan_profile(pressure: PressureSettings, world: World) -> ProfilePlan:
    seed = world.seed if pressure.lineage_seed is None else pressure.lineage_seed
    if not -(2**63) <= seed < 2**63:
        raise Refusal(
            f"pressure.lineage_seed {seed} does not fit in 64 bits. Choose a smaller one."
        )
    plan = ProfilePlan(pressure.workload_profile, seed, pressure.hotspot)
    entity, size = plan.hot_entity, pressure.hotspot.size
    if entity is None:
        return plan
    count = population(world, entity)
    if size > count:
        raise Refusal(
            f"{plan.name} asks for {size:,} hot {entity}, but this world has {count:,}. "
            f"Set pressure.hotspot.size below {min(count, MOST_HOT[entity]):,}, or raise size."
        )
    if size > MOST_HOT[entity]:
        raise Refusal(
            f"{plan.name} asks for {size:,} hot {entity}, but the limit is {MOST_HOT[entity]:,}. "
            "Lower pressure.hotspot.size, or use zipf-skew for a broad skew."
        )
    if plan.name == "hot-trade-status":
        return plan  # Its hot set moves with the tokens.
    return ProfilePlan(plan.name, seed, plan.hotspot, _seeded_hot_set(world, entity, size, seed))


def _seeded_hot_set(world: World, entity: Entity, size: int, seed: int) -> tuple[int, ...]:
    """A larger set of the same seed holds the smaller one."""
    random = Random(f"{seed} {entity}")
    hot: set[int] = set()
    while len(hot) < size:
        if entity != "accounts":
            first = FIRST_ID if entity == "brokers" else 0
            hot.add(first + random.randrange(population(world, entity)))
            continue
        account = FIRST_ACCOUNT_ID + random.randrange(world.customers * ACCOUNT_SLOTS)
        if account in accounts_of(owner_of(account)):
            hot.add(account)
    return tuple(sorted(hot))


def profile_notes(plan: ProfilePlan, world: World) -> list[str]:
    """What a reader would otherwise get wrong about this profile in this world."""
    if plan.hot_entity is None or len(plan.hot_set) < population(world, plan.hot_entity):
        return []
    return [
        f"All {len(plan.hot_set):,} {plan.hot_entity} of this world are hot, so every pick is hot "
        f"and {plan.name} makes no hotspot. Lower pressure.hotspot.size, or raise size."
    ]


def _judge_inputs(plan: ProfilePlan, observed: Observed) -> list[Share]:
    shares = judge_inputs(observed.families, observed.inputs)
    if plan.name in ("canonical", "hot-trade-status"):
        return shares
    # Only some accounts admit another executor, so that share depends on which ones are hot.
    return [share for share in shares if share.name != "trade_order.other_executor"]


def profile_block(
    plan: ProfilePlan, world: World, observed: Observed | None = None
) -> dict[str, Any]:
    """`workload_profile` of a receipt or, with nothing observed yet, of a manifest."""
    entity = plan.hot_entity
    block: dict[str, Any] = {
        "name": plan.name,
        "dimensions": list(plan.dimensions),
        "hot_set_size": plan.hotspot.size if entity else 0,
        "hot_set": [_label(world, entity, member) for member in plan.hot_set] if entity else [],
        "skew": _skew(plan),
        "lineage_seed": plan.lineage_seed,
        "notes": profile_notes(plan, world),
    }
    if observed is not None:
        block["observed"] = {
            "tokens": sum(observed.families.values()),
            "mix": [asdict(share) for share in judge_mix(observed.families)],
            "inputs": [asdict(share) for share in _judge_inputs(plan, observed)],
            "dimensions": {
                name: _dimension(plan, world, ENTITY_OF[name], observed.dimensions.get(name))
                for name in plan.watched
            },
        }
    return block


def _skew(plan: ProfilePlan) -> dict[str, float]:
    hotspot = plan.hotspot
    if plan.name == "zipf-skew":
        return {"theta": hotspot.theta}
    if plan.name == "market-burst":
        bursts = {"burst_every_seconds": hotspot.burst_every, "burst_seconds": hotspot.burst_for}
        return {"share": hotspot.share, **bursts}
    return {"share": hotspot.share} if plan.hot_entity else {}


def _dimension(
    plan: ProfilePlan, world: World, entity: Entity, picks: Picks | None
) -> dict[str, Any]:
    picks = picks or Picks()
    shown = {
        "entity": entity,
        "population": population(world, entity),
        "picks": picks.picks,
        "top": [
            {"entity": _label(world, entity, member), "picks": count, "share": count / picks.picks}
            for member, count in picks.top[:TOP_SHOWN]
        ],
        "top_undercount": picks.undercount,
    }
    share = plan.hotspot.share
    if plan.name == "zipf-skew":
        shown["ranks"] = _ranks(picks, population(world, entity), plan.hotspot.theta)
    elif plan.name == "market-burst":
        calm = picks.picks - picks.burst_picks, picks.hot - picks.burst_hot
        shown["hot"] = [
            _hot("in_bursts", picks.burst_picks, picks.burst_hot, share),
            _hot("outside_bursts", *calm, declared=None),
        ]
    elif plan.hot_entity:
        shown["hot"] = [_hot("always", picks.picks, picks.hot, share)]
    return shown


def _hot(when: str, picks: int, hot: int, declared: float | None) -> dict[str, Any]:
    share = hot / picks if picks else None
    return {"when": when, "picks": picks, "hot_picks": hot, "share": share, "declared": declared}


def _ranks(picks: Picks, entities: int, theta: float) -> list[dict[str, Any]]:
    ends = bucket_ends(entities)
    counts = picks.by_rank or (0,) * len(ends)
    return [
        {
            "first_rank": before + 1,
            "last_rank": end,
            "picks": count,
            "share": count / picks.picks if picks.picks else None,
            "declared": declared,
        }
        for before, end, count, declared in zip(
            [0, *ends], ends, counts, bucket_shares(entities, theta), strict=False
        )
    ]


def _label(world: World, entity: Entity, member: int) -> str:
    return symbol(member, world.securities) if entity == "securities" else str(member)
