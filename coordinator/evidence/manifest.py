"""manifest.json: the receipt of init."""

from typing import Literal

from attrs import Factory, frozen
from msgspec import UNSET, UnsetType

from coordinator.evidence.values import Count, Layout, WorldSummary
from coordinator.scenario.model import Scenario
from coordinator.scenario.own_sql import OwnSql, sql_in, sql_of
from shared.base.dialect import ServerKind


@frozen
class TablePlan:
    rows: Count
    bytes: Count
    objects: Count
    rows_are_exact: bool


@frozen
class BaselinePlan:
    kind: Literal["br", "files", "reload", "template"]
    tiup_component: str | UnsetType = UNSET
    pd: str | UnsetType | None = UNSET
    storage_uri: str | UnsetType | None = UNSET
    with_statistics: bool | UnsetType = UNSET


@frozen(kw_only=True)
class LoadPlan:
    bytes: Count
    object_count: Count
    object_target_bytes: Count
    unit_count: Count
    enough_for_parallel_import: bool
    tables: dict[str, TablePlan]
    locations: dict[str, str]
    baseline: BaselinePlan


@frozen(kw_only=True)
class TargetAtInit:
    kind: ServerKind
    version: str
    private: bool
    database: str
    created_database: bool


@frozen
class Origin:
    """How init was called, which later stages go by."""

    scenario_file: str  # Empty if there was none.
    overrides: dict[str, object]  # Each --set, by dotted key.
    # Those that hold a command, cut to its public part.
    private_overrides: dict[str, object] | None
    # What the file gave, by dotted key, with commands cut likewise.
    written: dict[str, object] | None


@frozen
class Attachment:
    """What `init --attach` found."""

    loaded_by: str  # The attempt whose mark the tables bear.
    rows: dict[str, Count]  # Of the tables to which no run adds.
    proof: Literal["load_passed", "full_audit"] | None  # What showed the load to be sound.


@frozen(kw_only=True)
class Manifest(Origin):
    size: Count
    seed: int
    layout_version: Layout
    world: WorldSummary
    plan: LoadPlan
    scenario: Scenario  # Without secrets.
    bound: dict[str, str | int | None]
    target: TargetAtInit | UnsetType = UNSET
    attached: Attachment | None = None
    formal_obstacles: list[str] = Factory(list)

    @property
    def own_sql(self) -> list[OwnSql]:
        """The user's SQL, with that of keys which the scenario's mode leaves unused."""
        return [*sql_of(self.scenario), *sql_in(self.written or {}), *sql_in(self.overrides)]
