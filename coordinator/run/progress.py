"""The lines that a window prints as it goes. They thin out in a long run."""

import shlex
import shutil

from coordinator.analysis.journal.stretches import steering_phrase
from coordinator.analysis.verdict.gaps import WAITING_MS
from coordinator.attempt.console import PIPE_PROGRESS_EVERY_S, SILENT_WAIT_S
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.evidence.events import SteeringEvent, WorkerEvent, WorkerExpelled
from coordinator.run.window_state import WindowState
from coordinator.scenario.derived import timing_phrase
from coordinator.scenario.model import LONGEST_WINDOW_S, Scenario
from coordinator.scenario.steering import COMMANDS
from shared.base.clock import monotonic
from shared.base.phrases import SIZE_UNITS, counted, format_duration, format_size
from shared.protocol.window import Phase
from shared.workload.transaction_types import TransactionType

# Up to each time since the start, a line comes so often. After the last, every hour.
_PACES_S = ((300, 5), (1800, 60), (6 * 3600, 600))
LONG_RUN_S = 600
GROWTH_FROM_S = 10
_CLOSEOUT = {
    Phase.DRAIN: "draining the market",
    Phase.ROTATION: "completing the Data-Maintenance rotation",
    Phase.CLEANUP: "Trade-Cleanup",
}
_AWAITED = {
    Phase.SETUP: "the sessions to open",
    Phase.DRAIN: "the market to drain",
    Phase.ROTATION: "Data-Maintenance",
    Phase.CLEANUP: "Trade-Cleanup",
    Phase.FINISH: "the sessions to close",
}
_STARTING = " The workers are starting. Their first run compiles code, for about half a minute."
# With its history, settlement and indexes, a loaded trade takes about 700 bytes of InnoDB's files.
# A run leaves the pages less full.
BYTES_A_TRADE = 1000


def line_every_s(since_start_s: float) -> int:
    return next((every_s for until_s, every_s in _PACES_S if since_start_s <= until_s), 3600)


