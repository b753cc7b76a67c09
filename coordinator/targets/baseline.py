"""A way back to the prepared world."""

from typing import Any, Protocol

Evidence = dict[str, Any]


class Baseline(Protocol):
    def take(self) -> Evidence:
        """Save the prepared world. An earlier call may have been killed half way.

        The result becomes `baseline` in prepare's receipt, and holds at least `kind`.
        """

    def check(self, taken: Evidence) -> None:
        """Raise Refusal unless `restore` can be expected to work. Changes nothing."""

    def restore(self, taken: Evidence) -> Evidence:
        """Replace the 33 tables, any or all of which may be missing, as may their database.

        They come back with the late indexes and with statistics. The caller checks the digests.
        """
