"""The line that a window prints every few seconds."""

from coordinator.analysis.stalls import WAITING_MS
from coordinator.evidence.events import WorkerEvent, WorkerExpelled
from coordinator.run.window_state import WindowState
from shared.protocol.window import Phase

EVERY_S = 5
_CLOSEOUT = {
    Phase.DRAIN: "draining the market",
    Phase.ROTATION: "completing the Data-Maintenance rotation",
    Phase.CLEANUP: "Trade-Cleanup",
}


class ProgressLines:
    def __init__(self, window: WindowState) -> None:
        self._window = window
        self._seconds_shown = self._events_shown = 0
        self._phase = Phase.SETUP
        self._down: set[str] = set()

    def new_lines(self) -> list[str]:
        window = self._window
        lines = [*self._fleet_lines(), *self._outage_lines(), *self._speed_lines()]
        if window.phase is not self._phase and window.phase in _CLOSEOUT:
            lines.append(f"Closeout: {_CLOSEOUT[window.phase]}.")
        self._phase = window.phase
        return lines

    def _speed_lines(self) -> list[str]:
        plan, complete = self._window.plan, self._window.measurement.complete
        lines = []
        for shown in range(self._seconds_shown + 1, len(complete) + 1):
            last = complete[shown - 1].second + 1
            if last % EVERY_S or not -plan.warmup_s < last <= plan.seconds:
                continue
            recent = complete[max(0, shown - EVERY_S) : shown]
            recent = [second for second in recent if second.second >= -plan.warmup_s]
            if not recent:
                continue
            when = f"{last:>4} of {plan.duration_s:g} s" if last > 0 else "warm-up"
            statements = sum(second.statements for second in recent) / len(recent)
            transactions = sum(second.transactions for second in recent) / len(recent)
            p99s = [second.p99_ms for second in recent if second.p99_ms is not None]
            line = (
                f"{when:>13}  {statements:>8,.0f} stmt/s  {transactions:>7,.0f} txn/s  "
                f"worst p99 {f'{max(p99s):.1f}' if p99s else '-':>6} ms  "
                f"errors {sum(second.errors for second in recent)}"
            )
            if (oldest_ms := max(second.oldest_in_flight_ms for second in recent)) >= WAITING_MS:
                line += f"  work waited {oldest_ms / 1000:.0f} s"
            lines.append(line + "  held back" * any(second.held_back for second in recent))
        self._seconds_shown = len(complete)
        return lines

    def _fleet_lines(self) -> list[str]:
        new, self._events_shown = (
            self._window.events[self._events_shown :],
            len(self._window.events),
        )
        return [
            f"Worker {event.worker} {event.name.removeprefix('worker_')}"
            + (f": {event.reason}." if isinstance(event, WorkerExpelled) else ".")
            for event in new
            if isinstance(event, WorkerEvent)
        ]

    def _outage_lines(self) -> list[str]:
        down, before = self._window.outages.down, self._down
        self._down = set(down)
        lines = [
            f"{address} is unreachable or can do no work: {down[address]}"
            for address in down.keys() - before
        ]
        return lines + [f"The outage of {address} is over." for address in before - down.keys()]
