"""What the page remembers of a stage, since a snapshot holds only its latest seconds and events."""

from collections import deque

from attrs import Factory, define, frozen

from coordinator.analysis.verdict.gaps import SHORTEST_STALL_S
from coordinator.evidence.snapshot import FleetSnapshot, SecondView, WindowView
from coordinator.monitor.ending import Ending
from coordinator.monitor.events import LINES_KEPT, EventLog, Line
from coordinator.monitor.watcher import Absence, Sighting

SECONDS_KEPT = 600
TOGETHER_S = 1.0  # Events this close, such as a worker's loss and its fencing, share a mark.


@frozen
class Mark:
    number: int
    second: float
    lines: list[Line]

    @property
    def is_fault(self) -> bool:
        return any(line.tone == "bad" for line in self.lines)


@define
class WindowHistory:
    view: WindowView
    seconds: dict[int, SecondView] = Factory(dict)
    stalled: set[int] = Factory(set)
    marks: deque[Mark] = Factory(lambda: deque(maxlen=SECONDS_KEPT))

    def take(self, view: WindowView, lines: list[Line]) -> None:
        self.view = view
        if view.seconds:
            self._take_seconds(view)
        if view.measuring_at_s is not None:
            for line in lines:
                # The journal's latest lines may be an earlier window's.
                if (came_s := line.at_s - view.measuring_at_s) >= -view.warmup_s:
                    self._mark(line, came_s if line.second is None else line.second)

    def _take_seconds(self, view: WindowView) -> None:
        self.seconds |= {x.second: x for x in view.seconds if x.second < view.duration_s}
        oldest = max(self.seconds, default=0) - SECONDS_KEPT
        self.seconds = {number: x for number, x in self.seconds.items() if number > oldest}
        # The snapshot judges its own seconds anew, but can't know the last of a stall that has
        # nearly left it.
        judged_from = view.seconds[0].second + SHORTEST_STALL_S
        self.stalled = {number for number in self.stalled if oldest < number < judged_from}
        self.stalled |= {x.second + n for x in view.stalls for n in range(x.seconds)}

    def _mark(self, line: Line, second: float) -> None:
        if not (line.is_marked and second <= self.view.duration_s):
            return
        last = self.marks[-1] if self.marks else None
        if last and abs(second - last.second) < TOGETHER_S:
            last.lines.append(line)
        else:
            self.marks.append(Mark(last.number + 1 if last else 1, second, [line]))


class History:
    """The last stage that was seen stays until another answers, or has ended unseen."""

    def __init__(self) -> None:
        self.snapshot: FleetSnapshot | None = None
        self.absence: Absence | None = Absence("Looking for a stage.")
        self.window: WindowHistory | None = None
        self.lines: deque[Line] = deque(maxlen=LINES_KEPT)
        self._log = EventLog()

    @property
    def ending(self) -> Ending | None:
        return self.absence.ending if self.absence else None

    def take(self, sighting: Sighting) -> None:
        if isinstance(sighting, Absence):
            self.absence = sighting
            if (ending := sighting.ending) and not self._shows(ending):
                self.snapshot = self.window = None
                self.lines.clear()
            return
        if not self._continues(sighting):
            self.window = None
            self.lines.clear()
        self.snapshot, self.absence = sighting, None
        lines = self._log.take(sighting)
        self.lines += lines
        if view := sighting.window or sighting.last_window:
            if self.window is None or self.window.view.number != view.number:
                self.window = WindowHistory(view)
            self.window.take(view, lines)

    def _shows(self, ending: Ending) -> bool:
        last, receipt = self.snapshot, ending.receipt
        ended = receipt.attempt_id, receipt.stage, ending.run
        return last is not None and (last.attempt_id, last.stage, last.run) == ended

    def _continues(self, now: FleetSnapshot) -> bool:
        last = self.snapshot
        return (
            last is not None
            and (last.attempt_id, last.stage, last.run) == (now.attempt_id, now.stage, now.run)
            and last.at_s <= now.at_s
        )
