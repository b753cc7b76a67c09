"""Journal entries as sentences, kept for longer than any one snapshot keeps them."""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import groupby
from time import monotonic

from attrs import frozen

from coordinator.analysis.journal.stretches import steering_phrase
from coordinator.evidence import events
from coordinator.evidence.snapshot import FleetSnapshot
from coordinator.monitor.words import title

LINES_KEPT = 1000
# Charts mark every other kind of event.
_UNMARKED = (
    events.JournalOpened,
    events.WindowOpened,
    events.WindowClosed,
    events.PhaseBegan,
    events.LeaseEvent,
)


@frozen
class Line:
    at_s: float  # On the stage's time line.
    monotonic_s: float  # On this machine's, which outlasts the stage.
    tone: str
    text: str
    is_marked: bool = False
    second: float | None = None  # Of its window, for a command: it takes effect after it comes.


class EventLog:
    def __init__(self) -> None:
        self.lines: deque[Line] = deque(maxlen=LINES_KEPT)
        self._stage: tuple[str, str] | None = None
        self._at_s = 0.0
        self._seen: list[events.AnyEvent] = []

    def take(self, snapshot: FleetSnapshot) -> list[Line]:
        """The lines that this snapshot adds."""
        stage = snapshot.attempt_id, title(snapshot)
        # A prepare that resumes has the same name, and a new time line.
        if stage != self._stage or snapshot.at_s < self._at_s:
            self._seen = []
        entries = [entry for entry in snapshot.events if entry not in self._seen]
        self._stage, self._at_s, self._seen = stage, snapshot.at_s, snapshot.events
        now_s = monotonic()
        lines = [
            Line(
                event.at_s,
                now_s - (snapshot.at_s - event.at_s),
                tone,
                text,
                is_marked=not isinstance(event, _UNMARKED),
                second=_takes_effect_at(event),
            )
            for event, tone, text in _told(entries, title(snapshot))
        ]
        self.lines += lines
        return lines


def _told(entries: list[events.AnyEvent], stage: str) -> Iterator[tuple[events.AnyEvent, str, str]]:
    """A worker's leases end together, and share a line with its fencing."""
    together = (events.LeaseWrittenOff, events.LeaseRequeued, events.WorkerFenced)
    for holder, group in groupby(entries, lambda e: e.worker if isinstance(e, together) else ""):
        ends = list(group)
        if holder:
            yield ends[-1], *_leases_ended(holder, ends)
        else:
            for event in ends:
                yield event, *_sentence(event, stage)


def _takes_effect_at(event: events.AnyEvent) -> float | None:
    if isinstance(event, events.PressureChanged | events.Marked):
        return event.from_second
    return event.duration_s if isinstance(event, events.WindowShortened) else None


def _sentence(event: events.AnyEvent, stage: str) -> tuple[str, str]:
    """An event's tone and its text."""
    match event:
        case events.JournalOpened():
            return "", f"{stage} began"
        case events.WorkerJoined(worker, host, pid):
            return "good", f"{worker} joined from {host}, pid {pid}"
        case events.WorkerLeft(worker):
            return "warn", f"{worker} left, and handed its leases back"
        case events.WorkerExpelled(worker, reason):
            return "bad", f"{worker} expelled: {reason}"
        case events.WorkerRefused(_, reason):
            return "bad", reason
        case events.TaskFailed(worker, reason):
            return "bad", f"a task failed on {worker}: {reason}"
        case events.OutageBegan(endpoint, reason):
            return "bad", f"{endpoint} is unreachable: {reason}"
        case events.OutageEnded(endpoint):
            return "good", f"the outage of {endpoint} is over"
        case events.CoordinatorSlept(seconds):
            return "bad", f"the coordinator's machine woke from {seconds:,g} s of sleep"
        case events.WritesMoved([]):
            return "warn", "no address accepts writes"
        case events.WritesMoved(addresses):
            return "warn", f"writes now go to {', '.join(addresses)}"
        case events.CommandBegan(name):
            return "", f"event: {name}"
        case events.CommandEnded(name, status):
            return "" if status == 0 else "bad", f"event ended: {name}"
        case events.WindowOpened(window, concurrency):
            return "", f"window {window} opened, with {concurrency} CE sessions"
        case events.WindowClosed(window):
            return "", f"window {window} closed"
        case events.PressureChanged() | events.Marked() | events.WindowShortened():
            return "", steering_phrase(event)
        case events.PhaseBegan(phase):
            return "", f"{phase} began"
        case _:
            return "", event.name


def _leases_ended(holder: str, entries: list[events.AnyEvent]) -> tuple[str, str]:
    parts = []
    for end, fate in ((events.LeaseWrittenOff, "written off"), (events.LeaseRequeued, "freed")):
        if kinds := Counter(
            e.kind for e in entries if isinstance(e, events.LeaseEvent) and type(e) is end
        ):
            parts.append(f"{', '.join(f'{n} {kind}' for kind, n in kinds.items())} {fate}")
    fates = "; ".join(parts) or "it held no lease"
    if any(isinstance(event, events.WorkerFenced) for event in entries):
        return "warn", f"{holder} fenced: {fates}"
    return "", f"{holder}: {fates}"
