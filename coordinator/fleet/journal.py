"""The event journal: a JSON object a line, written before any worker hears of the event."""

from collections import deque
from pathlib import Path

import msgspec

from coordinator.analysis.journal.replay import Replay
from coordinator.evidence import events
from coordinator.evidence.files import FORMAT_VERSION, AppendOnlyFile
from coordinator.fleet.ledger import Effect, EffectKind
from shared.base.clock import monotonic
from shared.protocol.leases import LeaseKind

RECENT_EVENTS = 50
_ROUTINE = (events.LeaseGranted, events.LeaseFinished, events.SessionsAssigned)


class Journal:
    def __init__(self, path: Path, attempt_id: str) -> None:
        self.recent: deque[events.AnyEvent] = deque(maxlen=RECENT_EVENTS)
        self.replay = Replay()
        self._file = AppendOnlyFile(path)
        self._opened_s = monotonic()
        self.record(events.JournalOpened(FORMAT_VERSION, attempt_id))

    def at_s(self, monotonic_s: float) -> float:
        """A moment on the journal's own time line."""
        return round(monotonic_s - self._opened_s, 3)

    def record(self, event: events.AnyEvent) -> None:
        event.at_s = self.at_s(monotonic())
        self._file.add(msgspec.json.encode(event))
        self.replay.feed(event)
        if not isinstance(event, _ROUTINE):
            self.recent.append(event)

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def event_of(effect: Effect, host: str, pid: int) -> events.AnyEvent:
    worker = effect.worker
    match effect.kind:
        case EffectKind.JOINED:
            return events.WorkerJoined(worker, host, pid)
        case EffectKind.LEFT:
            return events.WorkerLeft(worker)
        case EffectKind.EXPELLED:
            return events.WorkerExpelled(worker, effect.reason or "")
        case EffectKind.FENCED:
            return events.WorkerFenced(worker)
        case EffectKind.GRANTED:
            return events.LeaseGranted(*_lease_fields(effect))
        case EffectKind.FINISHED:
            return events.LeaseFinished(*_lease_fields(effect), used=effect.used or 0)
        case EffectKind.REQUEUED:
            return events.LeaseRequeued(*_lease_fields(effect))
        case EffectKind.WRITTEN_OFF:
            return events.LeaseWrittenOff(*_lease_fields(effect))


def _lease_fields(effect: Effect) -> tuple[str, LeaseKind, int, int, int]:
    lease = effect.lease
    assert lease
    return effect.worker, lease.kind, lease.start, lease.stop, lease.epoch
