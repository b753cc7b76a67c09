"""Reads a journal back, and says what it shows and which rules it breaks.

It shares no code with the ledger, so it can judge it: in a run, in the guard and in simulation.
"""

from attrs import Factory, define

from coordinator.evidence import events
from coordinator.evidence.window import RangeAccount
from shared.protocol.leases import NEVER_REISSUED, LeaseKind
from shared.workload.transaction_types import DM_ROTATION

_STARTS_WITHIN_S = 1.0  # Of the pressure phase's beginning, the warm-up does.


@define
class WindowRecord:
    opened: events.WindowOpened
    accounts: dict[LeaseKind, RangeAccount] = Factory(
        lambda: {kind: RangeAccount() for kind in LeaseKind}
    )
    next_start: dict[LeaseKind, int] = Factory(dict)  # Of the kinds that are never reissued.
    phases: dict[str, float] = Factory(dict)  # When each began, in run time.
    phases_at_s: dict[str, float] = Factory(dict)  # The same, on the journal's clock.
    dm_acknowledged: list[int] = Factory(list)
    dm_problems: list[str] = Factory(list)
    cleanup_problems: list[str] = Factory(list)
    cleaned: list[tuple[int, int]] = Factory(list)
    outages: int = 0
    written_off: set[str] = Factory(set)  # Workers that took leases with them.
    closed: bool = False
    changes: list[events.PressureChanged | events.Marked] = Factory(list)
    shortened_to_s: float | None = None
    # The most customer and market sessions that each worker had before measuring began.
    early_sessions: dict[str, int] = Factory(dict)

    @property
    def duration_s(self) -> float:
        return self.shortened_to_s or self.opened.duration_s

    @property
    def rotation_complete(self) -> bool:
        """The last steps granted are one whole rotation, and each was acknowledged."""
        stop = self.next_start[LeaseKind.DM_STEP]
        last = list(range(stop - DM_ROTATION, stop))
        return stop % DM_ROTATION == 0 and self.dm_acknowledged[-DM_ROTATION:] == last

    @property
    def only_read(self) -> bool:
        """It says so, and was granted no lease that serves writing."""
        kinds = (LeaseKind.TRADE_IDS, LeaseKind.DM_STEP, LeaseKind.TRADE_CLEANUP)
        return not (self.opened.writes or any(self.accounts[kind].leases for kind in kinds))

    @property
    def cleaned_all(self) -> bool:
        joined: list[range] = []
        for start, stop in sorted(self.cleaned):
            follows = joined and joined[-1].stop == start
            joined.append(range(joined.pop().start if follows else start, stop))
        return joined == self.opened.stripes.ids_below(self.next_start[LeaseKind.TRADE_IDS])


