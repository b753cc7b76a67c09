"""Journal entries as sentences, kept for longer than any one snapshot keeps them."""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import groupby
from time import monotonic
from typing import Any

from attrs import frozen

from coordinator.monitor.watcher import Snapshot
from coordinator.monitor.words import title

LINES_KEPT = 1000

Entry = dict[str, Any]
_SENTENCES = {
    "journal_opened": ("", "{stage} began"),
    "worker_joined": ("good", "{worker} joined from {host}, pid {pid}"),
    "worker_left": ("warn", "{worker} left, and handed its leases back"),
    "worker_expelled": ("bad", "{worker} expelled: {reason}"),
    "worker_refused": ("bad", "{reason}"),
    "task_failed": ("bad", "a task failed on {worker}: {reason}"),
    "outage_began": ("bad", "{endpoint} is unreachable: {reason}"),
    "outage_ended": ("good", "{endpoint} is back"),
    "window_opened": ("", "window {window} opened, with {concurrency} CE sessions"),
    "window_closed": ("", "window {window} closed"),
    "phase_began": ("", "{phase} began"),
}
_LEASE_ENDS = {"lease_written_off": "written off", "lease_requeued": "freed"}


@frozen
class Line:
    at_s: float  # On the stage's time line.
    monotonic_s: float  # On this machine's, which outlasts the stage.
    tone: str
    text: str


class EventLog:
    def __init__(self) -> None:
        self.lines: deque[Line] = deque(maxlen=LINES_KEPT)
        self._stage: tuple[str, str] | None = None
        self._at_s = 0.0
        self._seen: list[Entry] = []

    def take(self, snapshot: Snapshot) -> list[Line]:
        """The lines that this snapshot adds."""
        stage = snapshot["attempt_id"], title(snapshot)
        # A prepare that resumes has the same name, and a new time line.
        if stage != self._stage or snapshot["at_s"] < self._at_s:
            self._seen = []
        entries = [entry for entry in snapshot["events"] if entry not in self._seen]
        self._stage, self._at_s, self._seen = stage, snapshot["at_s"], snapshot["events"]
        now_s = monotonic()
        lines = [
            Line(at_s, now_s - (snapshot["at_s"] - at_s), tone, text)
            for at_s, tone, text in _told(entries, title(snapshot))
        ]
        self.lines += lines
        return lines


def _told(entries: list[Entry], stage: str) -> Iterator[tuple[float, str, str]]:
    """A worker's leases end together, and share a line with its fencing."""
    together = {*_LEASE_ENDS, "worker_fenced"}
    for holder, group in groupby(entries, lambda e: e["event"] in together and e["worker"]):
        ends = list(group)
        if holder:
            yield ends[-1]["at_s"], *_leases_ended(holder, ends)
            continue
        for entry in ends:
            tone, sentence = _SENTENCES.get(entry["event"], ("", "{event}"))
            yield entry["at_s"], tone, sentence.format_map({"stage": stage} | entry)


def _leases_ended(holder: str, entries: list[Entry]) -> tuple[str, str]:
    parts = []
    for event, fate in _LEASE_ENDS.items():
        if kinds := Counter(entry["kind"] for entry in entries if entry["event"] == event):
            parts.append(f"{', '.join(f'{n} {kind}' for kind, n in kinds.items())} {fate}")
    fates = "; ".join(parts) or "it held no lease"
    if any(entry["event"] == "worker_fenced" for entry in entries):
        return "warn", f"{holder} fenced: {fates}"
    return "", f"{holder}: {fates}"
