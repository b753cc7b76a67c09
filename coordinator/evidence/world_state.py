"""world-state.json: what runs have done to the world. Written ahead, so it outlives a crash."""

from pathlib import Path
from typing import Self

from attrs import Factory, define, frozen

from coordinator.evidence.codec import read_part, write_parts
from coordinator.evidence.conditions import RecordedSchema, SchemaChange
from coordinator.evidence.events import WindowOpened
from coordinator.evidence.values import Count
from shared.workload.deck import STANDARD_MIX, Mix
from shared.world.scale import World

WORLD_STATE = "world-state.json"
# Each window has ids and tokens of its own, more than it can use, so no grant needs a disk write.
TRADE_IDS_FOR_A_WINDOW = 10**11
PASSES_FOR_A_WINDOW = 10**9  # Through the deck.


@define
class OpenWindow:
    run: str  # The name of its run's folder.
    first_trade_id: int
    lease_ttl_s: float


@frozen
class Damage:
    run: str  # Whose audit failed.
    checks: list[str]
    lasting: bool  # A cash balance has changed. No audit can tell what it should be.


@define
class EventSql:
    """What the SQL of events has done since the baseline. The next restore undoes it."""

    statements: list[str] = Factory(list)
    changes: list[SchemaChange] = Factory(list)
    unsettled: list[str] = Factory(list)  # Statements whose end was not seen.


@define
class WorldState:
    windows: Count = 0  # Ever opened. The guard holds the journals to it, so that none is hidden.
    windows_since_baseline: Count = 0  # That have changed the world. With any, it has evolved.
    trade_id_blocks: Count = 0  # Ever taken.
    token_streams: Count = 0  # Taken since the baseline, from which requests are always the same.
    latest_ms: int = 0  # The run time that the last window reached, or may have.
    open_window: OpenWindow | None = None  # One that has not closed out.
    totals: dict[str, str] | None = None  # Hashes of those that the last stage left, if known.
    damage: Damage | None = None
    schema: RecordedSchema | None = None  # As the last restore left it.
    event_sql: EventSql = Factory(EventSql)

    @classmethod
    def read(cls, root: Path) -> Self:
        path = root / WORLD_STATE
        return read_part(path, cls) if path.exists() else cls()

    def write(self, root: Path) -> None:
        write_parts(root / WORLD_STATE, self)

    def first_trade_id(self, world: World) -> int:
        """The next window's first trade id."""
        return (_first_block(world) + self.trade_id_blocks) * TRADE_IDS_FOR_A_WINDOW

    def skip_past(self, trade_id: int, world: World) -> range:
        """Count the blocks of ids up to this one as windows that ran elsewhere; return the ids."""
        first = self.first_trade_id(world)
        blocks = max(0, trade_id // TRADE_IDS_FOR_A_WINDOW + 1 - first // TRADE_IDS_FOR_A_WINDOW)
        self.trade_id_blocks += blocks
        self.windows_since_baseline += blocks
        self.token_streams += blocks
        return range(first, self.first_trade_id(world))

    def first_token(self, mix: Mix) -> int:
        return self.token_streams * PASSES_FOR_A_WINDOW * (mix.deck_size or 1)


def _first_block(world: World) -> int:
    return world.last_loaded_trade_id // TRADE_IDS_FOR_A_WINDOW + 1


def counted_windows(opened: WindowOpened, world: World) -> tuple[int, int]:
    """The windows before this one: in the attempt, and since the baseline."""
    if opened.windows_before is not None and opened.earlier_windows is not None:
        return opened.windows_before, opened.earlier_windows
    # In the first release's journals, each window took the next block of ids and of tokens.
    return (
        opened.first_trade_id // TRADE_IDS_FOR_A_WINDOW - _first_block(world),
        -(-opened.first_token // (PASSES_FOR_A_WINDOW * STANDARD_MIX.deck_size)),
    )