class ProgressLines:
    def __init__(self, window: WindowState, env: Environment) -> None:
        self._window, self._env = window, env
        self._growth_told = window.plan.duration_s < LONG_RUN_S
        self._seconds_shown = self._events_shown = 0
        self._phase, self._began_s, self._tell_after_s = Phase.SETUP, monotonic(), SILENT_WAIT_S
        self._down: set[str] = set()

    def opening(self, workers: int) -> str:
        window, plan = self._window, self._window.plan
        of_queries = sum(lane.sessions for lane in plan.lanes)
        beside = f", and {of_queries:,} for queries," if of_queries else ""
        line = (
            f"Pressure: {counted(window.start.concurrency, 'session')}{beside} on "
            f"{counted(workers, 'worker')}, {timing_phrase(plan.warmup_s, plan.duration_s)}."
        )
        if window.start.manual:
            root = shlex.quote(str(self._env.attempt.root))
            line += f"\nSteer with tipoc-monitor --attempt-root {root} --send COMMAND: {COMMANDS}."
        return line

    def new_lines(self) -> list[str]:
        window = self._window
        lines = [*self._fleet_lines(), *self._outage_lines(), *self._speed_lines()]
        if not self._growth_told and len(window.measurement.measured) >= GROWTH_FROM_S:
            self._growth_told = True
            lines += growth_lines(window, self._env.scenario, self._env.attempt)
        return lines + self._phase_lines()

    def _phase_lines(self) -> list[str]:
        """Only the pressure has figures to print, so another phase says what it waits for."""
        phase, now_s = self._window.phase, monotonic()
        if phase is not self._phase:
            self._phase, self._began_s, self._tell_after_s = phase, now_s, SILENT_WAIT_S
            return [f"Closeout: {_CLOSEOUT[phase]}."] if phase in _CLOSEOUT else []
        if phase is Phase.PRESSURE or now_s - self._began_s < self._tell_after_s:
            return []
        self._tell_after_s += PIPE_PROGRESS_EVERY_S
        state = ""
        if phase is Phase.SETUP:
            assignments = self._window.assignments
            state = f" {assignments.sessions_phrase()}." if assignments.all else _STARTING
        state += "".join(f" {address} is still down." for address in self._down)
        return [f"Waiting for {_AWAITED[phase]}, {now_s - self._began_s:.0f} s so far.{state}"]

    def _speed_lines(self) -> list[str]:
        plan, complete = self._window.plan, self._window.measurement.complete
        lines = []
        for shown in range(self._seconds_shown + 1, len(complete) + 1):
            last = complete[shown - 1].second + 1
            every_s = line_every_s(last if last > 0 else last + plan.warmup_s)
            if last % every_s or not -plan.warmup_s < last <= plan.seconds:
                continue
            recent = complete[max(0, shown - every_s) : shown]
            recent = [second for second in recent if second.second >= -plan.warmup_s]
            if not recent:
                continue
            when = self._time_so_far(last) if last > 0 else "warm-up"
            statements = sum(second.statements for second in recent) / len(recent)
            transactions = sum(second.transactions for second in recent) / len(recent)
            p99s = [second.p99_ms for second in recent if second.p99_ms is not None]
            line = (
                f"{when:>13}  {statements:>8,.0f} stmt/s  {transactions:>7,.0f} txn/s  "
                f"worst p99 {f'{max(p99s):.1f}' if p99s else '-':>6} ms  "
                f"errors {sum(second.errors for second in recent)}"
            )
            if aside := plan.aside:
                line += (
                    f"  queries {sum(x.counts.get(name, 0) for x in recent for name in aside):,}"
                )
            if (oldest_ms := max(second.oldest_in_flight_ms for second in recent)) >= WAITING_MS:
                line += f"  work waited {oldest_ms / 1000:.0f} s"
            lines.append(f"{line}  held back" if any(x.held_back for x in recent) else line)
        self._seconds_shown = len(complete)
        return lines

    def _time_so_far(self, second: int) -> str:
        planned_s = self._window.planned_s
        if planned_s == LONGEST_WINDOW_S and self._window.start.manual:
            return format_duration(second)
        whole = format_duration(planned_s)
        return f"{second if planned_s <= 300 else format_duration(second)} of {whole}"

    def _fleet_lines(self) -> list[str]:
        new = self._window.events[self._events_shown :]
        self._events_shown = len(self._window.events)
        return [
            f"Worker {event.worker} {event.name.removeprefix('worker_')}"
            + (f": {event.reason}." if isinstance(event, WorkerExpelled) else ".")
            for event in new
            if isinstance(event, WorkerEvent)
        ] + [f"{steering_phrase(event)}." for event in new if isinstance(event, SteeringEvent)]

    def _outage_lines(self) -> list[str]:
        down, before = self._window.outages.down, self._down
        self._down = set(down)
        lines = [
            f"outage: {address} is unreachable or can do no work: {down[address]}"
            for address in down.keys() - before
        ]
        return lines + [f"The outage of {address} is over." for address in before - down.keys()]


def growth_lines(window: WindowState, scenario: Scenario, attempt: Attempt) -> list[str]:
    """How fast the database grows, from the orders of the first seconds."""
    measurement = window.measurement
    orders = measurement.by_type[TransactionType.TRADE_ORDER].count
    if not (rate := BYTES_A_TRADE * orders / measurement.measured_s):
        return []
    free = None if scenario.target.url else shutil.disk_usage(attempt.data).free
    return [growth_sentence(rate, window.plan.duration_s, free)]


def growth_sentence(bytes_a_second: float, duration_s: float, free_bytes: int | None) -> str:
    text = f"At this pace the database grows by about {_roughly(3600 * bytes_a_second)} an hour"
    if duration_s < LONGEST_WINDOW_S:
        text += f", and {_roughly(duration_s * bytes_a_second)} in all"
    text += ", not counting its logs."
    if free_bytes is not None and free_bytes < duration_s * bytes_a_second:
        hours = free_bytes / bytes_a_second / 3600
        left = format_duration(3600 * round(hours) if hours > 2 else round(3600 * hours))
        text += f" Its disk would be full in about {left}: make room, or finish before then."
    return text


def _roughly(size: float) -> str:
    unit = max((each for each in SIZE_UNITS.values() if each <= size), default=1)
    return format_size(float(f"{size / unit:.2g}") * unit)
