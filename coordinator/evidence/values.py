"""The small types that all evidence is made of."""

from typing import Annotated, Self

from attrs import frozen
from msgspec import Meta

from shared.world.scale import World

Count = Annotated[int, Meta(ge=0)]
Amount = Annotated[float, Meta(ge=0)]
Layout = Annotated[int, Meta(ge=1, le=2)]
Sha256 = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]


@frozen
class CheckResult:
    name: str
    passed: bool
    detail: str


@frozen
class WorldSummary:
    seed: int
    size: Count
    load_units: Count
    trade_days: Amount
    trial: bool
    customers: Count
    accounts: Count
    securities: Count
    loaded_trades: Count

    @classmethod
    def of(cls, world: World) -> Self:
        counts = world.customers, world.accounts, world.securities, world.loaded_trades
        return cls(world.seed, world.size, world.load_units, world.trade_days, world.trial, *counts)

    @property
    def nominal_rate(self) -> float:
        """The Trade-Results a second that TPC-E allows so many customers (clause 6.6)."""
        return self.customers / 500

    @property
    def world(self) -> World:
        return World(self.seed, self.size, self.load_units, self.trade_days, self.trial)