class Replay:
    def __init__(self) -> None:
        self.windows: list[WindowRecord] = []
        self.problems: list[str] = []
        self._states: dict[str, events.WorkerEvent] = {}
        self._open: dict[LeaseKind, dict[int, events.LeaseGranted]] = {
            kind: {} for kind in LeaseKind
        }
        self._open_below = dict.fromkeys(LeaseKind, 0)  # No open lease reaches beyond it.
        self._last_epoch = 0
        self._trade_ids_above = 0

    def feed(self, event: events.JournalEvent) -> None:
        match event:
            case events.LeaseGranted():
                self._granted(event)
            case events.LeaseEvent():
                self._ended(event)
            case events.WorkerEvent():
                self._states[event.worker] = event
            case events.WindowOpened():
                starts = {
                    LeaseKind.CE_TOKENS: event.first_token,
                    LeaseKind.TRADE_IDS: event.first_trade_id,
                    LeaseKind.DM_STEP: 0,
                }
                self.windows.append(WindowRecord(event, next_start=starts))
            case events.PhaseBegan():
                self.windows[-1].phases[event.phase] = event.elapsed_s
                self.windows[-1].phases_at_s[event.phase] = event.at_s
            case events.SessionsAssigned() if self.windows:
                _note_early_sessions(self.windows[-1], event)
            case events.OutageBegan():
                self.windows[-1].outages += 1
            case events.PressureChanged() | events.Marked():
                self.windows[-1].changes.append(event)
            case events.WindowShortened():
                self.windows[-1].shortened_to_s = event.duration_s
            case events.WindowClosed():
                self.windows[-1].closed = True
                for leases in self._open.values():
                    self.problems += [f"{_name(lease)} never ended." for lease in leases.values()]

    def _granted(self, lease: events.LeaseGranted) -> None:
        kind = lease.kind
        if not isinstance(self._states.get(lease.worker), events.WorkerJoined):
            self.problems.append(f"{_name(lease)} went to a worker that was not live.")
        if lease.epoch <= self._last_epoch:
            self.problems.append(f"{_name(lease)} does not have a new epoch.")
        below = self._open_below[kind] if self._open[kind] else 0
        self._open_below[kind] = max(below, lease.stop)
        for other in self._open[kind].values() if lease.start < below else ():
            if lease.start < other.stop and other.start < lease.stop:
                self.problems.append(f"{_name(lease)} overlaps {_name(other)}.")
        if self.windows:
            self._granted_in(self.windows[-1], kind, lease)
        self._last_epoch = lease.epoch
        self._open[kind][lease.epoch] = lease

    def _granted_in(
        self, window: WindowRecord, kind: LeaseKind, lease: events.LeaseGranted
    ) -> None:
        window.accounts[kind].leases += 1
        window.accounts[kind].granted += lease.size
        if kind in NEVER_REISSUED:
            reused = kind is LeaseKind.TRADE_IDS and lease.start < self._trade_ids_above
            if reused or lease.start != window.next_start[kind]:
                problems = window.dm_problems if kind is LeaseKind.DM_STEP else self.problems
                problems.append(f"{_name(lease)} repeats or skips a part of its sequence.")
            window.next_start[kind] = lease.stop
            if window.accounts[LeaseKind.TRADE_CLEANUP].leases:
                window.cleanup_problems.append(f"{_name(lease)} came after Trade-Cleanup began.")
        if kind is LeaseKind.TRADE_IDS:
            self._trade_ids_above = max(self._trade_ids_above, lease.stop)
        elif kind is LeaseKind.DM_STEP and (self._open[kind] or lease.size > 1):
            window.dm_problems.append(f"{_name(lease)} was not the only DM step under way.")
        elif kind is LeaseKind.TRADE_CLEANUP and not (
            "cleanup" in window.phases and window.rotation_complete
        ):
            window.cleanup_problems.append(f"{_name(lease)} came before the DM rotation ended.")

    def _ended(self, end: events.LeaseEvent) -> None:
        kind = end.kind
        lease = self._open[kind].pop(end.epoch, None)
        if lease is None or (lease.worker, lease.start, lease.stop) != (
            end.worker,
            end.start,
            end.stop,
        ):
            self.problems.append(f"{_name(end)} ended, but no such lease was open.")
            return
        if isinstance(self._states.get(end.worker), events.WorkerExpelled):
            self.problems.append(f"{_name(end)} ended before its holder was fenced.")
        size, used = end.size, end.used if isinstance(end, events.LeaseFinished) else 0
        if not 0 <= used <= size:
            self.problems.append(f"{_name(end)} reports {used} used.")
        if not self.windows:
            return
        window = self.windows[-1]
        account = window.accounts[kind]
        if isinstance(end, events.LeaseWrittenOff):
            account.written_off += size
            window.written_off.add(end.worker)
        else:
            account.used += used
            account.returned += size - used
        if used == size and kind is LeaseKind.DM_STEP:
            window.dm_acknowledged.append(end.start)
        elif used == size and kind is LeaseKind.TRADE_CLEANUP:
            window.cleaned.append((end.start, end.stop))


def _note_early_sessions(window: WindowRecord, event: events.SessionsAssigned) -> None:
    began_s = window.phases_at_s.get("pressure", event.at_s)
    if event.at_s < began_s + _STARTS_WITHIN_S + window.opened.warmup_s:
        most, sessions = window.early_sessions, event.customer_sessions + event.market_sessions
        most[event.worker] = max(most.get(event.worker, 0), sessions)


def _name(lease: events.LeaseEvent) -> str:
    return f"Lease {lease.epoch} ({lease.kind} {lease.start} to {lease.stop})"
