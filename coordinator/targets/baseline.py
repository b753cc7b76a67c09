"""A way back to the prepared world."""

from typing import Protocol

from coordinator.evidence.load import RestoreDetail, TakenBaseline


class Baseline(Protocol):
    def take(self) -> TakenBaseline:
        """Save the prepared world. An earlier call may have been killed half way."""

    def check(self, taken: TakenBaseline) -> None:
        """Raise Refusal unless `restore` can be expected to work. Changes nothing."""

    def restore(self, taken: TakenBaseline) -> RestoreDetail:
        """Replace the 33 tables, any or all of which may be missing, as may their database.

        A backup or a copy brings all of them back as prepare left them. A reload stops at the late
        indexes, and the caller goes on with schema.after_load and statistics.
        """
