"""The event journal: a JSON object a line, written before any worker hears of the event."""

import os
from collections import deque
from pathlib import Path
from time import monotonic
from typing import Any

import orjson

from coordinator.fleet.ledger import Effect, What
from coordinator.fleet.replay import Replay
from shared.redaction import redact

FORMAT_VERSION = 1
RECENT_EVENTS = 50
_ROUTINE = frozenset({What.GRANTED, What.FINISHED, "sessions_assigned"})


class Journal:
    def __init__(self, path: Path, attempt_id: str) -> None:
        self.path = path
        self.recent: deque[dict[str, Any]] = deque(maxlen=RECENT_EVENTS)
        self.replay = Replay()
        self._file = path.open("ab")
        self._opened_s = monotonic()
        self.record("journal_opened", format_version=FORMAT_VERSION, attempt_id=attempt_id)

    def at_s(self, monotonic_s: float) -> float:
        """A moment on the journal's own time line."""
        return round(monotonic_s - self._opened_s, 3)

    def record(self, event: str, **fields: Any) -> dict[str, Any]:
        if "reason" in fields:
            fields["reason"] = redact(fields["reason"])
        entry = {"at_s": self.at_s(monotonic()), "event": str(event), **fields}
        self._file.write(orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE))
        self.replay.feed(entry)
        if event not in _ROUTINE:
            self.recent.append(entry)
        return entry

    def record_effect(self, effect: Effect, **fields: Any) -> dict[str, Any]:
        if lease := effect.lease:
            fields |= {"kind": lease.kind, "start": lease.start, "stop": lease.stop}
            fields["epoch"] = lease.epoch
        if effect.used is not None:
            fields["used"] = effect.used
        if effect.reason:
            fields["reason"] = effect.reason
        return self.record(effect.what, worker=effect.worker, **fields)

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        with self._file:
            self._file.flush()
            os.fsync(self._file.fileno())
