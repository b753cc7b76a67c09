"""What a window's runner asks of each of its parts."""

from attrs import Factory, frozen

from coordinator.evidence.values import CheckResult
from coordinator.evidence.window import WindowResult
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window_state import WindowState
from coordinator.scenario.model import PressureSettings, Variant
from shared.world.trade_stripes import TradeStripes


@frozen
class WindowSetup:
    """A window that is about to open, on a world that is ready."""

    number: int  # In the run, from 1.
    pressure: PressureSettings
    side: Variant | None  # As the scenario declares it, in a comparison.
    stripes: TradeStripes
    lost: dict[str, str] = Factory(dict)  # Addresses to do without, and why. `before` may add some.


class Part:
    """One feature of one window. The stage's own thread calls the hooks, in this order."""

    window: WindowState  # From `open` on.

    def before(self) -> None:
        """Nothing runs yet. It may raise Refusal."""

    def open(self, window: WindowState) -> None:
        """No worker has heard of the window yet."""
        self.window = window

    def start(self, measuring_s: float) -> None:
        """The sessions are open, and measuring will begin at this monotonic time."""

    def tick(self, is_last: bool) -> None:
        """The last tick follows `finish`, and comes even if the window was interrupted."""

    def finish(self) -> None:
        """The window has ended by itself."""

    def audit(self, checks: list[CheckResult], totals: FleetTotals) -> None:
        """After a closeout and its checks. It is called again if the server goes away meanwhile."""

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        """The result with this part's piece so far. It is called at any time after `open`."""
        return result

    def close(self) -> None:
        """Last, whatever has happened since `open`."""
