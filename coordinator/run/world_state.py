"""What runs have done to the world. It is written ahead of each window, so it outlives a crash."""

from pathlib import Path

import msgspec
from attrs import asdict, define

from coordinator.attempt import Attempt
from coordinator.evidence.files import read_json, write_json
from shared.errors import Refusal
from shared.workload.deck import DECK_SIZE

# Each window has ids and tokens of its own, more than it can use, so no grant needs a disk write.
TRADE_IDS_FOR_A_WINDOW = 10**11
TOKENS_FOR_A_WINDOW = DECK_SIZE * 10**9


@define
class OpenWindow:
    run: str  # The name of its run's folder.
    first_trade_id: int
    lease_ttl_s: float


@define
class WorldState:
    windows: int = 0
    windows_since_baseline: int = 0
    latest_ms: int = 0  # The run time that the last window reached, or meant to.
    open_window: OpenWindow | None = None  # One that has not closed out.

    @classmethod
    def read(cls, attempt: Attempt) -> "WorldState":
        path = _path(attempt)
        try:
            return msgspec.convert(read_json(path), cls) if path.exists() else cls()
        except msgspec.ValidationError as error:
            raise Refusal(f"{path} is damaged ({error}). Put back a good copy.") from error

    def write(self, attempt: Attempt) -> None:
        write_json(_path(attempt), asdict(self))

    def first_trade_id(self, attempt: Attempt) -> int:
        """For the next window."""
        loaded = attempt.world.last_loaded_trade_id // TRADE_IDS_FOR_A_WINDOW
        return (loaded + 1 + self.windows) * TRADE_IDS_FOR_A_WINDOW

    @property
    def first_token(self) -> int:
        """From the baseline, always the same requests; on an evolved world, never the same."""
        return self.windows_since_baseline * TOKENS_FOR_A_WINDOW


def _path(attempt: Attempt) -> Path:
    return attempt.root / "world-state.json"
