"""The rows of the screen's tables. Whatever is in trouble comes first."""

from collections import Counter
from collections.abc import Iterable, Sequence
from time import monotonic

from coordinator.analysis.verdict.driver import distant
from coordinator.evidence.snapshot import (
    FleetSnapshot,
    LeaseView,
    WindowView,
    WorkerSpeedView,
    WorkerView,
)
from coordinator.monitor.events import Line
from coordinator.monitor.terminal.sheet import Column, SheetRow
from coordinator.monitor.words import clock, millis, size

SILENT_S = 3.0  # Or half the lease time, if that is less. Either is several missed renewals.

WORKERS = (
    Column("WORKER"),
    Column("state", width=8),
    Column("host", width=8, gives_way=True),
    Column("pid", True),
    Column("CPU", True, 4),
    Column("memory", True),
    Column("sess", True),
    Column("leases", True),
    Column("heard", True, 5),
    Column("trip ms", True, is_extra=True),
    Column("p99 ms", True, is_extra=True),
    Column("errors", True, is_extra=True),
    Column("host CPU", True, is_extra=True),
)
LEASES = (
    Column("LEASE", width=9),
    Column("range", width=12),
    Column("holder"),
    Column("epoch", True),
    Column("left", True, 5),
)
TRANSACTIONS = (
    Column("MEASURED"),
    Column("count", True, 7),
    Column("p50 ms", True),
    Column("p99 ms", True),
    Column("retries", True),
    Column("errors", True),
)
EVENTS = (Column("AGO", True, 5), Column("EVENT"))

_TONES = {"expelled": "bad", "silent": "warn", "fenced": "bad", "slow": "warn", "live": ""}
_URGENCY = {"expelled": 0, "silent": 1, "fenced": 2, "slow": 3, "live": 4}


def states_of(snapshot: FleetSnapshot) -> dict[str, str]:
    """Each worker's state. One that is live, but near losing its leases, is silent."""
    silent_s = min(SILENT_S, snapshot.lease_ttl_s / 2)
    return {
        worker.id: "silent"
        if worker.state == "live" and worker.last_heard_s >= silent_s
        else worker.state
        for worker in snapshot.workers
    }


def worker_rows(snapshot: FleetSnapshot) -> list[SheetRow]:
    states, held = states_of(snapshot), Counter(lease.holder for lease in snapshot.leases)
    speeds = snapshot.window.workers if snapshot.window else {}
    slow = distant({id: x.round_trip_ms for id, x in speeds.items() if x.round_trip_ms})
    states |= {id: "slow" for id in slow if states.get(id) == "live"}

    def row(worker: WorkerView) -> SheetRow:
        state = states[worker.id]
        use = f"{worker.cpu_percent:.0f}%", size(worker.memory_bytes), worker.sessions
        cells = (
            *(worker.id, state, worker.host, worker.pid),
            *(use if worker.state == "live" else "---"),
            *(held[worker.id], f"{worker.last_heard_s:.1f}s"),
            *_speed_cells(speeds.get(worker.id)),
        )
        return SheetRow(tuple(map(str, cells)), _TONES.get(state, "quiet"))

    return [row(w) for w in sorted(snapshot.workers, key=lambda w: _urgency(states[w.id]))]


def _speed_cells(speed: WorkerSpeedView | None) -> Sequence[str]:
    if not speed:
        return "----"
    busy = speed.host_cpu_share
    host = "-" if busy is None else f"{busy:.0%} of {speed.host_cores}"
    return millis(speed.round_trip_ms), millis(speed.p99_ms), f"{speed.errors:,}", host


def lease_rows(snapshot: FleetSnapshot) -> list[SheetRow]:
    """The leases at risk come first, and then the newest."""
    states = states_of(snapshot)

    def place(lease: LeaseView) -> tuple[int, int]:
        return _urgency(states[lease.holder]), -lease.epoch

    def row(lease: LeaseView) -> SheetRow:
        state, first, last = states[lease.holder], lease.start, lease.stop - 1
        span = f"{first}..{last}" if last > first else str(first)
        left = "fencing" if state == "expelled" else f"{lease.seconds_left:.1f}s"
        cells = lease.kind, span, lease.holder, str(lease.epoch), left
        return SheetRow(cells, _TONES.get(state, "quiet"))

    return [row(lease) for lease in sorted(snapshot.leases, key=place)]


def transaction_rows(window: WindowView) -> list[SheetRow]:
    return [
        SheetRow(
            (
                *(kind, f"{tally.count:,}", millis(tally.p50_ms), millis(tally.p99_ms)),
                *(f"{tally.retries:,}", f"{tally.errors:,}"),
            ),
            "bad" if tally.errors else "",
        )
        for kind, tally in sorted(window.measured.items(), key=lambda item: -item[1].count)
    ]


def event_rows(lines: Iterable[Line]) -> list[SheetRow]:
    """The newest first."""
    now_s = monotonic()
    return [SheetRow((clock(now_s - line.monotonic_s), line.text), line.tone) for line in lines][
        ::-1
    ]


def matching(rows: list[SheetRow], wanted: str) -> list[SheetRow]:
    """The rows that have every word. A word such as w1 is a worker, and does not find w10."""
    for word in wanted.lower().split():
        if word[0] == "w" and word[1:].isdecimal():
            rows = [row for row in rows if word in " ".join(row.cells).replace(":", " ").split()]
        else:
            rows = [row for row in rows if word in " ".join(row.cells).lower()]
    return rows


def _urgency(state: str) -> int:
    return _URGENCY.get(state, len(_URGENCY))
