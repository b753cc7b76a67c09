"""The workload profiles: which entities each one favours, and in what manner."""

from enum import Enum
from random import Random
from typing import Literal

from attrs import frozen

from shared.base.errors import Refusal
from shared.world.customers import (
    ACCOUNT_SLOTS,
    FIRST_ACCOUNT_ID,
    FIRST_ID,
    accounts_of,
    owner_of,
)
from shared.world.scale import World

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
# Every worker holds the hot set, and for each hot security the accounts that trade it.
MOST_HOT: dict[Entity, int] = {"securities": 1_000, "accounts": 10_000, "brokers": 10_000}


class Skew(Enum):
    NONE = "none"
    HOT_SET = "hot_set"  # A share of the picks goes to a fixed set.
    BURSTS = "bursts"  # The same, for a part of each period.
    RECENT = "recent"  # The hot set is the accounts that ordered last.
    ZIPF = "zipf"


@frozen
class Profile:
    skew: Skew
    dimensions: tuple[str, ...]  # The first names the kind of entity in a hot set.

    @property
    def hot_entity(self) -> Entity | None:
        return None if self.skew in (Skew.NONE, Skew.ZIPF) else ENTITY_OF[self.dimensions[0]]


CANONICAL = "canonical"
PROFILES = {
    CANONICAL: Profile(Skew.NONE, ()),
    "hot-symbol": Profile(Skew.HOT_SET, ("order_security", "security", "ticker_security")),
    "hot-account": Profile(Skew.HOT_SET, ("account", "customer")),
    "hot-broker": Profile(Skew.HOT_SET, ("account_broker",)),
    "hot-trade-status": Profile(Skew.RECENT, ("status_account",)),
    "market-burst": Profile(Skew.BURSTS, ("order_security", "ticker_security")),
    "zipf-skew": Profile(Skew.ZIPF, ("account_owner", "customer", "security", "ticker_security")),
}


@frozen
class Hotspot:
    size: int
    share: float
    theta: float
    burst_every: float
    burst_for: float


@frozen
class ProfilePlan:
    name: str
    lineage_seed: int
    hotspot: Hotspot
    hot_set: tuple[int, ...] = ()  # Ascending security indexes, account ids or broker ids.

    @property
    def skew(self) -> Skew:
        return PROFILES[self.name].skew

    @property
    def dimensions(self) -> tuple[str, ...]:
        return PROFILES[self.name].dimensions

    @property
    def watched(self) -> tuple[str, ...]:
        """The dimensions to count. A canonical run counts two, for comparison with the others."""
        return self.dimensions or ("account", "security")

    @property
    def hot_entity(self) -> Entity | None:
        return PROFILES[self.name].hot_entity

    def in_burst(self, elapsed_s: float) -> bool:
        """Each period opens with its burst."""
        hotspot = self.hotspot
        return self.skew is Skew.BURSTS and elapsed_s % hotspot.burst_every < hotspot.burst_for

    def hot_share(self, world: World) -> float:
        """The declared share, unless the hot set leaves nothing else to pick."""
        if self.hot_entity and len(self.hot_set) == population(world, self.hot_entity):
            return 1.0
        return self.hotspot.share


def population(world: World, entity: Entity) -> int:
    count: int = getattr(world, entity)
    return count


def plan_profile(name: str, hotspot: Hotspot, seed: int, world: World) -> ProfilePlan:
    plan = ProfilePlan(name, seed, hotspot)
    entity, size = plan.hot_entity, hotspot.size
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
    if plan.skew is Skew.RECENT:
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
