"""What a window ran under: its conditions, its schema and its workload profile."""

from typing import Literal

from attrs import Factory, frozen
from msgspec import UNSET, UnsetType

from coordinator.evidence.values import Count, Sha256
from coordinator.scenario.row_keys import TableOptions
from shared.workload.deck import Share

Setting = bool | int | float | str | None
Topic = Literal["durability", "memory", "world", "statement_form", "pressure", "variables"]


@frozen(kw_only=True)
class WindowConditions:
    """The settings and tables as the window opened. They hold no secret."""

    scenario: dict[str, Setting]  # By dotted key. None if it is not set, or the run ignores it.
    tables: dict[str, Sha256]  # As loaded. Empty in an attached attempt, which has no digests.
    variables: dict[str, str]  # The global ones, of the first primary and of the replicas.


@frozen
class DifferingCondition:
    """Each side has the values that its windows had. None stands for one that is not set."""

    name: str
    topic: Topic
    a: list[str | None]
    b: list[str | None]


@frozen
class SchemaChange:
    table: str
    part: str  # Such as "index i_t_ca_id_dts", "column t_qty" or "options".
    definition: str | None  # None if the table lacks that part.


@frozen
class RecordedSchema:
    """The schema as prepare or a restore left it."""

    changes: list[SchemaChange] = Factory(list)
    after_load: list[str] = Factory(list)  # The statements that are in effect.
    # CREATE TABLE for each table that was changed by hand between init and the end of the load.
    definitions: dict[str, str] = Factory(dict)


@frozen(kw_only=True)
class WindowSchema:
    """The schema as read from the server, when the window opens."""

    digest: Sha256
    differences: list[str]  # From the standard schema, a sentence each.
    by_hand: list[str] = Factory(list)  # What has changed since prepare or the last restore.
    changed_indexes: list[SchemaChange] = Factory(list)  # Standard ones that are not as declared.
    table_options: TableOptions = None
    after_load: list[str] = Factory(list)
    earlier_events: list[str] = Factory(list)  # The SQL that events have sent since the baseline.
    in_window: list[str] = Factory(list)  # The changes seen after each event, and at the audit.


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
