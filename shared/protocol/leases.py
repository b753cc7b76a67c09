"""A lease: the sole right of one worker to a range of something."""

from collections.abc import Callable
from enum import StrEnum

from attrs import frozen

# Reports bytes done since the last call. It raises LeaseLost once the task should stop, and a
# task that goes too long without calling it is taken for hung.
Advance = Callable[[int], None]


class LeaseKind(StrEnum):
    GENERATION = "generation"
    VERIFICATION = "verification"
    CE_TOKENS = "ce_tokens"
    TRADE_IDS = "trade_ids"
    MEE_SHARD = "mee_shard"
    DM_STEP = "dm_step"
    TRADE_CLEANUP = "trade_cleanup"


# Doing one of these twice would change the world twice, so they are never granted again.
NEVER_REISSUED = frozenset({LeaseKind.CE_TOKENS, LeaseKind.TRADE_IDS, LeaseKind.DM_STEP})


@frozen
class Lease:
    """It lasts while its holder keeps renewing. No two grants of a stage share an epoch."""

    kind: LeaseKind
    start: int
    stop: int
    holder: str
    epoch: int

    @property
    def size(self) -> int:
        return self.stop - self.start


class LeaseLost(Exception):
    """The lease has ended, so the task must undo what it left open and stop."""
